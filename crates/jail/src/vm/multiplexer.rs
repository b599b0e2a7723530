//! Moves bytes between a link and the sockets of its streams, without ever blocking on one of them.

use std::{
    io,
    os::fd::{BorrowedFd, OwnedFd},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, ioctl_fionbio, retry_on_intr},
};

use super::streams::{Opened, Side, Streams};

const READ_BYTES: usize = 128 << 10;

/// One end of a link.
pub(crate) struct Multiplexer {
    link: OwnedFd,
    pub streams: Streams,
    buffer: Vec<u8>,
}

/// What one [`Multiplexer::turn`] has found.
pub(crate) struct Turn<const N: usize> {
    /// For each of the caller's own descriptors, whether it is readable.
    pub is_ready: [bool; N],
    pub opened: Vec<Opened>,
}

impl Multiplexer {
    pub(crate) fn new(link: OwnedFd, side: Side) -> io::Result<Self> {
        ioctl_fionbio(&link, true)?;
        Ok(Self { link, streams: Streams::new(side), buffer: vec![0; READ_BYTES] })
    }

    /// Waits for the link, a stream or one of `others`, and moves what can be moved. It fails once
    /// the link has closed, or the other side has broken the protocol.
    pub(crate) fn turn<const N: usize>(
        &mut self,
        others: [BorrowedFd<'_>; N],
    ) -> io::Result<Turn<N>> {
        let mut polled = Vec::from(others.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        let mut link_events = PollFlags::IN;
        link_events.set(PollFlags::OUT, !self.streams.outgoing.is_empty());
        polled.push(PollFd::new(&self.link, link_events));
        let mut ids = Vec::new();
        for (id, socket, events) in self.streams.waiting() {
            ids.push(id);
            polled.push(PollFd::new(socket, events));
        }
        retry_on_intr(|| poll(&mut polled, None))?;
        let events: Vec<_> = polled.iter().map(PollFd::revents).collect();

        for (id, events) in ids.into_iter().zip(&events[N + 1..]) {
            self.streams.on_ready(id, *events);
        }
        let mut opened = Vec::new();
        if events[N].intersects(!PollFlags::OUT) {
            opened = self.read_link()?;
        }
        self.write_link()?;
        self.streams.deliver();
        Ok(Turn { is_ready: std::array::from_fn(|index| !events[index].is_empty()), opened })
    }

    fn read_link(&mut self) -> io::Result<Vec<Opened>> {
        match rustix::io::read(&self.link, &mut self.buffer[..]) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.streams.receive(&self.buffer[..length]),
            Err(Errno::AGAIN | Errno::INTR) => Ok(Vec::new()),
            Err(errno) => Err(errno.into()),
        }
    }

    fn write_link(&mut self) -> io::Result<()> {
        let outgoing = &mut self.streams.outgoing;
        while !outgoing.is_empty() {
            match rustix::io::write(&self.link, outgoing) {
                Ok(length) => drop(outgoing.drain(..length)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Read, Write},
        net::Shutdown,
        os::unix::net::UnixStream,
        sync::mpsc,
        thread,
    };

    use super::*;
    use crate::vm::protocol::Purpose;

    /// Opens two streams over a link, and returns the host's ends and the guest's.
    fn two_streams() -> (Vec<UnixStream>, Vec<UnixStream>) {
        let (hosts_link, guests_link) = UnixStream::pair().unwrap();
        let (sockets, hosts_ends): (Vec<_>, Vec<_>) =
            (0..2).map(|_| UnixStream::pair().unwrap()).unzip();
        let mut host = Multiplexer::new(hosts_link.into(), Side::Host).unwrap();
        let sockets = sockets.into_iter().map(OwnedFd::from).collect();
        host.streams.open(Purpose::Connect { port: 1 }, sockets);
        thread::spawn(move || while host.turn([]).is_ok() {});

        let (sender, receiver) = mpsc::channel();
        let mut guest = Multiplexer::new(guests_link.into(), Side::Guest).unwrap();
        thread::spawn(move || {
            while let Ok(turn) = guest.turn([]) {
                for (_, ends) in turn.opened {
                    sender.send(ends).unwrap();
                }
            }
        });
        (hosts_ends, receiver.recv().unwrap().into_iter().map(UnixStream::from).collect())
    }

    #[test]
    fn a_stream_that_nobody_reads_holds_up_no_other_and_loses_nothing() {
        let (mut host, mut guest) = two_streams();
        let sent: Vec<u8> = (0..3 << 20).map(|index: u32| (index % 251) as u8).collect();
        let (mut writer, bytes) = (guest.remove(0), sent.clone());
        thread::spawn(move || writer.write_all(&bytes).unwrap());

        host[1].write_all(b"ping").unwrap();
        host[1].shutdown(Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(&guest[0]).unwrap(), "ping");
        guest.remove(0).write_all(b"pong").unwrap();
        assert_eq!(io::read_to_string(&host[1]).unwrap(), "pong");

        let mut received = Vec::new();
        host[0].read_to_end(&mut received).unwrap();
        assert!(received == sent);
    }

    #[test]
    fn a_writer_learns_that_its_reader_has_gone() {
        let (host, mut guest) = two_streams();
        drop(host);
        let error = io::copy(&mut io::repeat(0), &mut guest[0]).unwrap_err();
        assert!(
            [io::ErrorKind::BrokenPipe, io::ErrorKind::ConnectionReset].contains(&error.kind())
        );
    }
}
