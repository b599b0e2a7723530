//! Copies bytes between descriptors on a thread that can be told to stop.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{
    event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll},
    io::{Errno, retry_on_intr},
    net::{self, SendFlags, Shutdown},
};

const BUFFER_BYTES: usize = 64 << 10;
/// No pipe or terminal holds more. So only a process that keeps writing has more to drain.
const MAX_DRAIN_BYTES: usize = 1 << 20;

/// A flag that threads can wait for. Its descriptor is readable once it has been raised.
pub(super) struct Flag(OwnedFd);

impl Flag {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC)?))
    }

    pub(super) fn raise(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Waits until `descriptor` is ready for `event`. Returns false if the flag is raised.
    pub(super) fn wait_for(&self, descriptor: impl AsFd, event: PollFlags) -> bool {
        let mut polled = [PollFd::new(&self.0, PollFlags::IN), PollFd::new(&descriptor, event)];
        retry_on_intr(|| poll(&mut polled, None)).is_ok() && polled[0].revents().is_empty()
    }
}

impl AsFd for Flag {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Copies until either end closes or `stop` is raised. If `to` is a socket, it is then told of the end.
/// If it is anything else that may stay full, it must not block.
pub(super) fn copy_until(stop: &Flag, from: impl AsFd, to: impl AsFd) {
    let mut buffer = vec![0; BUFFER_BYTES];
    while stop.wait_for(&from, PollFlags::IN) {
        match rustix::io::read(&from, &mut buffer[..]) {
            Ok(length @ 1..) if write_all(to.as_fd(), &buffer[..length], stop) => {}
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => break,
        }
    }
    let _ = net::shutdown(to, Shutdown::Write);
}

/// Copies a command's output, which must not block, to a stream. Once the command has `ended`, only
/// what it has written already counts, since a child that it left behind may write for ever.
pub(super) fn copy_output(ended: &Flag, output: impl AsFd, mut stream: impl io::Write + AsFd) {
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut drained = 0;
    while drained < MAX_DRAIN_BYTES {
        let is_running = ended.wait_for(&output, PollFlags::IN);
        match rustix::io::read(&output, &mut buffer[..]) {
            Ok(length @ 1..) if stream.write_all(&buffer[..length]).is_ok() => {
                drained += if is_running { 0 } else { length };
            }
            Err(Errno::AGAIN | Errno::INTR) if is_running => {}
            _ => break,
        }
    }
    let _ = net::shutdown(stream, Shutdown::Write);
}

/// Says whether a descriptor becomes readable within this time.
pub(super) fn is_readable_within(descriptor: impl AsFd, time: std::time::Duration) -> bool {
    let timeout = Timespec::try_from(time).ok();
    retry_on_intr(|| poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], timeout.as_ref()))
        == Ok(1)
}

fn write_all(to: BorrowedFd<'_>, mut bytes: &[u8], stop: &Flag) -> bool {
    while !bytes.is_empty() {
        let written = match net::send(to, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
            Err(Errno::NOTSOCK) => rustix::io::write(to, bytes),
            sent => sent,
        };
        match written {
            Ok(length) => bytes = &bytes[length..],
            Err(Errno::AGAIN | Errno::INTR) if stop.wait_for(to, PollFlags::OUT) => {}
            Err(_) => return false,
        }
    }
    true
}
