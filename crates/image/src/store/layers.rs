//! Finds, pins and adds layers.

use std::{
    collections::HashMap,
    fs::{File, TryLockError},
    io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    sync::{Mutex, Once},
};

use common::{Context, Result, locked, record};
use rustix::{
    fs::{CWD, RenameFlags, renameat_with, syncfs},
    io::Errno,
};

use super::{
    draft::{Draft, remove_abandoned},
    key::LayerKey,
    lock,
};
use crate::layer::RootView;

pub(super) const LAYERS: &str = "layers";
pub(super) const DRAFTS: &str = "drafts";
pub(super) const NAMES: &str = "names";
pub(super) const LOCKS: &str = "locks";
pub(super) const USERS: &str = "users";

/// An open store. Each layer that it finds or adds is *pinned*: nothing frees that layer until this
/// value is dropped. To keep a layer for longer, a sandbox's record must name it by then.
pub struct Store {
    pub(super) folder: PathBuf,
    pins: Mutex<HashMap<LayerKey, File>>,
    first_draft: Once,
}

impl Store {
    /// Opens the store in `folder`, and makes it if need be. `state_folder` is where the records
    /// of the caller's sandboxes are. The store notes it, since several may share one cache.
    pub fn open(folder: &Path, state_folder: &Path) -> Result<Self> {
        let user = LayerKey::derive("user", &[], &[state_folder.as_os_str().as_bytes()]);
        let link = folder.join(USERS).join(user.to_string());
        if link.symlink_metadata().is_err() {
            record::private_folder(&folder.join(USERS))?;
            match symlink(state_folder, &link) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                linked => linked.cannot_at("create", &link)?,
            }
        }
        let folder = folder.canonicalize().cannot_at("find", folder)?;
        Ok(Self { folder, pins: Mutex::default(), first_draft: Once::new() })
    }

    /// Returns the folder that holds all the layers.
    pub fn layers_folder(&self) -> PathBuf {
        self.folder.join(LAYERS)
    }

    /// Returns the folder of a layer, which holds `usr`, `etc` and so on.
    pub fn path(&self, key: LayerKey) -> PathBuf {
        self.layers_folder().join(key.to_string())
    }

    /// Returns the folder of each layer in a stack.
    pub fn paths(&self, stack: &[LayerKey]) -> Vec<PathBuf> {
        stack.iter().map(|key| self.path(*key)).collect()
    }

    /// Says whether the store has a layer, and pins it if so.
    pub fn find(&self, key: LayerKey) -> Result<bool> {
        if locked(&self.pins).contains_key(&key) {
            return Ok(true);
        }
        let path = self.path(key);
        let Some(pin) = lock::pin(&path).cannot_at("lock", &path)? else { return Ok(false) };
        locked(&self.pins).insert(key, pin);
        Ok(true)
    }

    /// Says whether the store has all of these layers, and pins them if so.
    pub fn find_all(&self, keys: &[LayerKey]) -> Result<bool> {
        for key in keys {
            if !self.find(*key)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Opens a stack for reading. The bottom layer comes first.
    pub fn view(&self, stack: &[LayerKey]) -> Result<RootView> {
        RootView::open(&self.paths(stack))
    }

    /// Makes an empty draft.
    pub fn draft(&self) -> Result<Draft> {
        let drafts = self.folder.join(DRAFTS);
        record::private_folder(&drafts)?;
        // What a killed pull left may be the very space that this one needs.
        self.first_draft.call_once(|| drop(remove_abandoned(&drafts)));
        Draft::new(&drafts).cannot_at("create a layer in", &drafts)
    }

    /// Turns a draft into the layer `key`. If another process was first, its layer stays.
    pub fn commit(&self, draft: Draft, key: LayerKey) -> Result<()> {
        self.commit_all(vec![(key, draft)])
    }

    /// Works like [`commit`](Self::commit), with one wait for the disk in all.
    pub(crate) fn commit_all(&self, drafts: Vec<(LayerKey, Draft)>) -> Result<()> {
        let Some((_, first)) = drafts.first() else { return Ok(()) };
        let layers = self.layers_folder();
        record::private_folder(&layers)?;
        syncfs(&first.pin).cannot_at("sync", &layers)?;
        for (key, draft) in drafts {
            self.publish(&draft, key)?;
        }
        File::open(&layers).and_then(|folder| folder.sync_all()).cannot_at("sync", &layers)
    }

    fn publish(&self, draft: &Draft, key: LayerKey) -> Result<()> {
        let path = self.path(key);
        // The draft's own pin holds until this store has taken one.
        while !self.find(key)? {
            match renameat_with(CWD, draft.path(), CWD, &path, RenameFlags::NOREPLACE) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno).cannot_at("create", &path),
            }
        }
        Ok(())
    }

    /// Waits until no other process is making `key`, and keeps others waiting while the result
    /// lives. It only saves work: two that make the same layer at once are safe too.
    pub fn lock(&self, key: LayerKey, on_wait: impl FnOnce()) -> Result<File> {
        record::private_folder(&self.folder.join(LOCKS))?;
        let path = self.folder.join(LOCKS).join(key.to_string());
        let file = record::private_file().create(true).open(&path).cannot_at("create", &path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            on_wait();
        }
        file.lock().cannot_at("lock", &path)?;
        Ok(file)
    }
}
