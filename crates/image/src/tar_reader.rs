//! Reads the entries of an untrusted tar file in bounded memory.

use std::{
    cell::Cell,
    ffi::OsStr,
    io::{self, Read, Seek, SeekFrom},
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use crate::{
    errors::malformed_io,
    limits::{MAX_DEPTH, MAX_PATH_BYTES, past_limit, too_deep},
};

/// A tar file is made of blocks of this size.
pub(crate) const BLOCK_BYTES: u64 = 512;
/// The most bytes in the headers of one entry, with its long names and attributes.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// A bound on what may be read while an entry's headers are. The tar crate holds a long name in
/// memory, whatever its length.
#[derive(Default)]
pub(crate) struct HeaderLimit(Cell<Option<u64>>);

/// A reader that obeys a [`HeaderLimit`].
pub(crate) struct Limited<'a, R> {
    reader: R,
    limit: &'a HeaderLimit,
    position: u64,
}

impl HeaderLimit {
    /// Opens the archive that `reader` gives.
    pub(crate) fn archive<R: Read>(&self, reader: R) -> tar::Archive<Limited<'_, R>> {
        tar::Archive::new(Limited { reader, limit: self, position: 0 })
    }

    /// Reads the next entry's headers. Unless the archive can seek, the content of the entry before
    /// must have been read.
    pub(crate) fn next<T>(
        &self,
        entries: &mut impl Iterator<Item = io::Result<T>>,
    ) -> io::Result<Option<T>> {
        self.0.set(Some(MAX_HEADER_BYTES));
        let entry = entries.next().transpose();
        self.0.set(None);
        entry
    }
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut length = self.reader.read(buffer)?;
        if let Some(left) = self.limit.0.get() {
            // Some tools, such as `umoci insert`, do not pad the last file to a whole block.
            if length == 0 {
                let padding = self.position.next_multiple_of(BLOCK_BYTES) - self.position;
                length = buffer.len().min(padding as usize);
                buffer[..length].fill(0);
            }
            let too_large = || past_limit("an entry has more than 1MiB of headers");
            self.limit.0.set(Some(left.checked_sub(length as u64).ok_or_else(too_large)?));
        }
        self.position += length as u64;
        Ok(length)
    }
}

impl<R: Seek> Seek for Limited<'_, R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.position = self.reader.seek(position)?;
        Ok(self.position)
    }
}

/// Takes bytes from an archive as a path, if the kernel would.
pub(crate) fn checked_path(bytes: &[u8]) -> io::Result<&Path> {
    if bytes.len() > MAX_PATH_BYTES {
        return Err(past_limit(format!("it has a path of more than {MAX_PATH_BYTES} bytes")));
    }
    if bytes.contains(&0) {
        return Err(malformed_io("it has a path with a NUL in it"));
    }
    Ok(Path::new(OsStr::from_bytes(bytes)))
}

/// Makes an entry's path relative to the top of its archive, with no `.` or `..` in it.
pub(crate) fn entry_path(bytes: &[u8]) -> io::Result<PathBuf> {
    let written = checked_path(bytes)?;
    let mut path = PathBuf::new();
    for component in written.components() {
        if let Component::Normal(name) = component {
            path.push(name);
        } else if component == Component::ParentDir && !path.pop() {
            return Err(malformed_io(format!("the path {} leads out of it", written.display())));
        }
    }
    if path.iter().count() > MAX_DEPTH {
        return Err(too_deep());
    }
    Ok(path)
}
