//! Relays the standard streams that are not terminals, byte for byte, through private pipes.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
    thread::{self, JoinHandle},
};

use rustix::{
    event::{EventfdFlags, PollFlags, eventfd},
    fs::{self, FileType, OFlags},
    io::{Errno, ioctl_fionread},
    stdio,
};

use super::{
    descriptors::{BUFFER_BYTES, private_pipe, wait_until_ready, write_all},
    input::copy_input,
    tail::OutputTail,
};
use crate::messages::Stream;

/// Our ends of a command's pipes, and the threads that copy through them.
pub(super) struct Pipes {
    /// What the command's standard input, output and error are to be.
    pub streams: [Stream; 3],
    input: Option<OwnedFd>,
    outputs: Vec<Output>,
    /// An eventfd that tells the threads when the command has ended.
    command_ended: Arc<OwnedFd>,
    threads: Vec<JoinHandle<io::Result<()>>>,
}

/// A pipe that the command writes to, and the caller's stream that it stands for.
struct Output {
    pipe: OwnedFd,
    destination: BorrowedFd<'static>,
}

impl Pipes {
    /// Creates the pipes. Also returns the command's ends of them, in the order of `streams`.
    pub(super) fn new() -> io::Result<(Self, Vec<OwnedFd>)> {
        let streams = [stdio::stdin(), stdio::stdout(), stdio::stderr()].map(classify);
        let mut pipes = Self {
            streams,
            input: None,
            outputs: Vec::new(),
            command_ended: Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?),
            threads: Vec::new(),
        };
        let [stdin, stdout, stderr] = streams;
        let mut commands_ends = Vec::new();
        if stdin == Stream::Pipe {
            commands_ends.push(pipes.add_input()?);
        }
        if stdout == Stream::Pipe {
            commands_ends.push(pipes.add_output(stdio::stdout())?);
        }
        if stderr == Stream::Pipe {
            let end = match commands_ends.last() {
                // After `2>&1`, one pipe for both keeps their lines in order.
                Some(end) if is_same_file(stdio::stdout(), stdio::stderr()) => end.try_clone()?,
                _ => pipes.add_output(stdio::stderr())?,
            };
            commands_ends.push(end);
        }
        Ok((pipes, commands_ends))
    }

    /// Returns the command's end of the new pipe.
    fn add_input(&mut self) -> io::Result<OwnedFd> {
        let (read_end, write_end) = private_pipe()?;
        fs::fcntl_setfl(&write_end, OFlags::NONBLOCK)?;
        self.input = Some(write_end);
        Ok(read_end)
    }

    /// Returns the command's end of the new pipe.
    fn add_output(&mut self, destination: BorrowedFd<'static>) -> io::Result<OwnedFd> {
        let (read_end, write_end) = private_pipe()?;
        fs::fcntl_setfl(&read_end, OFlags::NONBLOCK)?;
        self.outputs.push(Output { pipe: read_end, destination });
        Ok(write_end)
    }

    /// Starts a thread for each pipe.
    pub(super) fn start(&mut self, tail: &Arc<OutputTail>) -> io::Result<()> {
        if let Some(pipe) = self.input.take() {
            let command_ended = self.command_ended.clone();
            let thread = thread::Builder::new().spawn(move || {
                // The command sees a failed read as the end of its input.
                let _ = copy_input(stdio::stdin(), pipe.as_fd(), command_ended.as_fd());
                Ok(())
            })?;
            self.threads.push(thread);
        }
        for output in self.outputs.drain(..) {
            let command_ended = self.command_ended.clone();
            let tail = tail.clone();
            let thread = thread::Builder::new().spawn(move || {
                match output.copy(command_ended.as_fd(), &tail) {
                    // Our end closes with this thread, which gives the command its SIGPIPE.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                    result => result,
                }
            })?;
            self.threads.push(thread);
        }
        Ok(())
    }

    /// Passes on what the command wrote before it ended, and waits for every thread. Returns the
    /// first error that any of them met.
    pub(super) fn finish(self) -> io::Result<()> {
        rustix::io::write(&self.command_ended, &1_u64.to_ne_bytes())?;
        let mut first_failure = Ok(());
        for thread in self.threads {
            let result = thread.join().unwrap_or(Ok(()));
            if first_failure.is_ok() {
                first_failure = result;
            }
        }
        first_failure
    }
}

impl Output {
    /// Copies from the pipe until the command closes it or ends.
    fn copy(&self, command_ended: BorrowedFd<'_>, tail: &OutputTail) -> io::Result<()> {
        let pass_on = |bytes: &[u8]| {
            tail.append(bytes);
            write_all(self.destination, bytes)
        };
        let mut buffer = vec![0; BUFFER_BYTES];
        while wait_until_ready(self.pipe.as_fd(), PollFlags::IN, command_ended)? {
            match rustix::io::read(&self.pipe, &mut buffer[..]) {
                Ok(0) => return Ok(()),
                Ok(length) => pass_on(&buffer[..length])?,
                Err(Errno::AGAIN) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        // Only what is already in the pipe counts, because a child of the command may write for ever.
        let mut remaining = ioctl_fionread(&self.pipe)? as usize;
        while remaining > 0 {
            let wanted = remaining.min(BUFFER_BYTES);
            let length = match rustix::io::read(&self.pipe, &mut buffer[..wanted]) {
                Ok(0) | Err(Errno::AGAIN) => break,
                Ok(length) => length,
                Err(errno) => return Err(errno.into()),
            };
            pass_on(&buffer[..length])?;
            remaining -= length;
        }
        Ok(())
    }
}

/// Chooses what the command gets in place of one of the caller's streams.
fn classify(stream: BorrowedFd<'_>) -> Stream {
    let Ok(stat) = fs::fstat(stream) else { return Stream::Null };
    let is_device = FileType::from_raw_mode(stat.st_mode).is_char_device();
    // /dev/null must not become a pipe: tools such as ripgrep read standard input if it is one.
    if is_device && stat.st_rdev == fs::makedev(1, 3) {
        Stream::Null
    } else if rustix::termios::isatty(stream) {
        Stream::Terminal
    } else {
        Stream::Pipe
    }
}

pub(crate) fn is_same_file(first: BorrowedFd<'_>, second: BorrowedFd<'_>) -> bool {
    let identify = |file| fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino));
    identify(first) == identify(second)
}
