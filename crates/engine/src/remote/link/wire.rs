//! The pair of pipes that a link's frames cross at the moment.

use std::{
    io,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use common::Result;
use rustix::{
    event::{PollFd, PollFlags},
    io::{Errno, ioctl_fionbio},
};

use super::{
    frame::{self, Header},
    multiplexer::Multiplexer,
};

/// Each side sends something at least this often.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
/// A wire that has brought nothing for this long is taken for broken.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// Frames are acknowledged once this many bytes have arrived, or with the next heartbeat.
const ACKNOWLEDGE_BYTES: usize = 64 << 10;
/// How much is prepared for writing at a time.
const BATCH_BYTES: usize = 256 << 10;

/// One connection to the other side, and how far each direction has got on it.
pub(in crate::remote) struct Wire {
    input: OwnedFd,
    output: OwnedFd,
    /// Whatever must stay open for as long as the wire is used.
    _guard: Option<OwnedFd>,
    /// The start of a frame that has not all arrived.
    unread: Vec<u8>,
    unwritten: Vec<u8>,
    /// The number of the next frame to write, once it is known what the other side has.
    next_frame: Option<u64>,
    unacknowledged_bytes: usize,
    last_heard: Instant,
    next_heartbeat: Instant,
}

impl Wire {
    /// Takes the two pipes. The `guard` is closed with them.
    pub(in crate::remote) fn new(
        input: OwnedFd,
        output: OwnedFd,
        guard: Option<OwnedFd>,
    ) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        Ok(Self {
            input,
            output,
            _guard: guard,
            unread: Vec::new(),
            unwritten: Vec::new(),
            next_frame: None,
            unacknowledged_bytes: 0,
            last_heard: Instant::now(),
            next_heartbeat: Instant::now(),
        })
    }

    /// Says that this is a link's first wire, on which the other side is known to have nothing.
    pub(super) fn start_at_first_frame(&mut self) {
        self.next_frame = Some(0);
    }

    pub(super) fn sources(&self) -> Vec<PollFd<'_>> {
        let mut sources = vec![PollFd::new(&self.input, PollFlags::IN)];
        if !self.unwritten.is_empty() {
            sources.push(PollFd::new(&self.output, PollFlags::OUT));
        }
        sources
    }

    /// Reads what has arrived, and writes what is due. Returns false if the wire is broken, and
    /// fails if the other side has broken the protocol.
    pub(super) fn exchange(&mut self, link: &mut Multiplexer, buffer: &mut [u8]) -> Result<bool> {
        match rustix::io::read(&self.input, &mut *buffer) {
            Ok(length @ 1..) => self.take(&buffer[..length], link)?,
            Err(Errno::AGAIN | Errno::INTR) if self.last_heard.elapsed() < SILENCE_TIMEOUT => {}
            _ => return Ok(false),
        }
        loop {
            if self.unwritten.is_empty() {
                self.prepare_batch(link);
            }
            if self.unwritten.is_empty() {
                return Ok(true);
            }
            match rustix::io::write(&self.output, &self.unwritten) {
                Ok(length) => drop(self.unwritten.drain(..length)),
                Err(Errno::AGAIN | Errno::INTR) => return Ok(true),
                Err(_) => return Ok(false),
            }
        }
    }

    fn take(&mut self, bytes: &[u8], link: &mut Multiplexer) -> Result<()> {
        self.last_heard = Instant::now();
        self.unread.extend_from_slice(bytes);
        let length = link.receive(&self.unread)?;
        self.unread.drain(..length);
        self.unacknowledged_bytes += length;
        // A wire's first frame is an acknowledgement.
        if length > 0 {
            self.next_frame = self.next_frame.max(Some(link.acknowledged));
        }
        Ok(())
    }

    fn prepare_batch(&mut self, link: &Multiplexer) {
        let now = Instant::now();
        if self.unacknowledged_bytes >= ACKNOWLEDGE_BYTES || now >= self.next_heartbeat {
            self.unwritten = frame::encode(&Header::Acknowledge(link.received), &[]);
            self.unacknowledged_bytes = 0;
            self.next_heartbeat = now + HEARTBEAT_INTERVAL;
        }
        while self.unwritten.len() < BATCH_BYTES
            && let Some(number) = &mut self.next_frame
            && let Some(frame) = link.frame(*number)
        {
            self.unwritten.extend_from_slice(frame);
            *number += 1;
        }
    }
}
