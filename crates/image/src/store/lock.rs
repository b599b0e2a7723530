//! Locks the folders of layers and drafts.

use std::{
    fs::{File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
};

/// Keeps a folder from being removed for as long as the result lives. Returns `None` if there is no
/// such folder.
pub(super) fn pin(path: &Path) -> io::Result<Option<File>> {
    loop {
        let Some(folder) = open(path)? else { return Ok(None) };
        folder.lock_shared()?;
        // Whoever held the lock before may have removed it.
        if is_at(&folder, path)? {
            return Ok(Some(folder));
        }
    }
}

/// Takes the right to remove a folder or file. Returns `None` if it is in use, or has gone.
pub(super) fn claim(path: &Path) -> io::Result<Option<File>> {
    let Some(file) = open(path)? else { return Ok(None) };
    match file.try_lock() {
        Ok(()) => Ok(is_at(&file, path)?.then_some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn open(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let opened = file.metadata()?;
    let identity = |found: std::fs::Metadata| (found.dev(), found.ino());
    Ok(path.metadata().ok().map(identity) == Some(identity(opened)))
}
