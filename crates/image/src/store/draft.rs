//! Layers that are still being written.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use common::Result;
use workspace::remove_tree;

use super::lock;

/// A folder that is to become a layer. If it is dropped instead, or its process is killed, it is
/// removed.
pub struct Draft {
    path: PathBuf,
    pub(super) pin: File,
}

impl Draft {
    /// Makes an empty draft in the folder `drafts`.
    pub(super) fn new(drafts: &Path) -> io::Result<Self> {
        loop {
            let path = drafts.join(common::random::hex::<8>()?);
            fs::create_dir(&path)?;
            // Until it is pinned, another process may take it for abandoned.
            if let Some(pin) = lock::pin(&path)? {
                pin.set_permissions(Permissions::from_mode(0o755))?;
                return Ok(Self { path, pin });
            }
        }
    }

    /// Returns the folder to fill.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // Nothing is there once it has become a layer.
        let _ = remove_tree(&self.path);
    }
}

/// Removes each draft that no process is writing.
pub(super) fn remove_abandoned(drafts: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(drafts) else { return Ok(()) };
    for path in entries.flatten().map(|entry| entry.path()) {
        if let Ok(Some(_claim)) = lock::claim(&path) {
            remove_tree(&path)?;
        }
    }
    Ok(())
}
