//! What cofferdam knows of git's files.

mod config;
mod ignore;
mod index;

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

pub use config::UserConfig;
pub(crate) use config::worktree_setting;
pub(crate) use ignore::{Files, Ignores, matches};
pub(crate) use index::Index;

/// Also the spellings that a case-folding or Windows file system takes for `.git`.
pub(crate) fn is_dot_git(name: &OsStr) -> bool {
    let name = name.as_bytes();
    let kept = name.iter().rposition(|byte| !b". ".contains(byte)).map_or(0, |last| last + 1);
    [&b".git"[..], b"git~1"].iter().any(|spelling| name[..kept].eq_ignore_ascii_case(spelling))
}
