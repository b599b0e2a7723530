//! Keeps the owners that files are pretended to have under `sudo`. Each is an extended attribute.

use std::{io, os::fd::AsFd};

use jail::OWNER_ATTRIBUTE;
use rustix::fs::{self, XattrFlags};
use workspace::overlay::{Folder, file_type};

/// An owner is two numbers and a colon, so a longer value is none.
const MAX_OWNER_BYTES: usize = 24;

/// A pretended user and group.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    /// Returns the owner that an archive states. Root needs no mark.
    pub(super) fn of(header: &tar::Header) -> Option<Self> {
        let uid = header.uid().ok()?.try_into().ok()?;
        let gid = header.gid().ok()?.try_into().ok()?;
        (uid != 0 || gid != 0).then_some(Self { uid, gid })
    }

    /// Gives it a file or folder, whose mode must still let it be written.
    pub(super) fn give(self, file: impl AsFd) -> io::Result<()> {
        write(file, format!("{}:{}", self.uid, self.gid).as_bytes())
    }
}

/// Gives `to` the owner of `from`, if that has one.
pub(super) fn copy_owner(from: impl AsFd, to: impl AsFd) -> io::Result<()> {
    let mut value = [0; MAX_OWNER_BYTES];
    match fs::fgetxattr(from, OWNER_ATTRIBUTE, &mut value) {
        Ok(length) => write(to, &value[..length]),
        Err(_) => Ok(()),
    }
}

/// Gives each folder in `to` the owner that it has in the layer `from`, which was just folded into it.
pub(crate) fn copy_folder_owners(from: &Folder, to: &Folder) -> io::Result<()> {
    for name in from.names()? {
        if from.stat(&name)?.is_some_and(|stat| file_type(&stat).is_dir()) {
            let original = from.child(&name)?;
            let copy = to.child(&name)?;
            copy_owner(&original, &copy)?;
            copy_folder_owners(&original, &copy)?;
        }
    }
    Ok(())
}

fn write(file: impl AsFd, value: &[u8]) -> io::Result<()> {
    Ok(fs::fsetxattr(file, OWNER_ATTRIBUTE, value, XattrFlags::empty())?)
}
