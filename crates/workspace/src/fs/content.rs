//! The bytes of a file or link. They are read in blocks, so a large file costs no memory, and the
//! holes of a sparse one cost no time.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    os::unix::{ffi::OsStringExt, fs::FileExt},
};

use rustix::{
    fs::{SeekFrom, seek},
    io::Errno,
};

use super::{entry::Kind, folder::Folder};

/// The size of the blocks in which content is read. Stored digests and encrypted files depend on it.
pub(crate) const BLOCK_BYTES: u64 = 64 << 10;
/// The size of the largest file that is loaded as text. A larger one is only summarised.
pub(crate) const MAX_TEXT_BYTES: u64 = 8 << 20;
/// A file counts as binary if it has a NUL this near its start, as it does for git.
const BINARY_CHECK_BYTES: usize = 8000;

/// A hash of some content. Equal bytes have equal digests, whether or not they are stored with holes.
pub(crate) type Digest = [u8; 32];

/// A file's content, as far as it can be compared line by line.
pub(crate) enum Text {
    /// The whole content of a text file.
    Lines(Vec<u8>),
    /// The file is binary or larger than [`MAX_TEXT_BYTES`], so it is not loaded.
    BinaryOrHuge,
}

impl Text {
    /// Keeps the bytes, unless they look binary.
    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Self {
        if looks_binary(&bytes) { Self::BinaryOrHuge } else { Self::Lines(bytes) }
    }
}

/// Says whether git would take these bytes for a binary file.
pub(crate) fn looks_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_CHECK_BYTES)].contains(&0)
}

/// Splits text into lines that keep their endings. As for git, a lone carriage return ends no line.
pub(crate) fn split_lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// The bytes of a file, or the target of a link.
pub(crate) enum Content {
    /// An open file, which is read only on demand.
    File(File),
    /// Bytes that are already in memory.
    Bytes(Vec<u8>),
}

/// Copies a file into an empty one, and keeps its holes. Where the file system can, they share blocks.
pub fn copy_sparse(original: File, copy: &File) -> io::Result<()> {
    if rustix::fs::ioctl_ficlone(copy, &original).is_err() {
        Content::File(original).copy_to(copy)?;
    }
    Ok(())
}

impl Content {
    /// Opens what has this name. A link's content is its target, and a folder's is empty.
    pub(crate) fn open(folder: &Folder, name: &OsStr, kind: Kind) -> io::Result<Self> {
        Ok(match kind {
            Kind::File => Self::File(folder.unlocked_file(name)?),
            Kind::Link => Self::Bytes(folder.link_target(name)?.into_vec()),
            Kind::Folder => Self::Bytes(Vec::new()),
        })
    }

    /// Makes the error for content that turns out not to have the expected digest.
    pub(crate) fn changed_error() -> io::Error {
        io::Error::other("it changed while it was being read")
    }

    /// Reads all of it into memory. Returns `None` if there are more than `max_bytes`.
    pub(crate) fn load(self, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes,
            Self::File(file) => {
                let size = file.metadata()?.len();
                if size > max_bytes {
                    return Ok(None);
                }
                let mut bytes = Vec::with_capacity(size as usize + 1);
                seek(&file, SeekFrom::Start(0))?;
                file.take(max_bytes + 1).read_to_end(&mut bytes)?;
                bytes
            }
        };
        // The file may have grown since its size was taken.
        if bytes.len() as u64 > max_bytes {
            return Ok(None);
        }
        Ok(Some(bytes))
    }

    /// Loads it as text. Of a binary file, only the start is read.
    pub(crate) fn text(self) -> io::Result<Text> {
        let mut start = Vec::new();
        self.reader()?.take(BINARY_CHECK_BYTES as u64).read_to_end(&mut start)?;
        if looks_binary(&start) {
            return Ok(Text::BinaryOrHuge);
        }
        if start.len() < BINARY_CHECK_BYTES {
            return Ok(Text::Lines(start));
        }
        Ok(self.load(MAX_TEXT_BYTES)?.map_or(Text::BinaryOrHuge, Text::from_bytes))
    }

    /// Returns its length in bytes.
    pub(crate) fn size(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// Returns a reader that begins at the first byte.
    pub(crate) fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        match self {
            Self::Bytes(bytes) => Ok(Box::new(&bytes[..])),
            Self::File(file) => {
                seek(file, SeekFrom::Start(0))?;
                Ok(Box::new(file))
            }
        }
    }

    /// Returns the digest that a file with these bytes has.
    pub(crate) fn digest_of(bytes: &[u8]) -> Digest {
        // Reading from memory cannot fail.
        Self::Bytes(bytes.to_vec()).digest().unwrap_or_default()
    }

    /// Reads all of it, and returns its digest.
    pub(crate) fn digest(&self) -> io::Result<Digest> {
        let (digest, _) = self.read_blocks(|_, _| Ok(()))?;
        Ok(digest)
    }

    /// Writes it into an empty file, and returns the digest of exactly the bytes that were written.
    pub(crate) fn copy_to(&self, file: &File) -> io::Result<Digest> {
        let mut written = 0;
        let (digest, size) = self.read_blocks(|offset, block| {
            written = offset + block.len() as u64;
            file.write_all_at(block, offset)
        })?;
        if written != size {
            // The content ends in a hole.
            file.set_len(size)?;
        }
        Ok(digest)
    }

    /// Gives `visit` the offset and bytes of each block that is not all zero. Returns the digest
    /// and the size. The digest covers the size, then the offset and bytes of each such block.
    pub(crate) fn read_blocks(
        &self,
        mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<(Digest, u64)> {
        let size = self.size()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&size.to_le_bytes());
        let mut buffer = vec![0; size.min(BLOCK_BYTES) as usize];
        let mut offset = 0;
        while offset < size {
            let block = &mut buffer[..(size - offset).min(BLOCK_BYTES) as usize];
            self.read_block(block, offset)?;
            if block.iter().all(|byte| *byte == 0) {
                offset = self.skip_holes(offset + BLOCK_BYTES, size);
                continue;
            }
            hasher.update(&offset.to_le_bytes());
            hasher.update(block);
            visit(offset, block)?;
            offset += BLOCK_BYTES;
        }
        Ok((hasher.finalize().into(), size))
    }

    fn read_block(&self, block: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.read_exact_at(block, offset),
            Self::Bytes(bytes) => {
                block.copy_from_slice(&bytes[offset as usize..][..block.len()]);
                Ok(())
            }
        }
    }

    /// Returns the start of the first block from `offset` on that may hold data.
    fn skip_holes(&self, offset: u64, size: u64) -> u64 {
        let Self::File(file) = self else { return offset };
        match seek(file, SeekFrom::Data(offset)) {
            Ok(data) => data / BLOCK_BYTES * BLOCK_BYTES,
            // There is no more data.
            Err(Errno::NXIO) => size,
            Err(_) => offset,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sparse_file(size: u64) -> Content {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"data", 200_000).unwrap();
        file.set_len(size).unwrap();
        Content::File(file)
    }

    #[test]
    fn holes_cost_nothing_and_do_not_change_the_digest() {
        let dense = sparse_file(300_000).load(300_000).unwrap().unwrap();
        assert_eq!(sparse_file(300_000).digest().unwrap(), Content::digest_of(&dense));

        let copy = tempfile::tempfile().unwrap();
        let digest = sparse_file(1 << 40).copy_to(&copy).unwrap();
        assert_eq!(Content::File(copy).digest().unwrap(), digest);
        assert_ne!(sparse_file(300_000).digest().unwrap(), digest);
    }
}
