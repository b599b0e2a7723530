//! Reads what life-cycle commands write, as lines of bounded length.

use std::{
    collections::VecDeque,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use common::{Context, Result};
use rustix::{
    fs::{OFlags, fcntl_setfl},
    io::ioctl_fionread,
};

const MAX_LINE_BYTES: usize = 2000;
/// How many of its last lines are shown when a command fails.
const KEPT_LINES: usize = 3;

/// One pipe, to which every life-cycle command writes.
pub(super) struct Output {
    reader: OwnedFd,
    writer: OwnedFd,
    unfinished_line: Vec<u8>,
    last_lines: VecDeque<String>,
}

impl Output {
    pub(super) fn new() -> Result<Self> {
        let (reader, writer) = jail::private_pipe().cannot("create a pipe")?;
        Ok(Self { reader, writer, unfinished_line: Vec::new(), last_lines: VecDeque::new() })
    }

    pub(super) fn reader(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    pub(super) fn writer(&self) -> BorrowedFd<'_> {
        self.writer.as_fd()
    }

    /// Returns the whole lines that the pipe holds now.
    pub(super) fn read_lines(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for byte in read_available(self.reader.as_fd()) {
            if byte == b'\n' || byte == b'\r' {
                lines.extend(self.end_line());
            } else if self.unfinished_line.len() < MAX_LINE_BYTES {
                self.unfinished_line.push(byte);
            }
        }
        lines
    }

    /// Ends the line that has begun, and returns it unless it is empty.
    pub(super) fn end_line(&mut self) -> Option<String> {
        let line = String::from_utf8_lossy(&self.unfinished_line).trim_end().to_owned();
        self.unfinished_line.clear();
        if line.is_empty() {
            return None;
        }
        if self.last_lines.len() == KEPT_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line.clone());
        Some(line)
    }

    /// Returns the last lines, and forgets them.
    pub(super) fn take_last_lines(&mut self) -> Vec<String> {
        self.last_lines.drain(..).collect()
    }

    /// Discards all further output. A server that a command has left running would die of SIGPIPE if
    /// the pipe were closed.
    pub(super) fn drain(self) {
        drop(self.writer);
        let _ = io::copy(&mut std::fs::File::from(self.reader), &mut io::sink());
    }
}

/// Reads what a pipe holds now, without waiting.
pub(super) fn read_available(pipe: BorrowedFd<'_>) -> Vec<u8> {
    let mut bytes = vec![0; ioctl_fionread(pipe).unwrap_or(0) as usize];
    // A process inside can open the pipe again and empty it first.
    let _ = fcntl_setfl(pipe, OFlags::NONBLOCK);
    let count = rustix::io::read(pipe, &mut bytes[..]).unwrap_or(0);
    let _ = fcntl_setfl(pipe, OFlags::empty());
    bytes.truncate(count);
    bytes
}
