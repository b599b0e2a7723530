//! Reads a stack of system layers as a sandbox would see it, without mounting it.

use std::{
    ffi::OsString,
    fs::{File, Metadata},
    io::{self, Read},
    path::{Path, PathBuf},
};

use common::{Context, Error, Result};
use policy::Size;
use rustix::fs::{self, Mode, OFlags};
use workspace::{
    View,
    overlay::{Folder, file_type, split_name},
};

use super::{tree::open_beneath, walk::Walk};

/// An open stack of system layers. Links are followed inside it, and never lead to the host's files.
pub struct RootView {
    pub(super) stack: View,
}

impl RootView {
    /// Opens the layers in these folders. The bottom one comes first.
    pub fn open(layers: &[PathBuf]) -> Result<Self> {
        Ok(Self { stack: View::open(layers)? })
    }

    /// Returns where a path leads, as an absolute path with no link in it. It need not exist.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let real_path = self.real_path(path).cannot_with(|| action(path))?;
        Ok(Path::new("/").join(real_path))
    }

    /// Describes what a path leads to. Returns `None` if there is nothing, and for `/` itself.
    pub fn metadata(&self, path: &Path) -> Result<Option<Metadata>> {
        let file = self.open_path(path).cannot_with(|| action(path))?;
        file.map(|file| file.metadata()).transpose().cannot_with(|| action(path))
    }

    /// Reads the file that a path leads to. Returns `None` if there is nothing, or a folder.
    pub fn read(&self, path: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>> {
        let Some(file) = self.open_path(path).cannot_with(|| action(path))? else {
            return Ok(None);
        };
        let metadata = file.metadata().cannot_with(|| action(path))?;
        if !metadata.is_file() {
            return Ok(None);
        }
        if metadata.len() > max_bytes {
            let limit = Size(max_bytes);
            return Err(Error::new(format!("cannot {}: it is larger than {limit}", action(path)))
                .hint("use an image in which that file is smaller"));
        }
        let mut bytes = Vec::new();
        file.take(max_bytes).read_to_end(&mut bytes).cannot_with(|| action(path))?;
        Ok(Some(bytes))
    }

    /// Lists the folder that a path leads to, in byte order. The list is empty if there is none.
    pub fn names(&self, folder: &Path) -> Result<Vec<OsString>> {
        let real_path = self.real_path(folder).cannot_with(|| action(folder))?;
        self.stack.names(&real_path).cannot_with(|| action(folder))
    }

    /// Works like [`resolve`](Self::resolve), but the result is relative to the top.
    pub(super) fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let mut walk = Walk::new(path);
        while let Some(name) = walk.next_name()? {
            match self.link_target(&walk.real_path().join(&name))? {
                Some(target) => walk.follow(target.as_ref()),
                None => walk.enter(&name)?,
            }
        }
        Ok(walk.real_path().to_owned())
    }

    /// Finds the folder, in one of the layers, that holds what is shown at a path with no link in it.
    pub(super) fn holder(&self, real_path: &Path) -> io::Result<Option<Folder>> {
        let Some(parent) = real_path.parent() else { return Ok(None) };
        let Some(layer) = self.stack.layer_with(real_path)? else { return Ok(None) };
        open_beneath(&Folder::open(&layer)?, parent).map(Some)
    }

    fn link_target(&self, real_path: &Path) -> io::Result<Option<OsString>> {
        if !self.stack.stat(real_path)?.is_some_and(|stat| file_type(&stat).is_symlink()) {
            return Ok(None);
        }
        let (_, name) = split_name(real_path)?;
        self.holder(real_path)?.map(|folder| folder.link_target(name)).transpose()
    }

    fn open_path(&self, path: &Path) -> io::Result<Option<File>> {
        let real_path = self.real_path(path)?;
        let Some(folder) = self.holder(&real_path)? else { return Ok(None) };
        let (_, name) = split_name(&real_path)?;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Some(fs::openat(&folder, name, flags, Mode::empty())?.into()))
    }
}

fn action(path: &Path) -> String {
    format!("read {} in the sandbox's system", path.display())
}
