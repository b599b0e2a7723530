//! Relays the standard streams that are not terminals, byte for byte, through private pipes.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
    thread::JoinHandle,
};

use rustix::{
    event::{EventfdFlags, PollFd, PollFlags, eventfd, poll},
    fs::{self, FileType, OFlags, SeekFrom},
    io::{Errno, ioctl_fionread},
    pipe::{self, SpliceFlags},
    stdio,
};

use super::write_all;
use crate::messages::Stream;

const BUFFER_BYTES: usize = 64 << 10;
/// A command that has read this much is a consumer, and is fed without looking back.
const CAREFUL_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 4096;

pub(super) struct Pipes {
    pub streams: [Stream; 3],
    input: Option<OwnedFd>,
    outputs: Vec<(OwnedFd, BorrowedFd<'static>)>,
    ended: Arc<OwnedFd>,
    threads: Vec<JoinHandle<io::Result<()>>>,
}

impl Pipes {
    /// Also returns the command's ends, in the order of `streams`.
    pub(super) fn new() -> io::Result<(Self, Vec<OwnedFd>)> {
        let outer = [stdio::stdin(), stdio::stdout(), stdio::stderr()];
        let mut pipes = Self {
            streams: outer.map(classify),
            input: None,
            outputs: Vec::new(),
            ended: Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?),
            threads: Vec::new(),
        };
        let mut inner = Vec::<OwnedFd>::new();
        for index in (0..3).filter(|index| pipes.streams[*index] == Stream::Pipe) {
            // After `2>&1`, one pipe for both keeps their lines in order.
            if let Some(stdout) =
                inner.last().filter(|_| index == 2 && is_same_file(outer[1], outer[2]))
            {
                inner.push(stdout.try_clone()?);
                continue;
            }
            let (read, write) = super::private_pipe()?;
            let (ours, theirs) = if index == 0 { (write, read) } else { (read, write) };
            fs::fcntl_setfl(&ours, OFlags::NONBLOCK)?;
            match index {
                0 => pipes.input = Some(ours),
                _ => pipes.outputs.push((ours, outer[index])),
            }
            inner.push(theirs);
        }
        Ok((pipes, inner))
    }

    pub(super) fn start(&mut self) -> io::Result<()> {
        if let Some(pipe) = self.input.take() {
            let ended = self.ended.clone();
            self.threads.push(std::thread::Builder::new().spawn(move || {
                // A failed read is the end of the input.
                let _ = feed(stdio::stdin(), pipe.as_fd(), ended.as_fd());
                Ok(())
            })?);
        }
        for (pipe, outer) in self.outputs.drain(..) {
            let ended = self.ended.clone();
            self.threads.push(std::thread::Builder::new().spawn(move || {
                match collect(&pipe, outer, ended.as_fd()) {
                    // Closing our end gives the command its SIGPIPE.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                    result => result,
                }
            })?);
        }
        Ok(())
    }

    /// Passes on what the command wrote before it ended.
    pub(super) fn finish(self) -> io::Result<()> {
        rustix::io::write(&self.ended, &1_u64.to_ne_bytes())?;
        let results: Vec<_> =
            self.threads.into_iter().map(|thread| thread.join().unwrap_or(Ok(()))).collect();
        results.into_iter().collect()
    }
}

fn classify(fd: BorrowedFd<'_>) -> Stream {
    // Tools such as ripgrep read a pipe on standard input, but not /dev/null.
    let is_null = |stat: fs::Stat| {
        FileType::from_raw_mode(stat.st_mode).is_char_device() && stat.st_rdev == fs::makedev(1, 3)
    };
    match fs::fstat(fd).map(is_null) {
        Ok(true) | Err(_) => Stream::Null,
        Ok(false) if rustix::termios::isatty(fd) => Stream::Terminal,
        Ok(false) => Stream::Pipe,
    }
}

fn is_same_file(a: BorrowedFd<'_>, b: BorrowedFd<'_>) -> bool {
    let identity = |fd| fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(a) == identity(b)
}

/// False if the command ended first.
fn wait(fd: BorrowedFd<'_>, event: PollFlags, ended: BorrowedFd<'_>) -> io::Result<bool> {
    let mut polled = [PollFd::new(&fd, event), PollFd::new(&ended, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
    Ok(polled[1].revents().is_empty() && !polled[0].revents().contains(PollFlags::ERR))
}

fn collect(pipe: &OwnedFd, outer: BorrowedFd<'_>, ended: BorrowedFd<'_>) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    // Once the command has ended, only what is in the pipe counts: a child may write for ever.
    let mut remaining = None;
    loop {
        if remaining.is_none() && !wait(pipe.as_fd(), PollFlags::IN, ended)? {
            remaining = Some(ioctl_fionread(pipe)? as usize);
        }
        let most = remaining.map_or(BUFFER_BYTES, |bytes| bytes.min(BUFFER_BYTES));
        match rustix::io::read(pipe, &mut buffer[..most]) {
            Err(Errno::AGAIN) if remaining.is_none() => {}
            Ok(0) | Err(Errno::AGAIN) => return Ok(()),
            read => {
                write_all(outer, &buffer[..read?])?;
                remaining = remaining.map(|bytes| bytes - read.unwrap_or(0));
            }
        }
    }
}

/// Input that the command does not read is left for the next reader, as in `while read` loops.
fn feed(outer: BorrowedFd<'_>, pipe: BorrowedFd<'_>, ended: BorrowedFd<'_>) -> io::Result<()> {
    let kind = FileType::from_raw_mode(fs::fstat(outer)?.st_mode);
    if (kind.is_fifo() || kind.is_file()) && !lend(outer, kind, pipe, ended)? {
        return Ok(());
    }
    let mut buffer = vec![0; BUFFER_BYTES];
    while wait(outer, PollFlags::IN, ended)? {
        let mut rest = match rustix::io::read(outer, &mut buffer[..]) {
            Ok(0) => break,
            Err(Errno::AGAIN | Errno::INTR) => continue,
            read => &buffer[..read?],
        };
        while !rest.is_empty() && wait(pipe, PollFlags::OUT, ended)? {
            match rustix::io::write(pipe, rest) {
                Err(Errno::AGAIN) => {}
                written => rest = &rest[written?..],
            }
        }
    }
    Ok(())
}

/// Shows the command a page at a time, and takes from `outer` only what it has read. A pipe of one
/// page is writable exactly when it is empty. True if there is more to come.
fn lend(
    outer: BorrowedFd<'_>,
    kind: FileType,
    pipe: BorrowedFd<'_>,
    ended: BorrowedFd<'_>,
) -> io::Result<bool> {
    let capacity = pipe::fcntl_getpipe_size(pipe)?;
    pipe::fcntl_setpipe_size(pipe, PAGE_BYTES)?;
    let mut page = [0; PAGE_BYTES];
    let mut taken = 0;
    while taken < CAREFUL_BYTES {
        if !wait(outer, PollFlags::IN, ended)? {
            return Ok(false);
        }
        let shown = match kind.is_fifo() {
            true => pipe::tee(outer, pipe, PAGE_BYTES, SpliceFlags::NONBLOCK),
            false => fs::tell(outer)
                .and_then(|position| rustix::io::pread(outer, &mut page[..], position))
                .and_then(|read| rustix::io::write(pipe, &page[..read])),
        };
        let shown = match shown {
            Err(Errno::AGAIN) if wait(pipe, PollFlags::OUT, ended)? => continue,
            shown => shown?,
        };
        let running = shown > 0 && wait(pipe, PollFlags::OUT, ended)?;
        let read = shown.saturating_sub(ioctl_fionread(pipe)? as usize);
        match kind.is_fifo() {
            true => drop(rustix::io::read(outer, &mut page[..read])?),
            false => drop(fs::seek(outer, SeekFrom::Current(read as i64))?),
        }
        if !running {
            return Ok(false);
        }
        taken += read;
    }
    let _ = pipe::fcntl_setpipe_size(pipe, capacity);
    Ok(true)
}
