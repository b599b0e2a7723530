//! Lets a command rename a folder that lies in a lower layer of an overlay.
//!
//! Overlayfs answers EXDEV for such a folder, and without privilege it offers no `redirect_dir`. So
//! init first rebuilds the folder in the upper layer, and then lets the call go on. This is a
//! convenience, and decides nothing: init has no right that the caller lacks.

use std::{
    ffi::{CStr, CString, OsStr},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat, StatxFlags, Timespec, Timestamps},
    io::{Errno, Result},
};

use super::calls::{BYPASS_TRAP, Rule};
use crate::sys;

const MAX_DEPTH: usize = 256;
const OPEN_FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// A path as another process has passed it to a system call.
#[derive(Clone, Copy)]
struct PathArgument {
    pid: u32,
    /// The descriptor at which a relative path starts, or `AT_FDCWD`.
    folder: u64,
    /// Where the path's text lies in the process's memory.
    address: u64,
}

/// Prepares for a rename that the process `pid` is waiting to make. On success the call goes on as
/// it was made. An error is returned to that process in place of the call's result.
///
/// Returns whether a folder had to be rebuilt.
pub(super) fn prepare(pid: u32, form: Rule, arguments: [u64; 6]) -> Result<bool> {
    let path = |folder, address| PathArgument { pid, folder, address };
    let working_folder = libc::AT_FDCWD as u64;
    let (old, new) = match form {
        Rule::Rename => (path(working_folder, arguments[0]), path(working_folder, arguments[1])),
        _ => (path(arguments[0], arguments[1]), path(arguments[2], arguments[3])),
    };
    let flags = if form == Rule::RenameWithFlags { arguments[4] as u32 } else { 0 };
    let mut is_rebuilt = prepare_move(old, new)?;
    if flags & libc::RENAME_EXCHANGE != 0 {
        is_rebuilt |= prepare_move(new, old)?;
    }
    Ok(is_rebuilt)
}

fn prepare_move(source: PathArgument, destination: PathArgument) -> Result<bool> {
    match find_lower_folder(source, destination) {
        Some((parent, name)) => copy_up(parent.as_fd(), &name, 0),
        // If something went wrong while looking, the kernel will tell the caller itself.
        None => Ok(false),
    }
}

/// Returns the parent and the name of `source`, if it is a folder that has a lower part and that is
/// to stay on its mount.
fn find_lower_folder(
    source: PathArgument,
    destination: PathArgument,
) -> Option<(OwnedFd, CString)> {
    let path = source.read()?;
    let stat = fs::lstat(&path).ok()?;
    if !FileType::from_raw_mode(stat.st_mode).is_dir() {
        return None;
    }
    let parent = fs::open(path.parent()?, OPEN_FOLDER | OFlags::PATH, Mode::empty()).ok()?;
    if fs::fstatfs(&parent).ok()?.f_type != libc::OVERLAYFS_SUPER_MAGIC {
        return None;
    }
    if mount_id(&path)? != mount_id(destination.read()?.parent()?)? {
        return None;
    }
    // Any change copies the folder itself up. If it has a lower part, it then shows one link.
    let name = CString::new(path.file_name()?.as_bytes()).ok()?;
    fs::utimensat(&parent, &name, &timestamps(&stat), AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let has_lower_part = fs::lstat(&path).ok()?.st_nlink == 1;
    if has_lower_part { Some((parent, name)) } else { None }
}

impl PathArgument {
    /// Reads the path, and returns one by which init reaches the same file.
    fn read(self) -> Option<PathBuf> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        let length = sys::read_memory(self.pid, self.address, &mut buffer).ok()?;
        let text = CStr::from_bytes_until_nul(&buffer[..length]).ok()?;
        if text.is_empty() {
            return None;
        }
        let start = match self.folder as i32 {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.pid),
            descriptor => format!("/proc/{}/fd/{descriptor}", self.pid),
        };
        let path = Path::new(&start).join(OsStr::from_bytes(text.to_bytes()));
        // Collecting drops a trailing slash, with which `lstat` would follow a link.
        Some(path.components().collect())
    }
}

fn mount_id(path: &Path) -> Option<u64> {
    let stat = fs::statx(fs::CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok()?;
    Some(stat.stx_mnt_id)
}

/// Replaces a folder with one in the upper layer that has the same contents, mode and times.
/// Returns false if it lay wholly in that layer already.
fn copy_up(parent: BorrowedFd<'_>, name: &CStr, depth: usize) -> Result<bool> {
    // The name is random, so that it is never that of a user's file.
    let suffix = common::random::hex::<8>().map_err(|_| Errno::IO)?;
    let spare = CString::new(format!(".cofferdam-rename-{suffix}")).map_err(|_| Errno::INVAL)?;
    match rename(parent, name, parent, &spare, libc::RENAME_NOREPLACE) {
        // Btrfs shows one link on every folder, so this one may have needed nothing.
        Ok(()) => return rename(parent, &spare, parent, name, 0).map(|()| false),
        Err(Errno::XDEV) if depth < MAX_DEPTH => {}
        Err(errno) => return Err(errno),
    }
    let before = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let mode = Mode::from_raw_mode(before.st_mode);
    fs::mkdirat(parent, &spare, Mode::RWXU)?;
    let result = replace_with_spare(parent, name, mode, &spare, depth);
    if result.is_err() {
        let _ = fs::unlinkat(parent, &spare, AtFlags::REMOVEDIR);
    }
    fs::chmodat(parent, name, mode, AtFlags::empty())?;
    fs::utimensat(parent, name, &timestamps(&before), AtFlags::SYMLINK_NOFOLLOW)?;
    result.map(|()| true)
}

/// Moves the contents of the folder `name` into `spare`, which then takes its name. On failure the
/// contents are moved back.
fn replace_with_spare(
    parent: BorrowedFd<'_>,
    name: &CStr,
    mode: Mode,
    spare: &CStr,
    depth: usize,
) -> Result<()> {
    fs::chmodat(parent, name, mode | Mode::RWXU, AtFlags::empty())?;
    let old = fs::openat(parent, name, OPEN_FOLDER | OFlags::NOFOLLOW, Mode::empty())?;
    let new = fs::openat(parent, spare, OPEN_FOLDER | OFlags::NOFOLLOW, Mode::empty())?;
    let mut result = move_contents(old.as_fd(), new.as_fd(), depth);
    if result.is_ok() {
        // A folder that has been emptied can be replaced, whatever lies in the layers below it.
        result = rename(parent, spare, parent, name, 0);
    }
    if result.is_err() {
        let _ = move_contents(new.as_fd(), old.as_fd(), depth);
    }
    result
}

fn move_contents(from: BorrowedFd<'_>, to: BorrowedFd<'_>, depth: usize) -> Result<()> {
    let entries = Dir::read_from(from)?.collect::<Result<Vec<_>>>()?;
    for entry in entries {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let mode = Mode::from_raw_mode(fs::statat(from, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode);
        // Moving a folder rewrites its `..`, which takes write permission on it.
        let is_read_only_folder = entry.file_type().is_dir() && !mode.contains(Mode::WUSR);
        if is_read_only_folder {
            fs::chmodat(from, name, mode | Mode::WUSR, AtFlags::empty())?;
        }
        let result = move_entry(from, to, name, depth);
        if is_read_only_folder {
            let parent = if result.is_ok() { to } else { from };
            fs::chmodat(parent, name, mode, AtFlags::empty())?;
        }
        result?;
    }
    Ok(())
}

fn move_entry(from: BorrowedFd<'_>, to: BorrowedFd<'_>, name: &CStr, depth: usize) -> Result<()> {
    match rename(from, name, to, name, 0) {
        // It is a folder with a lower part of its own.
        Err(Errno::XDEV) => {
            copy_up(from, name, depth + 1)?;
            rename(from, name, to, name, 0)
        }
        result => result,
    }
}

/// Calls `renameat2` past the trap. Init would otherwise wait for its own answer.
pub(super) fn rename(
    from: BorrowedFd<'_>,
    old_name: &CStr,
    to: BorrowedFd<'_>,
    new_name: &CStr,
    flags: u32,
) -> Result<()> {
    // SAFETY: the kernel reads two C strings that outlive the call, and ignores the last argument.
    let result = unsafe {
        libc::syscall(
            libc::SYS_renameat2,
            from.as_raw_fd(),
            old_name.as_ptr(),
            to.as_raw_fd(),
            new_name.as_ptr(),
            flags,
            BYPASS_TRAP,
        )
    };
    match sys::check(result) {
        Ok(_) => Ok(()),
        Err(error) => Err(Errno::from_io_error(&error).unwrap_or(Errno::IO)),
    }
}

pub(super) fn timestamps(stat: &Stat) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ },
    }
}
