//! One stream of a link, as its thread holds it: a socket, and the bytes that wait to go into it.

use std::{collections::VecDeque, os::fd::OwnedFd};

use rustix::{
    event::PollFlags,
    io::Errno,
    net::{self, RecvFlags, SendFlags, Shutdown},
};

use super::frame::Patience;

/// One stream. Each side may send only as much as the other has given it credit for, so a reader that
/// is slow holds up no other stream.
pub(super) struct Stream {
    pub socket: OwnedFd,
    pub patience: Patience,
    /// How many more bytes the other side has room for.
    pub credit: usize,
    /// How many more bytes the other side may send.
    pub room: usize,
    /// How many bytes have left `arrived` since the last credit for them.
    pub delivered: usize,
    pub arrived: VecDeque<u8>,
    /// Whether the socket has given its last byte.
    pub has_ended_here: bool,
    /// Whether the other side has sent its last byte.
    pub has_ended_there: bool,
    /// Whether the other side has forgotten the stream.
    pub is_closed_there: bool,
}

impl Stream {
    pub(super) fn new(socket: OwnedFd, patience: Patience, window: usize) -> Self {
        Self {
            socket,
            patience,
            credit: window,
            room: window,
            delivered: 0,
            arrived: VecDeque::new(),
            has_ended_here: false,
            has_ended_there: false,
            is_closed_there: false,
        }
    }

    /// Returns what to wait for on the socket. With `None`, not even its hang-up is of use yet.
    pub(super) fn interest(&self, may_send: bool) -> Option<PollFlags> {
        let mut events = PollFlags::empty();
        events.set(PollFlags::IN, may_send && self.wants_to_read());
        events.set(PollFlags::OUT, !self.arrived.is_empty());
        (self.has_ended_here || !events.is_empty()).then_some(events)
    }

    pub(super) fn wants_to_read(&self) -> bool {
        self.credit > 0 && !self.has_ended_here && !self.is_closed_there
    }

    /// Reads what the other side has room for. Returns `None` if nothing is ready, and no bytes at the end.
    pub(super) fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let wanted = buffer.len().min(self.credit);
        let length = match net::recv(&self.socket, &mut buffer[..wanted], RecvFlags::DONTWAIT) {
            Ok((length, _)) => length,
            Err(Errno::AGAIN | Errno::INTR) => return None,
            Err(_) => 0,
        };
        self.credit -= length;
        self.has_ended_here = length == 0;
        Some(&buffer[..length])
    }

    /// Writes what the socket takes of the bytes that have arrived. If nobody reads it, they are dropped.
    pub(super) fn deliver(&mut self) {
        while !self.arrived.is_empty() {
            let (bytes, _) = self.arrived.as_slices();
            let length =
                match net::send(&self.socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                    Ok(length) => length,
                    Err(Errno::AGAIN | Errno::INTR) => return,
                    Err(_) => self.arrived.len(),
                };
            self.arrived.drain(..length);
            self.delivered += length;
        }
        if self.has_ended_there {
            let _ = net::shutdown(&self.socket, Shutdown::Write);
        }
    }
}
