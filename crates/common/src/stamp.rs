//! Notices that a file or folder has changed, so that what was derived from it can be cached.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// A path of the host, with what identifies the content that it leads to.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The path.
    #[serde(with = "crate::raw_path")]
    pub path: PathBuf,
    /// The inode, the size and the time of the last change. It is empty if nothing is there.
    state: String,
}

impl Stamp {
    /// Records what a path leads to now.
    pub fn of(path: &Path) -> Self {
        let describe = |file: Metadata| {
            format!("{} {} {}.{}", file.ino(), file.size(), file.ctime(), file.ctime_nsec())
        };
        Self { path: path.to_owned(), state: path.metadata().map(describe).unwrap_or_default() }
    }

    /// Returns whether the path still leads to the same content.
    pub fn is_current(&self) -> bool {
        *self == Self::of(&self.path)
    }
}
