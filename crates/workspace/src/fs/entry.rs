//! What cofferdam compares of a file, link or folder, apart from its content.

use rustix::fs::{FileType, Stat, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

/// The kinds of thing that can be applied to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A regular file.
    File,
    /// A symbolic link.
    Link,
    /// A directory.
    Folder,
}

/// The kind, mode and size of a file, link or folder. Devices, pipes and sockets have no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Whether it is a file, a link or a folder.
    pub kind: Kind,
    /// The nine permission bits. The set-id and sticky bits are dropped.
    pub mode: u32,
    /// The length in bytes of a file, or of a link's target. It is 0 for a folder.
    pub size: u64,
}

impl Entry {
    /// Returns `None` for a device, pipe or socket.
    pub(crate) fn from_stat(stat: &Stat) -> Option<Self> {
        let (kind, size) = match file_type(stat) {
            FileType::RegularFile => (Kind::File, stat.st_size as u64),
            FileType::Symlink => (Kind::Link, stat.st_size as u64),
            FileType::Directory => (Kind::Folder, 0),
            _ => return None,
        };
        Some(Self { kind, mode: stat.st_mode & 0o777, size })
    }

    /// Says whether its kind is [`Kind::Folder`].
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }
}

/// Returns the type of the file that `stat` describes.
pub fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// Returns a file's times of access and modification, in the form that sets them on another file.
pub fn times_of(stat: &Stat) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ },
    }
}
