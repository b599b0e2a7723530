//! The state of the streams on one side of a link. Each stream continues a local socket.
//!
//! A side may send only as many bytes as it has *credit* for. So a stream that nobody reads holds up
//! no other, and whatever the other side sends, this one buffers at most a window for each stream.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use rustix::{
    event::PollFlags,
    io::Errno,
    net::{self, RecvFlags, SendFlags, Shutdown},
};

use super::{
    frames::{Frame, MAX_PAYLOAD_BYTES, StreamId, violation},
    protocol::Purpose,
};

/// The credit with which each stream starts.
pub(crate) const WINDOW_BYTES: usize = 256 << 10;
/// While this much waits for the link, nothing more is taken from the sockets.
const MAX_OUTGOING_BYTES: usize = 256 << 10;

/// Which end of the link this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    /// It opens streams, and accepts none.
    Host,
    Guest,
}

/// Streams that the host has opened: their purpose, and the guest's ends of them.
pub(crate) type Opened = (Purpose, Vec<OwnedFd>);

/// All the streams of one side.
pub(crate) struct Streams {
    side: Side,
    by_id: BTreeMap<StreamId, Stream>,
    next_id: StreamId,
    /// The start of a frame that has not arrived whole.
    incoming: Vec<u8>,
    /// The frames that wait for the link.
    pub outgoing: Vec<u8>,
}

struct Stream {
    socket: OwnedFd,
    /// How many bytes may be sent. It is `None` once no more will be.
    credit: Option<usize>,
    /// What has arrived, and the socket has had no room for.
    undelivered: VecDeque<u8>,
    /// How many bytes have been delivered, for which the other side has no new credit yet.
    owed: usize,
    delivery: Delivery,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Open,
    /// The other side has sent its last byte.
    Ending,
    Closed,
}

impl Streams {
    pub(crate) fn new(side: Side) -> Self {
        let (incoming, outgoing) = Default::default();
        Self { side, by_id: BTreeMap::new(), next_id: 0, incoming, outgoing }
    }

    /// Continues each of these sockets in the guest.
    pub(crate) fn open(&mut self, purpose: Purpose, sockets: Vec<OwnedFd>) {
        if sockets.len() != purpose.stream_count() {
            return;
        }
        Frame::Open(purpose).write(self.next_id, &mut self.outgoing);
        for socket in sockets {
            self.by_id.insert(self.next_id, Stream::new(socket));
            self.next_id += 1;
        }
    }

    /// Takes bytes from the link. After an error, nothing more from it can be believed.
    pub(crate) fn receive(&mut self, bytes: &[u8]) -> io::Result<Vec<Opened>> {
        let mut input = std::mem::take(&mut self.incoming);
        input.extend_from_slice(bytes);
        let mut opened = Vec::new();
        let mut position = 0;
        while let Some(parsed) = Frame::parse(&input[position..])? {
            position += parsed.length;
            if let Frame::Open(purpose) = parsed.frame {
                opened.push(self.accept(parsed.stream, purpose)?);
            } else if let Some(stream) = self.by_id.get_mut(&parsed.stream) {
                // Frames for a stream that has gone may have been on their way.
                stream.receive(parsed.frame)?;
            }
        }
        input.drain(..position);
        self.incoming = input;
        Ok(opened)
    }

    fn accept(&mut self, first_id: StreamId, purpose: Purpose) -> io::Result<Opened> {
        if self.side == Side::Host {
            return Err(violation("a request for a stream"));
        }
        let mut far_ends = Vec::new();
        for id in (first_id..).take(purpose.stream_count()) {
            let (near_end, far_end) = UnixStream::pair()?;
            self.by_id.insert(id, Stream::new(near_end.into()));
            far_ends.push(far_end.into());
        }
        Ok((purpose, far_ends))
    }

    /// Lists the sockets to wait for, each with its events.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = (StreamId, &OwnedFd, PollFlags)> {
        let has_room = self.has_room();
        self.by_id.iter().filter_map(move |(id, stream)| {
            let mut events = PollFlags::empty();
            events.set(PollFlags::IN, has_room && stream.credit.is_some_and(|credit| credit > 0));
            events.set(PollFlags::OUT, !stream.undelivered.is_empty());
            // Even with no events, `poll` reports a hang-up, which ends the delivery.
            let is_idle = events.is_empty() && stream.delivery == Delivery::Closed;
            (!is_idle).then_some((*id, &stream.socket, events))
        })
    }

    /// Handles the events of one socket.
    pub(crate) fn on_ready(&mut self, id: StreamId, events: PollFlags) {
        let Some(stream) = self.by_id.get_mut(&id) else { return };
        if events.intersects(PollFlags::HUP | PollFlags::ERR) {
            stream.refuse(id, &mut self.outgoing);
        }
        if events.contains(PollFlags::IN) {
            stream.read(id, &mut self.outgoing);
        }
    }

    /// Delivers what the sockets have room for, and forgets the streams that are over.
    pub(crate) fn deliver(&mut self) {
        let has_room = self.has_room();
        for (id, stream) in &mut self.by_id {
            stream.deliver(*id, &mut self.outgoing);
            // A side that reads nothing gets no credit, or our frames would pile up.
            if has_room && stream.owed >= WINDOW_BYTES / 4 {
                Frame::Credit(stream.owed as u32).write(*id, &mut self.outgoing);
                stream.owed = 0;
            }
        }
        self.by_id
            .retain(|_, stream| stream.credit.is_some() || stream.delivery != Delivery::Closed);
    }

    /// Returns how many bytes of the other side's are held.
    pub(crate) fn held_bytes(&self) -> usize {
        let undelivered = self.by_id.values().map(|stream| stream.undelivered.len());
        self.incoming.len() + undelivered.sum::<usize>()
    }

    fn has_room(&self) -> bool {
        self.outgoing.len() < MAX_OUTGOING_BYTES
    }
}

impl Stream {
    fn new(socket: OwnedFd) -> Self {
        let undelivered = VecDeque::new();
        Self { socket, credit: Some(WINDOW_BYTES), undelivered, owed: 0, delivery: Delivery::Open }
    }

    fn receive(&mut self, frame: Frame<'_>) -> io::Result<()> {
        match (frame, self.credit) {
            (Frame::Data(bytes), _) if self.delivery == Delivery::Open => {
                if self.undelivered.len() + self.owed + bytes.len() > WINDOW_BYTES {
                    return Err(violation("more than it had credit for"));
                }
                self.undelivered.extend(bytes);
            }
            (Frame::Credit(more), Some(credit)) => {
                if credit + more as usize > WINDOW_BYTES {
                    return Err(violation("credit for bytes that it never got"));
                }
                self.credit = Some(credit + more as usize);
            }
            (Frame::End, _) if self.delivery == Delivery::Open => self.delivery = Delivery::Ending,
            (Frame::Refuse, _) => {
                // Whoever writes to the socket now fails, as on a pipe that has lost its reader.
                let _ = net::shutdown(&self.socket, Shutdown::Read);
                self.credit = None;
            }
            _ => {}
        }
        Ok(())
    }

    /// Turns what the socket has into a frame.
    fn read(&mut self, id: StreamId, outgoing: &mut Vec<u8>) {
        let Some(credit @ 1..) = self.credit else { return };
        let mut buffer = [0; MAX_PAYLOAD_BYTES];
        let wanted = credit.min(MAX_PAYLOAD_BYTES);
        match net::recv(&self.socket, &mut buffer[..wanted], RecvFlags::DONTWAIT) {
            Ok((length @ 1.., _)) => {
                Frame::Data(&buffer[..length]).write(id, outgoing);
                self.credit = Some(credit - length);
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(_) | Err(_) => {
                Frame::End.write(id, outgoing);
                self.credit = None;
            }
        }
    }

    fn deliver(&mut self, id: StreamId, outgoing: &mut Vec<u8>) {
        while !self.undelivered.is_empty() {
            let (bytes, _) = self.undelivered.as_slices();
            match net::send(&self.socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(length) => {
                    self.undelivered.drain(..length);
                    self.owed += length;
                }
                Err(Errno::AGAIN | Errno::INTR) => return,
                Err(_) => self.refuse(id, outgoing),
            }
        }
        if self.delivery == Delivery::Ending {
            let _ = net::shutdown(&self.socket, Shutdown::Write);
            self.delivery = Delivery::Closed;
        }
    }

    /// Gives up delivering, because nobody reads the socket any more.
    fn refuse(&mut self, id: StreamId, outgoing: &mut Vec<u8>) {
        if self.delivery != Delivery::Closed {
            Frame::Refuse.write(id, outgoing);
        }
        self.delivery = Delivery::Closed;
        self.undelivered = VecDeque::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a host's side with one stream, and the other end of that stream's socket.
    fn host_with_a_stream() -> (Streams, UnixStream) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let mut streams = Streams::new(Side::Host);
        streams.open(Purpose::Freeze, vec![ours.into()]);
        (streams, theirs)
    }

    fn receive(streams: &mut Streams, frame: Frame<'_>) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame.write(0, &mut bytes);
        streams.receive(&bytes)?;
        streams.deliver();
        Ok(())
    }

    #[test]
    fn a_guest_cannot_open_a_stream_or_invent_credit() {
        for frame in [Frame::Open(Purpose::Session), Frame::Credit(1)] {
            let (mut streams, _socket) = host_with_a_stream();
            assert!(receive(&mut streams, frame).is_err());
        }
    }

    #[test]
    fn a_guest_that_ignores_its_credit_is_stopped_within_a_window() {
        let (mut streams, _unread) = host_with_a_stream();
        let data = Frame::Data(&[0; MAX_PAYLOAD_BYTES]);
        assert!((0..1000).any(|_| receive(&mut streams, data).is_err()));
        assert!(streams.held_bytes() <= WINDOW_BYTES);
    }

    #[test]
    fn frames_for_an_unknown_stream_are_not_kept() {
        let mut streams = Streams::new(Side::Host);
        receive(&mut streams, Frame::Data(b"abc")).unwrap();
        assert_eq!(streams.held_bytes() + streams.outgoing.len(), 0);
    }
}
