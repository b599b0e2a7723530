//! The parts of a project that the snapshot treats differently.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

/// Of a repository outside the project, only git's own files are taken: others may lie beside them.
const REPOSITORY_FILES: [&str; 16] = [
    "HEAD",
    "config",
    "config.worktree",
    "description",
    "hooks",
    "index",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "shallow",
    "worktrees",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    Source,
    Ignored,
    Git,
    /// git never changes an object's file, so these are linked.
    GitObjects,
}

impl Zone {
    pub(super) fn is_bulk(self) -> bool {
        matches!(self, Self::Ignored | Self::GitObjects)
    }

    /// `is_top` is for the top folder of a root.
    pub(super) fn takes(self, name: &OsStr, is_top: bool) -> bool {
        match self {
            Self::Git if is_top => {
                REPOSITORY_FILES.iter().any(|file| name == *file)
                    || name.as_bytes().starts_with(b"sharedindex.")
            }
            // A lock that the host's git holds now would never be released inside.
            Self::Git => !name.as_bytes().ends_with(b".lock"),
            _ => true,
        }
    }
}
