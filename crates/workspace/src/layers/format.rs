//! How a layer is laid out on disk, and how overlayfs marks what it hides in the layers below.
//!
//! A layer has up to two top folders, [`TREE`] and [`GIT`]. A *layer path* begins with one of them.

use std::{ffi::OsStr, io};

use rustix::fs::{self, FileType, Mode, Stat, XattrFlags};

use crate::fs::{
    entry::{file_type, times_of},
    folder::Folder,
};

/// The top folder of a layer that holds the project's files.
pub const TREE: &str = "tree";
/// The top folder of a layer that holds the repository, if that lies outside the project. A linked
/// worktree and a submodule have such a repository.
pub const GIT: &str = "git";

const OPAQUE_ATTRIBUTE: &str = "user.overlay.opaque";
const ORIGIN_ATTRIBUTE: &str = "user.overlay.origin";

/// Says whether this is a whiteout: the device 0:0, which hides its name in the layers below.
pub fn is_whiteout(stat: &Stat) -> bool {
    file_type(stat).is_char_device() && stat.st_rdev == 0
}

/// Makes a whiteout, so that the stack shows nothing under this name.
pub fn make_whiteout(folder: &Folder, name: &OsStr) -> io::Result<()> {
    prepare_for_whiteouts(folder);
    Ok(fs::mknodat(folder, name, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Gives a folder an empty origin. If a folder has no origin and no part in a lower layer,
/// overlayfs lists its whiteouts as names that cannot be opened.
pub(super) fn prepare_for_whiteouts(folder: &Folder) {
    let _ = fs::fsetxattr(folder, ORIGIN_ATTRIBUTE, b"", XattrFlags::CREATE);
}

/// Says whether a folder is opaque, which means that it hides what the layers below have in it.
pub fn is_opaque(folder: &Folder) -> bool {
    let mut value = [0];
    fs::fgetxattr(folder, OPAQUE_ATTRIBUTE, &mut value) == Ok(1) && value == *b"y"
}

/// Makes a folder hide what the layers below have in it.
pub fn make_opaque(folder: &Folder) -> io::Result<()> {
    Ok(fs::fsetxattr(folder, OPAQUE_ATTRIBUTE, b"y", XattrFlags::empty())?)
}

/// Makes an opaque folder an ordinary one.
pub(crate) fn remove_opacity(folder: &Folder) -> io::Result<()> {
    Ok(fs::fremovexattr(folder, OPAQUE_ATTRIBUTE)?)
}

/// Gives a layer's folder the mode and times of the `original` that it stands for. Its owner keeps
/// every right, so that layers can be folded and removed.
pub fn copy_folder_attributes(folder: &Folder, original: &Stat) -> io::Result<()> {
    fs::fchmod(folder, Mode::from_raw_mode(original.st_mode & 0o1777 | 0o700))?;
    Ok(fs::futimens(folder, &times_of(original))?)
}
