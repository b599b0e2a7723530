//! Puts one of the host's files into a layer.

use std::{ffi::OsStr, fs::File, io};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, Stat},
    process::{getegid, geteuid},
};

use crate::folder::{Folder, times_of};

/// A link shows the host's owner and group. Overlayfs could not copy up a file of anyone else's.
pub(super) fn try_link(from: &Folder, name: &OsStr, stat: &Stat, into: &Folder) -> bool {
    thread_local!(static OWNER: (u32, u32) = (geteuid().as_raw(), getegid().as_raw()));
    OWNER.with(|owner| *owner == (stat.st_uid, stat.st_gid))
        && (FileType::from_raw_mode(stat.st_mode).is_symlink() || stat.st_mode & 0o7400 == 0o400)
        && fs::linkat(from, name, into, name, AtFlags::empty()).is_ok()
}

pub(super) enum Source {
    File(File, Stat),
    Link(std::ffi::OsString, Stat),
}

impl Source {
    pub(super) fn open(from: &Folder, name: &OsStr, stat: &Stat) -> io::Result<Self> {
        match FileType::from_raw_mode(stat.st_mode).is_symlink() {
            true => Ok(Self::Link(from.link_target(name)?, *stat)),
            false => from.file(name).map(|(file, stat)| Self::File(file, stat)),
        }
    }

    /// How it looked when it was opened.
    pub(super) fn stat(&self) -> &Stat {
        let (Self::File(_, stat) | Self::Link(_, stat)) = self;
        stat
    }

    /// Keeps the times, or every build inside would start cold.
    pub(super) fn copy(self, into: &Folder, name: &OsStr) -> io::Result<()> {
        match self {
            Self::Link(target, stat) => {
                fs::symlinkat(target, into, name)?;
                fs::utimensat(into, name, &times_of(&stat), AtFlags::SYMLINK_NOFOLLOW)?;
                Ok(())
            }
            Self::File(mut source, stat) => {
                let mut copy = into.create_file(name)?;
                // This reflinks where it can. It refuses some pairs of file systems.
                let size = stat.st_size as usize;
                if size > 0 && fs::copy_file_range(&source, None, &copy, None, size) != Ok(size) {
                    io::copy(&mut source, &mut copy)?;
                }
                fs::fchmod(&copy, Mode::from_raw_mode(stat.st_mode & 0o777))?;
                fs::futimens(&copy, &times_of(&stat))?;
                Ok(())
            }
        }
    }
}
