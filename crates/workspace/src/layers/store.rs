//! Keeps the layers of one project, and keeps their stacks short and small.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use common::{Context, Result, locked, record};

use super::{difference::write_difference, id::LayerId, view::View};
use crate::fs::{folder::Folder, remove::remove_tree};

/// The folder within the project's state folder that holds the layers.
const LAYERS_FOLDER: &str = "layers";
/// Up to this many layers are left as they are.
const MAX_UNFOLDED: usize = 8;
/// Folding leaves at most this many layers. Each one slows every look-up, and the kernel takes the
/// names of all of them in one page.
const MAX_AFTER_FOLDING: usize = 24;
/// A layer with no more entries than this is always worth folding.
const FEW_ENTRIES: usize = 64;

/// The layers of one project, locked against other processes for as long as this lives.
pub struct LayerStore {
    folder: PathBuf,
    /// The layers that a record will name before the lock is released.
    reserved: Mutex<Vec<LayerId>>,
    _lock: File,
}

impl LayerStore {
    /// Waits for the project's lock. `folder` is the project's state folder, and must exist.
    pub fn lock(folder: &Path) -> Result<Self> {
        let lock = File::open(folder).cannot_at("lock", folder)?;
        lock.lock().cannot_at("lock", folder)?;
        Ok(Self { folder: folder.to_owned(), reserved: Mutex::default(), _lock: lock })
    }

    /// Returns the project's state folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns where a layer lies, relative to the project's state folder.
    pub fn layer_path(id: LayerId) -> PathBuf {
        Path::new(LAYERS_FOLDER).join(id.to_string())
    }

    /// Returns the full path of a layer.
    pub fn path_of(&self, id: LayerId) -> PathBuf {
        self.folder.join(Self::layer_path(id))
    }

    /// Opens a stack for reading. The bottom layer comes first.
    pub fn view(&self, layers: &[LayerId]) -> Result<View> {
        let paths: Vec<_> = layers.iter().map(|id| self.path_of(*id)).collect();
        View::open(&paths)
    }

    /// Makes an empty layer. It is removed as unused, unless a record names it before the lock is
    /// released.
    pub fn empty_layer(&self) -> Result<LayerId> {
        let (id, _) = self.new_layer().cannot_at("create a layer in", &self.folder)?;
        Ok(id)
    }

    /// Works like [`empty_layer`](Self::empty_layer), but nothing removes the layer until the lock is released.
    pub fn reserve_empty_layer(&self) -> Result<LayerId> {
        let id = self.empty_layer()?;
        locked(&self.reserved).push(id);
        Ok(id)
    }

    /// Makes an empty layer, and opens it for writing.
    pub(crate) fn new_layer(&self) -> io::Result<(LayerId, Folder)> {
        let layers = Folder::open(&self.folder)?.make_path(LAYERS_FOLDER.as_ref())?;
        loop {
            let id = LayerId::random()?;
            let name = id.to_string();
            match layers.make_child(name.as_ref(), 0o755) {
                Ok(()) => return Ok((id, layers.child(name.as_ref())?)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Makes new layers survive a power cut. Call it before a kept record names them.
    pub fn sync_layers(&self) -> Result<()> {
        let folder = Folder::open(&self.folder).cannot_at("open", &self.folder)?;
        rustix::fs::syncfs(folder).cannot_at("sync", &self.folder)
    }

    /// Counts the layers on disk, whether or not anything uses them.
    pub(crate) fn count_layers(&self) -> usize {
        fs::read_dir(self.folder.join(LAYERS_FOLDER)).map_or(0, Iterator::count)
    }

    /// Removes every layer but those that are `kept`.
    pub fn remove_all_but<'a>(&self, kept: impl Iterator<Item = &'a LayerId>) -> Result<()> {
        let reserved = locked(&self.reserved).clone();
        let kept: HashSet<_> = kept.copied().chain(reserved).map(|id| self.path_of(id)).collect();
        let layers = self.folder.join(LAYERS_FOLDER);
        record::private_folder(&layers)?;
        for entry in fs::read_dir(&layers).cannot_at("list", &layers)?.flatten() {
            let path = entry.path();
            if !kept.contains(&path) {
                remove_tree(&path)?;
            }
        }
        Ok(())
    }

    /// Shortens a tall stack, by replacing its top layers with one new layer that shows the same.
    /// The first `fixed` layers stay. Says whether it changed the stack. Nothing is synced.
    pub fn fold_stack(&self, layers: &mut Vec<LayerId>, fixed: usize) -> Result<bool> {
        if layers.len() <= fixed + MAX_UNFOLDED {
            return Ok(false);
        }
        let first = self.first_layer_to_fold(layers, fixed);
        if first == layers.len() - 1 {
            return Ok(false);
        }
        let folded =
            self.difference(&layers[..first], layers, None, "fold the sandbox's layers")?;
        layers.truncate(first);
        layers.extend(folded);
        Ok(true)
    }

    /// Returns a frozen stack that shows what `mounted` shows now. The top layer of `mounted` is
    /// still being written, so its files are copied, unless the stack `earlier` has them already.
    pub fn copy_stack(&self, mounted: &[LayerId], earlier: &[LayerId]) -> Result<Vec<LayerId>> {
        let writable = mounted.last().copied();
        let added = self.difference(earlier, mounted, writable, "copy the sandbox's files")?;
        Ok(earlier.iter().copied().chain(added).collect())
    }

    /// Returns the position of the lowest layer that is worth folding with those above it.
    ///
    /// A layer joins the fold only if it is at most twice as large as those above it together. So a
    /// large layer is seldom rewritten, and a stack's height grows with the logarithm of its size.
    fn first_layer_to_fold(&self, layers: &[LayerId], fixed: usize) -> usize {
        let mut first = layers.len() - 1;
        let mut entries = count_entries(&self.path_of(layers[first]), usize::MAX);
        while first > fixed {
            let limit = 2 * entries + FEW_ENTRIES;
            let entries_below = count_entries(&self.path_of(layers[first - 1]), limit);
            if entries_below > limit && first - fixed < MAX_AFTER_FOLDING {
                break;
            }
            entries += entries_below;
            first -= 1;
        }
        first
    }

    /// Makes the layer that turns the stack `old` into `new`. Returns `None` if they show the same.
    /// An error says that it cannot do `action`.
    fn difference(
        &self,
        old: &[LayerId],
        new: &[LayerId],
        writable: Option<LayerId>,
        action: &str,
    ) -> Result<Option<LayerId>> {
        let old = self.view(old)?;
        let new = self.view(new)?;
        let writable = writable.map(|id| self.path_of(id));
        let (id, layer) = self.new_layer().cannot(action)?;
        let has_written = write_difference(layer, &old, &new, writable.as_deref());
        if matches!(has_written, Ok(true)) {
            return Ok(Some(id));
        }
        remove_tree(&self.path_of(id))?;
        has_written.cannot(action)?;
        Ok(None)
    }
}

/// Counts a layer's entries, and stops once it is past `limit`. What cannot be read is not counted.
fn count_entries(layer: &Path, limit: usize) -> usize {
    let mut count = 0;
    let mut pending = vec![layer.to_owned()];
    while let Some(folder) = pending.pop() {
        let Ok(entries) = fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            count += 1;
            if count > limit {
                return count;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
    count
}
