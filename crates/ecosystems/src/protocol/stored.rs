//! Files that are too large for memory, such as the index of a whole registry.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    sync::Arc,
};

const BUFFER_BYTES: usize = 32 << 10;

/// Bytes that can be read from any position, by several readers at once.
pub trait ReadAt: Send + Sync {
    /// Reads from `offset` on, and returns how many bytes it read. That is zero at the end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
}

/// A file that the gateway keeps on disk. It stays readable even if the cache drops it.
#[derive(Clone)]
pub struct StoredFile {
    /// Its bytes.
    pub content: Arc<dyn ReadAt>,
    /// Its length in bytes.
    pub size: u64,
    /// A text that no file with other content has.
    pub identity: String,
}

impl StoredFile {
    /// Returns a reader of the whole file.
    pub fn reader(&self) -> impl BufRead + use<> {
        self.reader_from(0)
    }

    pub(crate) fn reader_from(&self, offset: u64) -> impl BufRead + use<> {
        BufReader::with_capacity(BUFFER_BYTES, self.unbuffered_from(offset))
    }

    pub(crate) fn unbuffered_from(&self, offset: u64) -> impl Read + use<> {
        Cursor { content: self.content.clone(), offset }
    }
}

/// A way to make one file from another. Its result is cached by the other's content.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// Its name in the cache. It must change whenever the function's output does.
    pub name: &'static str,
    /// Writes the new file. It may take seconds, since it runs on a thread of its own.
    pub run: fn(&StoredFile, &mut dyn Write) -> io::Result<()>,
}

struct Cursor {
    content: Arc<dyn ReadAt>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
