//! The state of a link: its streams, and the frames that the other side may still lack.
//!
//! The other side may be hostile. So everything that it can make this side keep is bounded.

use std::{
    collections::{HashMap, VecDeque},
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use common::Result;
use rustix::event::{PollFd, PollFlags};

use super::{
    frame::{self, Frame, Header, MAX_PAYLOAD_BYTES, Patience, StreamId, violation},
    stream::Stream,
};

/// How many bytes of a stream may be on their way, if the near side has opened it.
const NEAR_WINDOW: usize = 1 << 20;
/// The same for the far side's streams, of which there may be many.
const FAR_WINDOW: usize = 256 << 10;
const CREDIT_STEP: usize = 64 << 10;
/// The other side may have this many streams open. Further ones are closed at once.
const MAX_THEIR_STREAMS: usize = 1024;
/// While this much is unacknowledged, no stream is read.
const MAX_KEPT_BYTES: usize = 4 << 20;
/// Replies to the other side's frames can add to that. One that acknowledges none is given up.
const FATAL_KEPT_BYTES: usize = 4 * MAX_KEPT_BYTES;
/// What keeping a frame costs, beside its bytes.
const FRAME_OVERHEAD_BYTES: usize = 64;

/// Which end of a link this is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::remote) enum Side {
    Near,
    Far,
}

/// Takes each stream that the other side opens, after the bytes that say what it is for. It must not block.
pub(in crate::remote) type OnOpen = Box<dyn FnMut(&[u8], UnixStream) + Send>;

/// Turns streams into numbered frames, and frames back into streams.
pub(in crate::remote) struct Multiplexer {
    side: Side,
    on_open: OnOpen,
    streams: HashMap<StreamId, Stream>,
    next_id: StreamId,
    /// The frames that are not yet acknowledged, oldest first.
    kept: VecDeque<Vec<u8>>,
    kept_bytes: usize,
    /// The number of the first of those.
    pub(super) acknowledged: u64,
    /// How many numbered frames have arrived.
    pub(super) received: u64,
}

impl Multiplexer {
    pub(in crate::remote) fn new(side: Side, on_open: OnOpen) -> Self {
        Self {
            side,
            on_open,
            streams: HashMap::new(),
            next_id: if side == Side::Near { 1 } else { 2 },
            kept: VecDeque::new(),
            kept_bytes: 0,
            acknowledged: 0,
            received: 0,
        }
    }

    /// Opens a stream that carries the bytes of `socket`.
    pub(super) fn open(&mut self, socket: OwnedFd, purpose: &[u8], patience: Patience) {
        let id = self.next_id;
        self.next_id += 2;
        self.streams.insert(id, Stream::new(socket, patience, window_of(id)));
        self.send(&Header::Open(id, patience), purpose);
    }

    /// Returns the frame with this number, unless it is acknowledged or still to come.
    pub(super) fn frame(&self, number: u64) -> Option<&[u8]> {
        let position = number.checked_sub(self.acknowledged)?;
        self.kept.get(usize::try_from(position).ok()?).map(Vec::as_slice)
    }

    /// Acts on every whole frame in `bytes`. Returns how many bytes those take.
    pub(in crate::remote) fn receive(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut unread = bytes;
        while let Some(Frame { header, payload, rest }) = frame::decode(unread)? {
            self.handle(header, payload)?;
            unread = rest;
        }
        if self.kept_bytes > FATAL_KEPT_BYTES {
            return Err(violation("no acknowledgement"));
        }
        Ok(bytes.len() - unread.len())
    }

    fn handle(&mut self, header: Header, payload: &[u8]) -> Result<()> {
        let id = match header {
            Header::Acknowledge(count) => return self.forget_frames_before(count),
            Header::Open(id, patience) => {
                self.received += 1;
                return self.accept(id, patience, payload);
            }
            Header::Data(id) | Header::End(id) | Header::Close(id) | Header::Credit(id, _) => id,
        };
        self.received += 1;
        // Frames that were on their way when this side closed a stream are of no use.
        let Some(stream) = self.streams.get_mut(&id) else { return Ok(()) };
        match header {
            Header::Data(_) => {
                let room = stream.room.checked_sub(payload.len());
                stream.room = room.ok_or_else(|| violation("more than there was room for"))?;
                stream.arrived.extend(payload);
            }
            Header::Credit(_, bytes) => {
                stream.credit = stream.credit.saturating_add(bytes as usize)
            }
            Header::Close(_) => stream.is_closed_there = true,
            _ => stream.has_ended_there = true,
        }
        self.deliver(id);
        Ok(())
    }

    fn forget_frames_before(&mut self, count: u64) -> Result<()> {
        while self.acknowledged < count {
            let frame =
                self.kept.pop_front().ok_or_else(|| violation("a false acknowledgement"))?;
            self.kept_bytes -= frame.len() + FRAME_OVERHEAD_BYTES;
            self.acknowledged += 1;
        }
        Ok(())
    }

    fn accept(&mut self, id: StreamId, patience: Patience, purpose: &[u8]) -> Result<()> {
        if opener_of(id) == self.side || self.streams.contains_key(&id) {
            return Err(violation("a stream that is not its to open"));
        }
        let theirs = self.streams.keys().filter(|id| opener_of(**id) != self.side);
        let pair = (theirs.count() < MAX_THEIR_STREAMS).then(UnixStream::pair);
        match pair {
            Some(Ok((ours, users))) => {
                self.streams.insert(id, Stream::new(ours.into(), patience, window_of(id)));
                (self.on_open)(purpose, users);
            }
            _ => self.send(&Header::Close(id), &[]),
        }
        Ok(())
    }

    /// Lists the sockets to wait for, each with its stream.
    pub(super) fn sources(&self) -> impl Iterator<Item = (StreamId, PollFd<'_>)> {
        let may_send = self.kept_bytes < MAX_KEPT_BYTES;
        self.streams.iter().filter_map(move |(id, stream)| {
            Some((*id, PollFd::new(&stream.socket, stream.interest(may_send)?)))
        })
    }

    /// Moves the bytes of a stream whose socket is ready with these `events`.
    pub(super) fn serve(&mut self, id: StreamId, events: PollFlags, buffer: &mut [u8]) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        if stream.wants_to_read() && self.kept_bytes < MAX_KEPT_BYTES {
            match stream.read(&mut buffer[..MAX_PAYLOAD_BYTES]) {
                Some([]) => self.send(&Header::End(id), &[]),
                Some(bytes) => self.send(&Header::Data(id), bytes),
                None => {}
            }
        }
        self.deliver(id);
        let has_hung_up = events.intersects(PollFlags::HUP | PollFlags::ERR);
        if has_hung_up && self.streams.get(&id).is_some_and(|stream| stream.has_ended_here) {
            self.close(id);
        }
    }

    /// Closes the streams that somebody is waiting for.
    pub(super) fn close_impatient_streams(&mut self) {
        let streams = self.streams.iter();
        let impatient = streams.filter(|(_, stream)| stream.patience == Patience::Limited);
        for id in impatient.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.close(id);
        }
    }

    fn deliver(&mut self, id: StreamId) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.deliver();
        if stream.is_closed_there {
            if stream.arrived.is_empty() {
                self.streams.remove(&id);
            }
        } else if stream.delivered >= CREDIT_STEP {
            let bytes = std::mem::take(&mut stream.delivered);
            stream.room += bytes;
            self.send(&Header::Credit(id, bytes as u32), &[]);
        }
    }

    fn close(&mut self, id: StreamId) {
        self.streams.remove(&id);
        self.send(&Header::Close(id), &[]);
    }

    fn send(&mut self, header: &Header, payload: &[u8]) {
        let frame = frame::encode(header, payload);
        self.kept_bytes += frame.len() + FRAME_OVERHEAD_BYTES;
        self.kept.push_back(frame);
    }
}

fn opener_of(id: StreamId) -> Side {
    if id % 2 == 1 { Side::Near } else { Side::Far }
}

fn window_of(id: StreamId) -> usize {
    match opener_of(id) {
        Side::Near => NEAR_WINDOW,
        Side::Far => FAR_WINDOW,
    }
}
