//! Reads a stack of layers as one tree, as overlayfs would show it, without mounting it.

use std::{
    cell::RefCell,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use common::{Context, Result};
use rustix::fs::Stat;

use super::merged::MergedFolder;
use crate::fs::{
    content::Content,
    entry::Entry,
    folder::Folder,
    paths::{names_in, split_name},
};

/// An open stack of layers. In a project's, paths begin with [`TREE`](crate::TREE) or
/// [`GIT`](crate::GIT). No link is followed.
#[derive(Default)]
pub struct View {
    root: MergedFolder,
    /// The folders down to the one that was used last, each with its name. Callers go through paths
    /// in order, so the next path usually needs the same ones.
    open_folders: RefCell<Vec<(OsString, MergedFolder)>>,
}

impl View {
    /// Opens the layers at these paths. The bottom one comes first.
    pub fn open(layers: &[PathBuf]) -> Result<Self> {
        let mut root = MergedFolder::default();
        for path in layers.iter().rev() {
            let layer = Folder::open(path)
                .cannot_at("open the layer", path)
                .map_err(|error| error.hint("the sandbox's files are damaged; discard it"))?;
            root.push_layer_below(path, layer);
        }
        Ok(Self { root, open_folders: RefCell::default() })
    }

    /// Closes the folders that were kept open. One of them may have been opened while another
    /// handle had it unlocked, and be locked again by now.
    pub(crate) fn close_folders(&self) {
        self.open_folders.borrow_mut().clear();
    }

    /// Opens the folder at a path. The result is empty if there is no folder there.
    pub(crate) fn folder(&self, path: &Path) -> io::Result<MergedFolder> {
        let mut open = self.open_folders.borrow_mut();
        let pairs = open.iter().zip(names_in(path));
        let reusable = pairs.take_while(|((open_name, _), name)| open_name == name).count();
        open.truncate(reusable);
        for name in names_in(path).skip(reusable) {
            let child = self.deepest(&open).child(name)?;
            open.push((name.to_owned(), child));
        }
        Ok(self.deepest(&open).clone())
    }

    /// Describes what is at a path. Returns `None` if nothing is.
    pub fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        let (parent, name) = split_name(path)?;
        self.folder(parent)?.stat(name)
    }

    /// Returns the path of the layer whose file the stack shows at a path, if it shows one.
    pub fn layer_with(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let (parent, name) = split_name(path)?;
        Ok(self.folder(parent)?.locate(name)?.map(|found| found.layer.to_owned()))
    }

    /// Lists what the stack shows in the folder at a path, in byte order.
    pub fn names(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let folder = self.folder(path)?;
        let mut shown = Vec::new();
        for name in folder.names()? {
            if folder.stat(&name)?.is_some() {
                shown.push(name);
            }
        }
        Ok(shown)
    }

    /// Describes the file, link or folder at a path. Returns `None` for anything else.
    pub(crate) fn entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        Ok(self.stat(path)?.as_ref().and_then(Entry::from_stat))
    }

    /// Opens the file, link or folder at a path.
    pub(crate) fn content(&self, path: &Path) -> io::Result<Content> {
        let (parent, name) = split_name(path)?;
        self.folder(parent)?.content(name)
    }

    fn deepest<'a>(&'a self, open: &'a [(OsString, MergedFolder)]) -> &'a MergedFolder {
        open.last().map_or(&self.root, |(_, folder)| folder)
    }
}
