//! Replaces a file of the host's system with a copy that the jail's user owns.
//!
//! The kernel lets nobody write, link or move a file whose owner has no id in the jail, and overlayfs
//! cannot copy it up. It can be replaced, though, because its folder is the user's.

use std::{
    ffi::{CStr, CString},
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
};

use rustix::{
    fs::{self, AtFlags, Dir, Mode, OFlags},
    io::{Errno, Result},
};

use super::target::Target;
use crate::init::{
    mounts::OPEN_PATH,
    rename::{rename, timestamps},
};

const MAX_DEPTH: usize = 64;

/// What a copy is to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// All of the original that the jail may read. Of a file that only root may read, that is nothing.
    Kept,
    /// Nothing, since the caller is about to empty it.
    Dropped,
}

/// Says whether a file or link must be adopted before it can be changed, and can be.
pub(super) fn is_adoptable(file: &Target) -> bool {
    (file.kind().is_file() || file.kind().is_symlink())
        && file.is_foreign()
        && is_in_writable_overlay(file)
}

fn is_in_writable_overlay(file: &Target) -> bool {
    file.is_on(libc::OVERLAYFS_SUPER_MAGIC as _) && file.is_on_writable_mount()
}

/// Adopts a file if it needs that. Returns the file that has its name afterwards.
pub(super) fn adopt(file: Target, content: Content) -> Result<Target> {
    if !is_adoptable(&file) {
        return Ok(file);
    }
    let path = file.real_path()?;
    let folder = fs::open(path.parent().ok_or(Errno::INVAL)?, OPEN_PATH, Mode::empty())?;
    let name = path.file_name().ok_or(Errno::INVAL)?;
    let name = CString::new(name.as_bytes()).map_err(|_| Errno::INVAL)?;
    // A descriptor may still name a file that has been replaced or removed.
    if Target::in_folder(&folder, &*name)?.stat.st_ino != file.stat.st_ino {
        return Err(Errno::NOENT);
    }
    replace_with_copy(folder.as_fd(), &name, &file, content)?;
    Target::in_folder(&folder, &*name)
}

/// Adopts a file, or all that a folder holds, so that it can be moved.
pub(super) fn adopt_tree(top: Target) -> Result<()> {
    if !top.kind().is_dir() {
        return adopt(top, Content::Kept).map(drop);
    }
    // A folder that has a part in a lower layer shows one link, unless it is in just one layer. Each
    // of the host's is in two, since the layer that makes it the user's has it too.
    if top.stat.st_nlink == 1 && is_in_writable_overlay(&top) {
        adopt_contents(&top, 0)?;
    }
    Ok(())
}

fn adopt_contents(folder: &Target, depth: usize) -> Result<()> {
    let Ok(opened) = fs::open(folder.handle_path(), OFlags::CLOEXEC, Mode::empty()) else {
        return Ok(());
    };
    for entry in Dir::new(opened)?.collect::<Result<Vec<_>>>()? {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let file = Target::in_folder(&folder.handle, name)?;
        if file.kind().is_dir() && depth < MAX_DEPTH && is_in_writable_overlay(&file) {
            adopt_contents(&file, depth + 1)?;
        } else if is_adoptable(&file) {
            replace_with_copy(folder.handle.as_fd(), name, &file, Content::Kept)?;
        }
    }
    Ok(())
}

fn replace_with_copy(
    folder: BorrowedFd<'_>,
    name: &CStr,
    original: &Target,
    content: Content,
) -> Result<()> {
    // The name is random, so that it is never that of a user's file.
    let suffix = common::random::hex::<8>().map_err(|_| Errno::IO)?;
    let spare = CString::new(format!(".cofferdam-copy-{suffix}")).map_err(|_| Errno::INVAL)?;
    let result = write_copy(folder, &spare, original, content)
        .and_then(|()| rename(folder, &spare, folder, name, 0));
    if result.is_err() {
        let _ = fs::unlinkat(folder, &*spare, AtFlags::empty());
    }
    result
}

fn write_copy(
    folder: BorrowedFd<'_>,
    name: &CStr,
    original: &Target,
    content: Content,
) -> Result<()> {
    if original.kind().is_symlink() {
        fs::symlinkat(fs::readlinkat(&original.handle, c"", Vec::new())?, folder, name)?;
    } else {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut copy = File::from(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
        if content == Content::Kept {
            copy_content(original, &mut copy)
                .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
        }
        fs::fchmod(&copy, Mode::from_raw_mode(original.stat.st_mode & 0o777) | Mode::RUSR)?;
    }
    fs::utimensat(folder, name, &timestamps(&original.stat), AtFlags::SYMLINK_NOFOLLOW)
}

fn copy_content(original: &Target, copy: &mut File) -> io::Result<()> {
    match File::open(original.handle_path()) {
        Ok(mut source) => io::copy(&mut source, copy).map(drop),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        Err(error) => Err(error),
    }
}
