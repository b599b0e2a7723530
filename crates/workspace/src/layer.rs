//! One layer on disk, in overlayfs's own format. It holds `tree`, the project, and for a linked
//! worktree or a submodule `git`, the repository that lies outside it.

use std::{ffi::OsStr, fmt, io};

use rustix::{
    fs::{self, FileType, Mode, Stat, XattrFlags},
    rand::{GetRandomFlags, getrandom},
};
use serde::{Deserialize, Serialize};

use crate::{
    folder::{Folder, times_of},
    remove::remove_entry,
};

pub const TREE: &str = "tree";
pub const GIT: &str = "git";

const OPAQUE: &str = "user.overlay.opaque";

/// Also the name of its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LayerId(u32);

impl LayerId {
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 4];
        getrandom(&mut bytes, GetRandomFlags::empty())?;
        Ok(Self(u32::from_ne_bytes(bytes)))
    }
}

impl From<LayerId> for u32 {
    fn from(id: LayerId) -> Self {
        id.0
    }
}

impl fmt::Display for LayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A whiteout, the device 0:0, hides its name in the layers below.
pub(crate) fn is_whiteout(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_char_device() && stat.st_rdev == 0
}

pub(crate) fn make_whiteout(folder: &Folder, name: &OsStr) -> io::Result<()> {
    Ok(fs::mknodat(folder, name, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// An opaque folder hides the contents of the folders below it.
pub(crate) fn is_opaque(folder: &Folder) -> bool {
    let mut value = [0];
    fs::fgetxattr(folder, OPAQUE, &mut value) == Ok(1) && value == *b"y"
}

/// Gives a folder of a layer the mode and times of the one that it stands for. Its owner keeps
/// every right, so that layers can be folded and removed.
pub(crate) fn finish_folder(folder: &Folder, like: &Stat) -> io::Result<()> {
    fs::fchmod(folder, Mode::from_raw_mode(like.st_mode & 0o777 | 0o700))?;
    Ok(fs::futimens(folder, &times_of(like))?)
}

/// Moves `upper` into `lower`, which then shows alone what the two showed together.
pub(crate) fn fold(upper: &Folder, lower: &Folder, is_bottom: bool) -> io::Result<()> {
    let is_folder = |stat: &Stat| FileType::from_raw_mode(stat.st_mode).is_dir();
    for name in upper.names()? {
        let (Some(above), below) = (upper.stat(&name)?, lower.stat(&name)?) else { continue };
        if let Some(below) = below {
            if is_folder(&above) {
                let from = upper.child(&name)?;
                if is_folder(&below) && !is_opaque(&from) {
                    let into = lower.child(&name)?;
                    fold(&from, &into, is_bottom)?;
                    finish_folder(&into, &above)?;
                    continue;
                }
                // What it replaces was hiding the layers further down.
                fs::fsetxattr(&from, OPAQUE, b"y", XattrFlags::empty())?;
            }
            remove_entry(lower, &name)?;
        }
        if !(is_bottom && is_whiteout(&above)) {
            fs::renameat(upper, &name, lower, &name)?;
        }
    }
    Ok(())
}
