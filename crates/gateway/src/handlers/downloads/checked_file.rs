//! Checks a file of the cache each time that it is used.

use std::{
    fs::File,
    io::{self, Read},
    time::SystemTime,
};

use ecosystems::protocol::Hash;

use super::hasher::Hasher;

/// A file that has passed every check.
pub(crate) struct CheckedFile {
    pub file: File,
    pub hash: Hash,
    pub was_cached: bool,
}

/// Returns `None` if the file cannot be read or does not have the `stated` hash.
pub(crate) fn if_intact(file: File, stated: &Hash) -> Option<CheckedFile> {
    let checked = hash_cached(file, Some(stated)).ok()?;
    // The cache drops those files first that were used longest ago.
    let _ = checked.file.set_modified(SystemTime::now());
    if checked.hash == *stated { Some(checked) } else { None }
}

/// Reads a file of the cache, and hashes it with the algorithm of the `stated` hash.
pub(crate) fn hash_cached(mut file: File, stated: Option<&Hash>) -> io::Result<CheckedFile> {
    let mut hasher = Hasher::new(stated);
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(CheckedFile { file, hash: hasher.finish(), was_cached: true })
}
