//! Copies between a command's pipes or terminal and their streams. Each function is one thread's work.
//!
//! A console takes only what a command has written by the time that it ends. So output crosses in
//! *chunks*, each a length of four bytes and its content. An empty chunk says that the command has
//! ended, and that all its output has been sent. What its background jobs write may still follow.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
};

const LENGTH_BYTES: usize = 4;
const MAX_CHUNK_BYTES: usize = 32 << 10;
/// No pipe holds more than this, so anything beyond it was written after the command had ended.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// Copies until `source` ends or `destination` fails. A pipe is never spliced, since its writer
/// could still change the pages.
pub(crate) fn copy_bytes(mut source: impl Read, mut destination: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; MAX_CHUNK_BYTES];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(()),
            length => destination.write_all(&buffer[..length])?,
        }
    }
}

/// Sends a command's output from the guest. `command_ended` becomes readable when it has ended.
pub(crate) fn send_output(
    source: &File,
    mut stream: &UnixStream,
    command_ended: BorrowedFd<'_>,
) -> io::Result<()> {
    let mut buffer = vec![0; LENGTH_BYTES + MAX_CHUNK_BYTES];
    let mut command_ended = Some(command_ended);
    loop {
        let mut polled =
            vec![PollFd::new(source, PollFlags::IN), PollFd::new(stream, PollFlags::empty())];
        polled.extend(command_ended.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        retry_on_intr(|| poll(&mut polled, None))?;
        let is_ready = |index: usize| polled.get(index).is_some_and(|fd| !fd.revents().is_empty());
        if is_ready(1) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if !is_ready(2) {
            send_chunk(source, stream, &mut buffer)?;
            continue;
        }
        let mut sent = 0;
        while sent < MAX_PIPE_BYTES && is_readable_now(source.as_fd()) {
            sent += send_chunk(source, stream, &mut buffer)?;
        }
        stream.write_all(&[0; LENGTH_BYTES])?;
        command_ended = None;
    }
}

/// Returns the length of the chunk. The end of `source` is an error.
fn send_chunk(mut source: &File, mut stream: &UnixStream, buffer: &mut [u8]) -> io::Result<usize> {
    let length = source.read(&mut buffer[LENGTH_BYTES..])?;
    if length == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    buffer[..LENGTH_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
    stream.write_all(&buffer[..LENGTH_BYTES + length])?;
    Ok(length)
}

fn is_readable_now(descriptor: BorrowedFd<'_>) -> bool {
    poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}

/// Writes out the guest's chunks, until they end or are malformed. `in_flight` is dropped once all
/// that the command itself wrote has been written.
pub(crate) fn receive_output(
    mut stream: impl Read,
    mut destination: impl Write,
    in_flight: impl Sized,
) -> io::Result<()> {
    let mut in_flight = Some(in_flight);
    let mut buffer = vec![0; MAX_CHUNK_BYTES];
    loop {
        let mut length = [0; LENGTH_BYTES];
        stream.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        let chunk = buffer.get_mut(..length).ok_or(io::ErrorKind::InvalidData)?;
        if chunk.is_empty() {
            drop(in_flight.take());
        }
        stream.read_exact(chunk)?;
        destination.write_all(chunk)?;
    }
}

/// Copies both ways between two sockets until both directions have ended.
pub(crate) fn join_sockets(first: &UnixStream, second: &UnixStream) {
    let copy = |source: &UnixStream, destination: &UnixStream| {
        if copy_bytes(source, destination).is_ok() {
            let _ = destination.shutdown(Shutdown::Write);
        } else {
            let _ = source.shutdown(Shutdown::Both);
            let _ = destination.shutdown(Shutdown::Both);
        }
    };
    std::thread::scope(|scope| {
        if std::thread::Builder::new().spawn_scoped(scope, || copy(first, second)).is_ok() {
            copy(second, first);
        }
    });
}
