//! Finds the file that a trapped call names.
//!
//! The caller can change its path at any moment, so this decides nothing: init has no right over files
//! that the caller lacks.

use std::{
    ffi::{CStr, OsStr},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{self, CWD, FileType, FsWord, Mode, OFlags, ResolveFlags, Stat, StatVfsMountFlags},
    io::{Errno, Result},
    process::{getegid, geteuid},
};

use super::calls::FileArgument;
use crate::{
    init::{mounts::OPEN_PATH, trapped_call::TrappedCall},
    sys,
};

/// A file that init has a handle to.
pub(super) struct Target {
    /// It only names the file.
    pub handle: OwnedFd,
    pub stat: Stat,
}

impl Target {
    /// Opens the file of a call.
    pub(super) fn of(call: &TrappedCall<'_>, argument: FileArgument) -> Result<Self> {
        let given_flags = argument.flags.map_or(0, |position| call.arguments[position] as i32);
        let flags = argument.implied_flags | given_flags;
        let folder =
            argument.folder.map_or(libc::AT_FDCWD, |position| call.arguments[position] as i32);
        let address = argument.path.map_or(0, |position| call.arguments[position]);
        let mut buffer = [0; libc::PATH_MAX as usize];
        let path = read_path(call.pid, address, &mut buffer)?;

        if path.as_os_str().is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return Self::new(open_descriptor(call.pid, folder)?);
        }
        let follows_link = flags & libc::AT_SYMLINK_NOFOLLOW == 0;
        if follows_link && let Some(descriptor) = own_descriptor(path) {
            return Self::new(open_descriptor(call.pid, descriptor)?);
        }
        let open_flags = if follows_link { OPEN_PATH } else { OPEN_PATH | OFlags::NOFOLLOW };
        let start =
            if path.is_absolute() { None } else { Some(open_descriptor(call.pid, folder)?) };
        let start = start.as_ref().map_or(CWD, AsFd::as_fd);
        // The links in `/proc/self` would lead to init's own descriptors.
        Self::new(fs::openat2(start, path, open_flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?)
    }

    /// Opens what has this name in a folder. A link is not followed.
    pub(super) fn in_folder(folder: impl AsFd, name: impl rustix::path::Arg) -> Result<Self> {
        Self::new(fs::openat(folder, name, OPEN_PATH | OFlags::NOFOLLOW, Mode::empty())?)
    }

    fn new(handle: OwnedFd) -> Result<Self> {
        Ok(Self { stat: fs::fstat(&handle)?, handle })
    }

    /// Returns a path to exactly this file, for the calls that take no such handle.
    pub(super) fn handle_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
    }

    /// Returns where the file is in the jail.
    pub(super) fn real_path(&self) -> Result<PathBuf> {
        let path = fs::readlink(self.handle_path(), Vec::new())?;
        Ok(OsStr::from_bytes(path.as_bytes()).into())
    }

    pub(super) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    /// Says whether it has an owner or a group that the jail has no id for, as the host's system has.
    pub(super) fn is_foreign(&self) -> bool {
        self.stat.st_uid != geteuid().as_raw() || self.stat.st_gid != getegid().as_raw()
    }

    /// Says whether its file system has this `*_MAGIC` number.
    pub(super) fn is_on(&self, file_system: FsWord) -> bool {
        fs::fstatfs(&self.handle).is_ok_and(|stat| stat.f_type == file_system)
    }

    pub(super) fn is_on_writable_mount(&self) -> bool {
        fs::fstatvfs(&self.handle)
            .is_ok_and(|stat| !stat.f_flag.contains(StatVfsMountFlags::RDONLY))
    }

    /// Runs `action` while the file's owner may read and write it. Root needs no such permission.
    pub(super) fn while_unlocked<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let mode = Mode::from_raw_mode(self.stat.st_mode);
        let unlocked = mode | Mode::RUSR | Mode::WUSR;
        if unlocked == mode {
            return action();
        }
        fs::chmod(self.handle_path(), unlocked)?;
        let result = action();
        fs::chmod(self.handle_path(), mode)?;
        result
    }
}

/// Reads a path from another process's memory. The address 0 stands for an empty one.
fn read_path(pid: u32, address: u64, buffer: &mut [u8]) -> Result<&Path> {
    if address == 0 {
        return Ok(Path::new(""));
    }
    let length = sys::read_memory(pid, address, buffer).map_err(|_| Errno::FAULT)?;
    let text = CStr::from_bytes_until_nul(&buffer[..length]).map_err(|_| Errno::NAMETOOLONG)?;
    Ok(Path::new(OsStr::from_bytes(text.to_bytes())))
}

/// Returns N for the path `/proc/self/fd/N`, by which C libraries change a file that they have opened.
fn own_descriptor(path: &Path) -> Option<i32> {
    path.to_str()?.strip_prefix("/proc/self/fd/")?.parse().ok()
}

/// Opens what a descriptor of another process names, or with `AT_FDCWD` its working folder.
fn open_descriptor(pid: u32, descriptor: i32) -> Result<OwnedFd> {
    let path = match descriptor {
        libc::AT_FDCWD => format!("/proc/{pid}/cwd"),
        _ => format!("/proc/{pid}/fd/{descriptor}"),
    };
    fs::open(path, OPEN_PATH, Mode::empty())
}
