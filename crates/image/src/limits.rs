//! The bounds on what an image may hold.

use std::{
    io::{self, Read},
    sync::atomic::{AtomicU64, Ordering},
};

use common::Error;
use policy::Size;

/// The most layers in an image. Docker itself builds at most half as many.
pub(crate) const MAX_LAYERS: usize = 256;
/// The most bytes in all of an image's layers, both as they are sent and once they are unpacked.
pub(crate) const MAX_BYTES: u64 = 64 << 30;
/// The most files, links and folders in all of an image's layers.
const MAX_ENTRIES: u64 = 4_000_000;
/// The most memory for the paths that are remembered until a layer is finished.
const MAX_REMEMBERED_BYTES: u64 = 256 << 20;
/// The longest path, and the longest target of a link. The kernel takes no longer one.
pub(crate) const MAX_PATH_BYTES: usize = 4095;
/// The most folders above a file.
pub(crate) const MAX_DEPTH: usize = 128;
/// The largest index, manifest or configuration.
pub(crate) const MAX_DOCUMENT_BYTES: u64 = 8 << 20;

/// What the layers of one image may still add. Several threads draw on it.
pub(crate) struct Budget {
    bytes: AtomicU64,
    entries: AtomicU64,
    remembered_bytes: AtomicU64,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(MAX_BYTES, MAX_ENTRIES)
    }
}

impl Budget {
    /// Makes a budget with these bounds in place of the usual ones.
    pub(crate) fn new(bytes: u64, entries: u64) -> Self {
        Self {
            bytes: bytes.into(),
            entries: entries.into(),
            remembered_bytes: MAX_REMEMBERED_BYTES.into(),
        }
    }

    /// Counts bytes that are about to be unpacked.
    pub(crate) fn spend_bytes(&self, bytes: u64) -> io::Result<()> {
        spend(&self.bytes, bytes).ok_or_else(too_many_bytes)
    }

    /// Counts one file, link or folder.
    pub(crate) fn spend_entry(&self) -> io::Result<()> {
        spend(&self.entries, 1)
            .ok_or_else(|| past_limit(format!("it holds more than {MAX_ENTRIES} files")))
    }

    /// Counts a path that stays in memory.
    pub(crate) fn spend_memory(&self, bytes: usize) -> io::Result<()> {
        spend(&self.remembered_bytes, bytes as u64)
            .ok_or_else(|| past_limit("the paths of its folders are too long in all"))
    }
}

fn spend(left: &AtomicU64, amount: u64) -> Option<()> {
    let subtract = |left: u64| left.checked_sub(amount);
    left.try_update(Ordering::Relaxed, Ordering::Relaxed, subtract).ok().map(drop)
}

/// Makes the error for an image with more than [`MAX_BYTES`].
pub(crate) fn too_many_bytes() -> io::Error {
    past_limit(format!("it holds more than {}", Size(MAX_BYTES)))
}

/// Makes the error for a path with more than [`MAX_DEPTH`] folders.
pub(crate) fn too_deep() -> io::Error {
    past_limit(format!("it has a path that is more than {MAX_DEPTH} folders deep"))
}

/// Makes the error for input that is past one of the limits.
pub(crate) fn past_limit(reason: impl Into<String>) -> io::Error {
    io::Error::other(Error::new(reason).hint("use an image that is within this limit"))
}

/// Reads a whole document, unless it has more than [`MAX_DOCUMENT_BYTES`].
pub(crate) fn read_document(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        let limit = Size(MAX_DOCUMENT_BYTES);
        return Err(past_limit(format!("it has a document of more than {limit}")));
    }
    Ok(bytes)
}
