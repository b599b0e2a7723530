//! Writes files into a layer, through folder descriptors.
//!
//! The kernel is never asked to follow a link. Where a path passes through one, it is followed
//! here, with the layer's top as `/`, so nothing can be written outside the layer.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    path::{Path, PathBuf},
};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use workspace::overlay::{
    Folder, file_type, is_whiteout, make_opaque, make_whiteout, remove_entry, split_name,
};

use super::{owners::Owner, walk::Walk};
use crate::{
    errors::malformed_io,
    limits::{Budget, MAX_DEPTH, too_deep},
};

/// Roughly what it costs to remember a path, beside its own bytes.
const BYTES_PER_PATH: usize = 64;

/// What an archive says about an entry, apart from its content.
#[derive(Clone, Copy)]
pub(super) struct Attributes {
    pub mode: u32,
    /// Seconds since 1970.
    pub modified: i64,
    pub owner: Option<Owner>,
}

impl Attributes {
    pub(super) fn times(self) -> Timestamps {
        let time = Timespec { tv_sec: self.modified, tv_nsec: 0 };
        Timestamps { last_access: time, last_modification: time }
    }
}

/// Returns a file's mode in a layer: with no set-id bits, and readable by its owner.
pub(super) fn file_mode(stated: u32) -> Mode {
    Mode::from_raw_mode(stated & 0o777 | 0o400)
}

/// A hard link whose target was not in its own layer.
pub(super) struct WaitingLink {
    pub path: PathBuf,
    pub target: PathBuf,
}

/// A layer that is being written. Paths are relative to its top.
pub(crate) struct Tree<'a> {
    pub(super) budget: &'a Budget,
    /// Where the layer lies on the host.
    pub(super) location: PathBuf,
    pub(super) top: Folder,
    /// Each folder, by its path with no link in it. One that is only implied by the paths beneath
    /// it has no attributes.
    pub(super) folders: BTreeMap<PathBuf, Option<Attributes>>,
    pub(super) waiting_links: Vec<WaitingLink>,
    /// Whether the top folder hides all of the layers below.
    pub(super) hides_all_below: bool,
    /// Whether the owners that an archive states become the files' pretended ones.
    pub(crate) keeps_owners: bool,
}

/// An open folder of a layer.
pub(super) struct Place {
    pub folder: Folder,
    /// Its path, with no link in it.
    real_path: PathBuf,
}

impl<'a> Tree<'a> {
    /// Starts to write into the empty folder at `location`.
    pub(crate) fn new(location: &Path, budget: &'a Budget) -> io::Result<Self> {
        Ok(Self {
            budget,
            location: location.to_owned(),
            top: Folder::open(location)?,
            folders: BTreeMap::new(),
            waiting_links: Vec::new(),
            hides_all_below: false,
            keeps_owners: false,
        })
    }

    /// Adds a folder. If it is there already, it keeps what it holds.
    pub(super) fn add_folder(&mut self, path: &Path, attributes: Attributes) -> io::Result<()> {
        let (parent, name) = split_name(path)?;
        let place = self.make_folders(parent)?;
        match place.folder.stat(name)? {
            Some(stat) if file_type(&stat).is_dir() => {}
            Some(_) => replace_with_folder(&place.folder, name)?,
            None => place.folder.make_child(name, 0o700)?,
        }
        self.remember_folder(place.real_path.join(name), Some(attributes))
    }

    /// Adds a file, whose content `write` gives.
    pub(super) fn add_file(
        &mut self,
        path: &Path,
        attributes: Attributes,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file = self.create(path, |folder, name| folder.create_file(name))?;
        write(&mut file)?;
        if let Some(owner) = attributes.owner {
            owner.give(&file)?;
        }
        fs::fchmod(&file, file_mode(attributes.mode))?;
        Ok(fs::futimens(&file, &attributes.times())?)
    }

    /// Adds a symbolic link. Its target may be anything, since only a sandbox's kernel follows it.
    pub(super) fn add_symlink(
        &mut self,
        path: &Path,
        target: &Path,
        attributes: Attributes,
    ) -> io::Result<()> {
        self.create(path, |folder, name| {
            fs::symlinkat(target, folder, name)?;
            Ok(fs::utimensat(folder, name, &attributes.times(), AtFlags::SYMLINK_NOFOLLOW)?)
        })
    }

    /// Adds a hard link. If its target is not plainly in this layer, it has to wait for the others.
    pub(super) fn add_hard_link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        if path == target {
            return Ok(());
        }
        if let Some((source, source_name)) = self.find_linkable(target)? {
            return self.link(path, &source, &source_name);
        }
        let (parent, name) = split_name(path)?;
        remove_entry(&self.make_folders(parent)?.folder, name)?;
        let bytes = path.as_os_str().len() + target.as_os_str().len();
        self.budget.spend_memory(bytes + BYTES_PER_PATH)?;
        self.waiting_links.push(WaitingLink { path: path.into(), target: target.into() });
        Ok(())
    }

    /// Makes `path` another name of a file or symbolic link in the folder `source`.
    pub(super) fn link(
        &mut self,
        path: &Path,
        source: &Folder,
        source_name: &OsStr,
    ) -> io::Result<()> {
        self.create(path, |folder, name| {
            Ok(fs::linkat(source, source_name, folder, name, AtFlags::empty())?)
        })
    }

    /// Hides what the layers below have at a path. What this layer has there stays.
    pub(super) fn hide(&mut self, path: &Path) -> io::Result<()> {
        let (parent, name) = split_name(path)?;
        let folder = self.make_folders(parent)?.folder;
        match folder.stat(name)? {
            Some(stat) if file_type(&stat).is_dir() => make_opaque(&folder.child(name)?),
            Some(_) => Ok(()),
            None => make_whiteout(&folder, name),
        }
    }

    /// Hides all that the layers below have in a folder.
    pub(super) fn hide_contents(&mut self, path: &Path) -> io::Result<()> {
        let place = self.make_folders(path)?;
        if place.real_path.as_os_str().is_empty() {
            self.hides_all_below = true;
            return Ok(());
        }
        make_opaque(&place.folder)
    }

    /// Opens a folder. It follows this layer's links, and makes each folder that is missing.
    pub(super) fn make_folders(&mut self, path: &Path) -> io::Result<Place> {
        if let Ok(folder) = open_beneath(&self.top, path) {
            return Ok(Place { folder, real_path: path.to_owned() });
        }
        let mut walk = Walk::new(path);
        while let Some(name) = walk.next_name()? {
            let folder = open_beneath(&self.top, walk.real_path())?;
            match folder.stat(&name)? {
                Some(stat) if file_type(&stat).is_dir() => {
                    walk.enter(&name)?;
                    continue;
                }
                Some(stat) if file_type(&stat).is_symlink() => {
                    walk.follow(folder.link_target(&name)?.as_ref());
                    continue;
                }
                Some(stat) if is_whiteout(&stat) => replace_with_folder(&folder, &name)?,
                Some(_) => {
                    return Err(malformed_io(format!("{} lies beneath a file", path.display())));
                }
                None => folder.make_child(&name, 0o700)?,
            }
            walk.enter(&name)?;
            self.budget.spend_entry()?;
            self.remember_folder(walk.real_path().to_owned(), None)?;
        }
        let real_path = walk.real_path().to_owned();
        Ok(Place { folder: open_beneath(&self.top, &real_path)?, real_path })
    }

    /// Notes a folder, whose attributes are set once nothing more is written into it.
    pub(super) fn remember_folder(
        &mut self,
        real_path: PathBuf,
        attributes: Option<Attributes>,
    ) -> io::Result<()> {
        if real_path.iter().count() > MAX_DEPTH {
            return Err(too_deep());
        }
        self.budget.spend_memory(real_path.as_os_str().len() + BYTES_PER_PATH)?;
        self.folders.insert(real_path, attributes);
        Ok(())
    }

    /// Has `create` make something at a path, in place of whatever an earlier entry put there.
    fn create<T>(
        &mut self,
        path: &Path,
        create: impl Fn(&Folder, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let (parent, name) = split_name(path)?;
        let folder = self.make_folders(parent)?.folder;
        match create(&folder, name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                remove_entry(&folder, name)?;
                create(&folder, name)
            }
            created => created,
        }
    }

    /// Returns the folder and name of the file or symbolic link at a path with no link in it.
    fn find_linkable(&self, path: &Path) -> io::Result<Option<(Folder, OsString)>> {
        let Ok((parent, name)) = split_name(path) else { return Ok(None) };
        let Ok(folder) = open_beneath(&self.top, parent) else { return Ok(None) };
        let kind = folder.stat(name)?.map(|stat| file_type(&stat));
        let is_linkable = matches!(kind, Some(FileType::RegularFile | FileType::Symlink));
        Ok(is_linkable.then(|| (folder, name.to_owned())))
    }
}

/// Opens the folder at a relative path. The kernel refuses a path that has a link in it.
pub(super) fn open_beneath(top: &Folder, path: &Path) -> io::Result<Folder> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(fs::openat2(top, path, flags, Mode::empty(), resolve)?.into())
}

/// Puts a folder in the place of something that was hiding the layers below, and goes on hiding them.
fn replace_with_folder(parent: &Folder, name: &OsStr) -> io::Result<()> {
    remove_entry(parent, name)?;
    parent.make_child(name, 0o700)?;
    make_opaque(&parent.child(name)?)
}
