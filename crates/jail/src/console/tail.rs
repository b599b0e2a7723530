//! Keeps the end of a command's output, in which the supervisor looks for the cause of a failure.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::FileExt,
    },
    sync::Mutex,
};

use common::locked;
use rustix::fs::{MemfdFlags, memfd_create};

/// The size of the ring, which begins the file. The count of all bytes ever written follows it.
const RING_BYTES: usize = 8 << 10;
/// A piece of output as large as this is data and not a message, so it is not worth the copy.
const BULK_BYTES: usize = 32 << 10;

/// The last few kilobytes that a command has written, in a file that is held in memory. One process
/// appends to it, and any that has its descriptor can read it.
pub struct OutputTail {
    file: File,
    /// How many bytes this process has appended.
    total: Mutex<u64>,
}

impl OutputTail {
    /// Creates an empty one.
    pub fn new() -> io::Result<Self> {
        Ok(memfd_create("output", MemfdFlags::CLOEXEC)?.into())
    }

    /// Adds a piece of output. The command must go on whether or not this works.
    pub fn append(&self, bytes: &[u8]) {
        if bytes.len() >= BULK_BYTES {
            return;
        }
        let bytes = &bytes[bytes.len().saturating_sub(RING_BYTES)..];
        let mut total = locked(&self.total);
        let position = *total as usize % RING_BYTES;
        let (before_wrap, after_wrap) = bytes.split_at(bytes.len().min(RING_BYTES - position));
        *total += bytes.len() as u64;
        let _ = self.file.write_all_at(before_wrap, position as u64);
        let _ = self.file.write_all_at(after_wrap, 0);
        let _ = self.file.write_all_at(&total.to_le_bytes(), RING_BYTES as u64);
    }

    /// Returns what it holds, oldest byte first.
    pub fn read(&self) -> Vec<u8> {
        let mut ring = vec![0; RING_BYTES];
        let mut total = [0; 8];
        let has_output = self.file.read_exact_at(&mut total, RING_BYTES as u64).is_ok();
        if !has_output || self.file.read_exact_at(&mut ring, 0).is_err() {
            return Vec::new();
        }
        let total = u64::from_le_bytes(total) as usize;
        if total < RING_BYTES {
            ring.truncate(total);
        } else {
            ring.rotate_left(total % RING_BYTES);
        }
        ring
    }
}

impl From<OwnedFd> for OutputTail {
    fn from(descriptor: OwnedFd) -> Self {
        Self { file: descriptor.into(), total: Mutex::new(0) }
    }
}

impl AsFd for OutputTail {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_holder_reads_the_last_bytes_in_order() {
        let writer = OutputTail::new().unwrap();
        let reader = OutputTail::from(writer.as_fd().try_clone_to_owned().unwrap());
        assert_eq!(reader.read(), b"");
        let mut all = Vec::new();
        for (length, byte) in [10, 5000, 3182, 1, 9000, 700].into_iter().zip(b'a'..) {
            writer.append(&vec![byte; length]);
            all.extend(vec![byte; length.min(RING_BYTES)]);
            assert!(reader.read() == all[all.len().saturating_sub(RING_BYTES)..], "{length}");
        }
    }
}
