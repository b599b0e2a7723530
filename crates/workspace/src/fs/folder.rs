//! A handle to one folder. Everything is named relative to it, and no link is followed.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, Mode, OFlags, RawDir, Stat},
    io::Errno,
};

use super::{
    entry::{Entry, file_type},
    paths::names_in,
};

const NO_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const LISTING_BUFFER_BYTES: usize = 32 << 10;

/// An open folder.
pub struct Folder {
    fd: OwnedFd,
    /// The mode to put back when the handle is dropped, if permissions were added to get in.
    mode_to_restore: Option<u32>,
}

impl Folder {
    /// Opens a folder by its path. Links in the path are followed, so no sandbox may control it.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    /// Opens a folder within this one.
    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        Ok(fs::openat(self, name, OFlags::DIRECTORY | NO_FOLLOW, Mode::empty())?.into())
    }

    /// Opens a folder within this one, even after a `chmod 0`. The folder has the permission bits
    /// `needed` for as long as the handle lives.
    pub fn unlocked_child(&self, name: &OsStr, needed: u32) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | NO_FOLLOW;
        let handle = fs::openat(self, name, flags, Mode::empty())?;
        let mode = fs::fstat(&handle)?.st_mode & 0o7777;
        let mut mode_to_restore = None;
        if mode & needed != needed && change_mode(&handle, mode | needed).is_ok() {
            mode_to_restore = Some(mode);
        }
        let fd = fs::openat(&handle, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { fd, mode_to_restore })
    }

    /// Opens the folder at a relative path, and makes each folder on the way that is missing.
    pub(crate) fn make_path(&self, path: &Path) -> io::Result<Self> {
        let mut folder = self.child(".".as_ref())?;
        for name in names_in(path) {
            folder = folder.open_or_make_child(name, 0o755)?;
        }
        Ok(folder)
    }

    /// Opens a folder within this one. If it is missing, it is made with `mode`.
    pub(crate) fn open_or_make_child(&self, name: &OsStr, mode: u32) -> io::Result<Self> {
        match self.make_child(name, mode) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => self.child(name),
        }
    }

    /// Makes a folder within this one. Fails if the name is taken.
    pub fn make_child(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(fs::mkdirat(self, name, Mode::from_raw_mode(mode))?)
    }

    /// Describes what has this name. Returns `None` if nothing has.
    pub fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    /// Describes the file, link or folder that has this name. Returns `None` for anything else.
    pub(crate) fn entry(&self, name: &OsStr) -> io::Result<Option<Entry>> {
        Ok(self.stat(name)?.as_ref().and_then(Entry::from_stat))
    }

    /// Lists the names in this folder, in byte order.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        fs::seek(self, fs::SeekFrom::Start(0))?;
        let mut buffer = Vec::with_capacity(LISTING_BUFFER_BYTES);
        let mut entries = RawDir::new(self, buffer.spare_capacity_mut());
        let mut names = Vec::new();
        while let Some(entry) = entries.next() {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).to_owned()),
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    /// Opens a regular file for reading, and describes the file that was opened.
    pub fn file(&self, name: &OsStr) -> io::Result<(File, Stat)> {
        // The file may have been swapped for a pipe, which would block an ordinary open.
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY | NO_FOLLOW;
        let file = fs::openat(self, name, flags, Mode::empty())?;
        let stat = fs::fstat(&file)?;
        if !file_type(&stat).is_file() {
            return Err(io::Error::other("it is no longer a regular file"));
        }
        Ok((file.into(), stat))
    }

    /// Opens a regular file for reading, even if its owner has taken away its own right to read.
    pub fn unlocked_file(&self, name: &OsStr) -> io::Result<File> {
        let denied = match self.file(name) {
            Ok((file, _)) => return Ok(file),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
            Err(error) => return Err(error),
        };
        let handle = fs::openat(self, name, OFlags::PATH | NO_FOLLOW, Mode::empty())?;
        let stat = fs::fstat(&handle)?;
        if !file_type(&stat).is_file() || change_mode(&handle, stat.st_mode | 0o400).is_err() {
            return Err(denied);
        }
        let opened = self.file(name);
        change_mode(&handle, stat.st_mode)?;
        let (file, _) = opened?;
        Ok(file)
    }

    /// Creates a file that only its owner can use. Fails if the name is taken.
    pub fn create_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_FOLLOW;
        Ok(fs::openat(self, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Reads where a symbolic link points.
    pub fn link_target(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(fs::readlinkat(self, name, Vec::new())?.into_bytes()))
    }

    /// Sets this folder's mode for good. No earlier mode is put back when the handle is dropped.
    pub(crate) fn set_mode(&mut self, mode: u32) -> io::Result<()> {
        self.mode_to_restore = None;
        Ok(fs::fchmod(&self.fd, Mode::from_raw_mode(mode))?)
    }
}

/// Changes the mode of exactly the file that `handle` refers to. `chmod` by name would follow a link.
fn change_mode(handle: &OwnedFd, mode: u32) -> rustix::io::Result<()> {
    fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), Mode::from_raw_mode(mode))
}

impl From<OwnedFd> for Folder {
    fn from(fd: OwnedFd) -> Self {
        Self { fd, mode_to_restore: None }
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(mode) = self.mode_to_restore {
            let _ = self.set_mode(mode);
        }
    }
}
