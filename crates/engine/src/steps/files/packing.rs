//! Hashes the items of a listing, and writes them to the archive from which a layer is made.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use common::{Context, Result};
use dockerfile::Selection;
use image::RootView;
use rustix::fs::FileType;
use tar::{EntryType, Header};
use workspace::overlay::file_type;

use super::{
    accounts::Owner,
    listing::{Item, Listing},
};
use crate::host::source_tree::SourceTree;

const FOLDER_MODE: u32 = 0o755;

/// Writes the archive of one step. Its paths are those of the system that it is for.
pub(in crate::steps) struct Packer<'a> {
    archive: tar::Builder<BufWriter<File>>,
    below: &'a RootView,
    selection: &'a Selection,
    /// The owner that the selection names.
    owner: Option<Owner>,
}

impl Listing {
    /// Hashes the items' names, kinds, modes and contents, but not their times.
    pub(in crate::steps) fn digest(&self, tree: &SourceTree) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        for item in &self.items {
            hash_item(&mut hasher, tree, item).cannot_at("read", &item.source)?;
        }
        Ok(hasher.finalize())
    }
}

fn hash_item(hasher: &mut blake3::Hasher, tree: &SourceTree, item: &Item) -> io::Result<()> {
    let mut content = blake3::Hasher::new();
    match file_type(&item.stat) {
        FileType::RegularFile => content.update_reader(tree.open(&item.source)?)?,
        FileType::Symlink => content.update(tree.link_target(&item.source)?.as_bytes()),
        _ => &mut content,
    };
    hasher.update(item.name.as_os_str().as_bytes()).update(&[0, item.is_named.into()]);
    hasher.update(&item.stat.st_mode.to_le_bytes()).update(content.finalize().as_bytes());
    Ok(())
}

impl<'a> Packer<'a> {
    /// Begins an archive in an empty file, for a layer that is to go on the system `below`.
    pub(in crate::steps) fn new(
        file: File,
        below: &'a RootView,
        selection: &'a Selection,
    ) -> Result<Self> {
        let owner = Some(&selection.owner).filter(|owner| !owner.is_empty());
        let owner = owner.map(|owner| Owner::find(owner, below)).transpose()?;
        Ok(Self { archive: tar::Builder::new(BufWriter::new(file)), below, selection, owner })
    }

    /// Returns the path that a single file gets: the target, unless that is a folder.
    pub(in crate::steps) fn path_of_only(&self, name: &Path) -> Result<PathBuf> {
        let target = &self.selection.target;
        if self.selection.is_target_folder || self.is_folder_below(target)? {
            return Ok(target.join(name));
        }
        Ok(target.clone())
    }

    /// Adds an item at an absolute path. Unless the selection names an owner, it gets `owner`.
    pub(in crate::steps) fn add_item(
        &mut self,
        tree: &SourceTree,
        item: &Item,
        path: &Path,
        owner: Owner,
    ) -> Result<()> {
        // A folder that is there already keeps its mode, and may be a link to another.
        if file_type(&item.stat).is_dir() && self.is_folder_below(path)? {
            return Ok(());
        }
        let mut header = self.header(item.stat.st_mode, owner);
        header.set_mtime(item.stat.st_mtime.max(0) as u64);
        self.append(&mut header, tree, item, relative(path)).cannot_at("copy", &item.source)
    }

    /// Adds a file that has this content.
    pub(in crate::steps) fn add_file(
        &mut self,
        path: &Path,
        content: &[u8],
        mode: u32,
    ) -> Result<()> {
        let mut header = self.header(mode, Owner::default());
        header.set_size(content.len() as u64);
        self.archive.append_data(&mut header, relative(path), content).cannot_at("write", path)
    }

    /// Adds an empty folder, unless one is there already.
    pub(in crate::steps) fn add_folder(&mut self, path: &Path) -> Result<()> {
        if self.is_folder_below(path)? {
            return Ok(());
        }
        let mut header = self.header(FOLDER_MODE, Owner::default());
        header.set_mode(FOLDER_MODE);
        header.set_entry_type(EntryType::Directory);
        self.archive.append_data(&mut header, relative(path), io::empty()).cannot_at("create", path)
    }

    /// Ends the archive, and returns it ready to be read.
    pub(in crate::steps) fn finish(self) -> io::Result<File> {
        let mut file = self.archive.into_inner()?.into_inner()?;
        file.rewind()?;
        Ok(file)
    }

    fn append(
        &mut self,
        header: &mut Header,
        tree: &SourceTree,
        item: &Item,
        path: &Path,
    ) -> io::Result<()> {
        match file_type(&item.stat) {
            FileType::Directory => {
                header.set_entry_type(EntryType::Directory);
                self.archive.append_data(header, path, io::empty())
            }
            FileType::Symlink => {
                header.set_entry_type(EntryType::Symlink);
                self.archive.append_link(header, path, tree.link_target(&item.source)?)
            }
            _ => {
                header.set_size(item.stat.st_size as u64);
                let mut content = tree.open(&item.source)?.take(item.stat.st_size as u64);
                self.archive.append_data(header, path, &mut content)?;
                if content.limit() > 0 {
                    return Err(io::Error::other("it changed while it was being read"));
                }
                Ok(())
            }
        }
    }

    fn header(&self, mode: u32, owner: Owner) -> Header {
        let Owner { uid, gid } = self.owner.unwrap_or(owner);
        let mut header = Header::new_gnu();
        header.set_mode(self.selection.mode.unwrap_or(mode) & 0o7777);
        header.set_uid(uid.into());
        header.set_gid(gid.into());
        header.set_size(0);
        header.set_mtime(common::time::now_millis() / 1000);
        header
    }

    fn is_folder_below(&self, path: &Path) -> Result<bool> {
        Ok(path.parent().is_none()
            || self.below.metadata(path)?.is_some_and(|found| found.is_dir()))
    }
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
