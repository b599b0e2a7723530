//! Copies and folds layers that lie on something which is not in the store, such as a sandbox's own
//! system. So unlike a difference, the result keeps every whiteout, opaque folder, mode and attribute.

use std::{
    collections::HashMap,
    ffi::OsStr,
    io,
    os::{fd::AsFd, unix::fs::DirBuilderExt},
    path::{Path, PathBuf},
};

use common::{Context, Result};
use rustix::fs::{self, AtFlags, FileType, Mode, Stat, XattrFlags};

use super::{
    format::{copy_folder_attributes, is_opaque, make_opaque, make_whiteout},
    id::LayerId,
    store::LayerStore,
};
use crate::fs::{
    content::Content,
    entry::{Kind, file_type, times_of},
    folder::Folder,
    remove::remove_entry,
};

const MAX_DEPTH: usize = 256;
/// The kernel allows no longer list of attributes, and no longer value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

impl LayerStore {
    /// Makes a frozen copy of a layer that is still being written. It shares the files that have not
    /// changed with the `earlier` copy, if that is still there. Nothing is synced.
    pub fn copy_faithfully(&self, mounted: LayerId, earlier: Option<LayerId>) -> Result<LayerId> {
        let action = "copy the sandbox's system";
        let (id, layer) = self.new_layer().cannot(action)?;
        let source = Folder::open(&self.path_of(mounted)).cannot(action)?;
        let earlier = earlier.and_then(|earlier| Folder::open(&self.path_of(earlier)).ok());
        let mut copier = Copier::new(self.path_of(id), Sources::Changing);
        copier.copy_folder(&source, earlier.as_ref(), &layer, 0).cannot(action)?;
        Ok(id)
    }

    /// Makes one layer that shows, on any base, what these frozen ones show. Nothing is synced.
    pub fn fold_faithfully(&self, stack: &[LayerId]) -> Result<LayerId> {
        let action = "fold the layers of the sandbox's system";
        let (id, layer) = self.new_layer().cannot(action)?;
        let mut copier = Copier::new(self.path_of(id), Sources::Frozen);
        for source in stack {
            let source = Folder::open(&self.path_of(*source)).cannot(action)?;
            copier.copy_folder(&source, None, &layer, 0).cannot(action)?;
        }
        Ok(id)
    }
}

/// Copies a sandbox's folder, which may be an overlay's writable layer, to the new folder `to`.
/// Nothing is synced.
pub fn copy_folder_faithfully(from: &Path, to: &Path) -> io::Result<()> {
    let source = Folder::open(from)?;
    std::fs::DirBuilder::new().mode(0o700).create(to)?;
    let mut copier =
        Copier { hides_left_out: false, ..Copier::new(to.to_owned(), Sources::Changing) };
    copier.copy_folder(&source, None, &Folder::open(to)?, 0)
}

/// Says whether the files that are copied can still change. If not, they are hard-linked.
#[derive(PartialEq, Eq)]
enum Sources {
    Changing,
    Frozen,
}

struct Copier {
    sources: Sources,
    /// The path of the folder that is being filled.
    path: PathBuf,
    /// The copy of each file that has several names, by the original's inode.
    linked_copies: HashMap<u64, PathBuf>,
    buffer: Vec<u8>,
    /// Whether a pipe or socket becomes a whiteout. Outside an overlay, that would show as a device.
    hides_left_out: bool,
}

impl Copier {
    fn new(path: PathBuf, sources: Sources) -> Self {
        let buffer = vec![0; MAX_ATTRIBUTE_BYTES];
        Self { sources, path, linked_copies: HashMap::new(), buffer, hides_left_out: true }
    }

    /// Lays the contents of `from` over those of `to`.
    fn copy_folder(
        &mut self,
        from: &Folder,
        earlier: Option<&Folder>,
        to: &Folder,
        depth: usize,
    ) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other(format!("its folders lie more than {MAX_DEPTH} deep")));
        }
        for name in from.names()? {
            let Some(stat) = from.stat(&name)? else { continue };
            if file_type(&stat).is_dir() {
                let source = from.unlocked_child(&name, 0o500)?;
                let copy = make_folder(to, &name, is_opaque(&source))?;
                let earlier = earlier.and_then(|earlier| earlier.child(&name).ok());
                self.path.push(&name);
                self.copy_folder(&source, earlier.as_ref(), &copy, depth + 1)?;
                self.path.pop();
                self.copy_attributes(&source, &copy)?;
                copy_folder_attributes(&copy, &stat)?;
                continue;
            }
            remove_entry(to, &name)?;
            match file_type(&stat) {
                FileType::RegularFile => self.copy_file(from, earlier, to, &name, &stat)?,
                FileType::Symlink => fs::symlinkat(from.link_target(&name)?, to, &name)?,
                FileType::Fifo | FileType::Socket if !self.hides_left_out => {}
                // A pipe or socket is left out, but like a whiteout it hides what lies below.
                _ => make_whiteout(to, &name)?,
            }
        }
        Ok(())
    }

    fn copy_file(
        &mut self,
        from: &Folder,
        earlier: Option<&Folder>,
        to: &Folder,
        name: &OsStr,
        stat: &Stat,
    ) -> io::Result<()> {
        let link = |folder: &Folder| fs::linkat(folder, name, to, name, AtFlags::empty()).is_ok();
        if self.sources == Sources::Frozen && link(from) {
            return Ok(());
        }
        if let Some(earlier) = earlier
            && self.is_unchanged(from, earlier, name, stat)?
            && link(earlier)
        {
            return Ok(());
        }
        if self.sources == Sources::Changing && stat.st_nlink > 1 {
            let own_path = self.path.join(name);
            let first = self.linked_copies.entry(stat.st_ino).or_insert(own_path);
            if fs::linkat(fs::CWD, Path::new(first), to, name, AtFlags::empty()).is_ok() {
                return Ok(());
            }
        }
        let copy = to.create_file(name)?;
        Content::open(from, name, Kind::File)?.copy_to(&copy)?;
        self.copy_attributes(&from.unlocked_file(name)?, &copy)?;
        fs::fchmod(&copy, Mode::from_raw_mode(stat.st_mode & 0o777))?;
        Ok(fs::futimens(&copy, &times_of(stat))?)
    }

    fn is_unchanged(
        &mut self,
        from: &Folder,
        earlier: &Folder,
        name: &OsStr,
        stat: &Stat,
    ) -> io::Result<bool> {
        let outline = |stat: &Stat| (stat.st_mode, stat.st_size, times_of(stat).last_modification);
        if earlier.stat(name)?.as_ref().map(outline) != Some(outline(stat)) {
            return Ok(false);
        }
        let digest = |folder| Content::open(folder, name, Kind::File)?.digest();
        let attributes = self.attributes(&from.unlocked_file(name)?);
        Ok(attributes == self.attributes(&earlier.unlocked_file(name)?)
            && digest(from)? == digest(earlier)?)
    }

    /// Makes the attributes of `to` those of `from`.
    fn copy_attributes(&mut self, from: &impl AsFd, to: &impl AsFd) -> io::Result<()> {
        for (name, _) in self.attributes(to) {
            fs::fremovexattr(to, &name[..])?;
        }
        for (name, value) in self.attributes(from) {
            fs::fsetxattr(to, &name[..], &value, XattrFlags::empty())?;
        }
        Ok(())
    }

    /// Lists a file's extended attributes, with their values, apart from overlayfs's own.
    fn attributes(&mut self, file: &impl AsFd) -> Vec<(Vec<u8>, Vec<u8>)> {
        let length = fs::flistxattr(file, &mut self.buffer[..]).unwrap_or(0);
        let names = self.buffer[..length].to_vec();
        let mut attributes = Vec::new();
        for name in names.split(|byte| *byte == 0) {
            if name.starts_with(b"user.")
                && !name.starts_with(b"user.overlay.")
                && let Ok(length) = fs::fgetxattr(file, name, &mut self.buffer[..])
            {
                attributes.push((name.to_vec(), self.buffer[..length].to_vec()));
            }
        }
        attributes
    }
}

/// Opens or makes the folder `name` in `parent`. An opaque one starts empty.
fn make_folder(parent: &Folder, name: &OsStr, is_opaque: bool) -> io::Result<Folder> {
    // Whatever else has the name was hiding the layers further down.
    let replaces_other = parent.stat(name)?.is_some_and(|below| !file_type(&below).is_dir());
    if !is_opaque && !replaces_other {
        return parent.open_or_make_child(name, 0o700);
    }
    remove_entry(parent, name)?;
    let folder = parent.open_or_make_child(name, 0o700)?;
    make_opaque(&folder)?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::{fs::File, os::unix::fs::MetadataExt};

    use super::*;

    /// Returns a stack of `base` and `layers` as `PATH=CONTENT` for each file among some that exist.
    fn shown(store: &LayerStore, base: LayerId, layers: &[LayerId]) -> Vec<String> {
        let view = store.view(&[&[base], layers].concat()).unwrap();
        let describe = |path: &str| {
            let layer = view.layer_with(path.as_ref()).unwrap()?;
            Some(format!("{path}={}", std::fs::read_to_string(layer.join(path)).unwrap()))
        };
        ["a/gone", "a/kept", "b/old", "b/new", "c/old", "c/new"]
            .into_iter()
            .filter_map(describe)
            .collect()
    }

    fn layer_with(store: &LayerStore, files: &[&str]) -> (LayerId, Folder) {
        let (id, layer) = store.new_layer().unwrap();
        for file in files {
            layer.make_path(Path::new(file).parent().unwrap()).unwrap();
            std::fs::write(store.path_of(id).join(file), id.to_string()).unwrap();
        }
        (id, layer)
    }

    #[test]
    fn a_fold_and_a_copy_hide_what_the_originals_hid_in_an_unknown_base() {
        let scratch = tempfile::tempdir().unwrap();
        let store = LayerStore::lock(scratch.path()).unwrap();
        let (base, _) = layer_with(&store, &["a/gone", "a/kept", "b/old", "c/old"]);
        let (first, layer) = layer_with(&store, &["a/kept", "c/new"]);
        make_whiteout(&layer.child("a".as_ref()).unwrap(), "gone".as_ref()).unwrap();
        make_whiteout(&layer, "b".as_ref()).unwrap();
        make_opaque(&layer.child("c".as_ref()).unwrap()).unwrap();
        let (second, _) = layer_with(&store, &["b/new", "c/new"]);

        let expected =
            [format!("a/kept={first}"), format!("b/new={second}"), format!("c/new={second}")];
        let folded = store.fold_faithfully(&[first, second]).unwrap();
        assert_eq!(shown(&store, base, &[folded]), expected);
        let copy = store.copy_faithfully(first, None).unwrap();
        assert_eq!(shown(&store, base, &[copy, second]), expected);
    }

    #[test]
    fn a_copy_shares_only_unchanged_files_with_the_earlier_one() {
        let scratch = tempfile::tempdir().unwrap();
        let store = LayerStore::lock(scratch.path()).unwrap();
        let (mounted, _) = layer_with(&store, &["a/same", "a/given"]);
        let earlier = store.copy_faithfully(mounted, None).unwrap();
        let open = |layer, path| File::open(store.path_of(layer).join(path)).unwrap();
        fs::fsetxattr(open(mounted, "a/given"), "user.owner", b"7", XattrFlags::empty()).unwrap();
        let later = store.copy_faithfully(mounted, Some(earlier)).unwrap();

        let inode = |layer, path| open(layer, path).metadata().unwrap().ino();
        assert_ne!(inode(earlier, "a/same"), inode(mounted, "a/same"));
        assert_eq!(inode(earlier, "a/same"), inode(later, "a/same"));
        assert_eq!(fs::fgetxattr(open(later, "a/given"), "user.owner", &mut [0; 4]), Ok(1));
        assert!(fs::fgetxattr(open(earlier, "a/given"), "user.owner", &mut [0; 4]).is_err());
    }
}
