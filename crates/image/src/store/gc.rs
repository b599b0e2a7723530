//! Frees the layers that nothing needs.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use common::{Context, ErrorKind, Result, record};
use serde_json::Value;

use super::{
    draft::remove_abandoned,
    key::LayerKey,
    layers::{DRAFTS, LOCKS, NAMES, Store, USERS},
    lock,
    names::NameRecord,
};

/// How many layers are locked at once. Each lock takes a descriptor.
const BATCH: usize = 128;
/// The extension of a layer that is being deleted.
const GONE: &str = "gone";

/// What was freed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Freed {
    /// The number of layers.
    pub layers: usize,
    /// The space that they took.
    pub bytes: u64,
}

impl Store {
    /// Removes every layer that is neither pinned nor named by a record, and what killed processes
    /// have left. `needed_by` returns the layers that the records in one state folder name. If it
    /// fails, no further layer is removed.
    pub fn free_unused(
        &self,
        needed_by: impl Fn(&Path) -> Result<HashSet<LayerKey>>,
    ) -> Result<Freed> {
        remove_abandoned(&self.folder.join(DRAFTS))?;
        self.delete_gone()?;
        let needed = self.needed(&needed_by)?;
        let paths = list(&self.layers_folder());
        let keys = paths.iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok());
        let unused: Vec<LayerKey> = keys.filter(|key| !needed.contains(key)).collect();
        for batch in unused.chunks(BATCH) {
            self.take_away(batch, &needed_by)?;
        }
        let freed = self.delete_gone()?;
        self.forget_incomplete_names();
        for path in list(&self.folder.join(LOCKS)) {
            if let Ok(Some(_claim)) = lock::claim(&path) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(freed)
    }

    fn take_away(
        &self,
        keys: &[LayerKey],
        needed_by: &impl Fn(&Path) -> Result<HashSet<LayerKey>>,
    ) -> Result<()> {
        let mut claims = Vec::new();
        for key in keys {
            let path = self.path(*key);
            if let Some(claim) = lock::claim(&path).cannot_at("lock", &path)? {
                claims.push((*key, claim));
            }
        }
        // A sandbox may have saved its record, and dropped its pins, since the records were read.
        let needed = self.needed(needed_by)?;
        claims.retain(|(key, _)| !needed.contains(key));

        // A rename takes each layer away in one step, so that no part is ever taken for the whole.
        // It stays within the folder, since the disk may be too full for anything else.
        for (key, _claim) in claims {
            let path = self.path(key);
            fs::rename(&path, path.with_extension(GONE)).cannot_at("remove", &path)?;
        }
        Ok(())
    }

    /// Deletes the files of the layers that have been taken away.
    fn delete_gone(&self) -> Result<Freed> {
        let layers = self.layers_folder();
        let mut gone = list(&layers);
        gone.retain(|path| path.extension().is_some_and(|extension| extension == GONE));
        let mut freed = Freed { layers: gone.len(), bytes: 0 };
        if !gone.is_empty() {
            File::open(&layers).and_then(|folder| folder.sync_all()).cannot_at("sync", &layers)?;
        }
        for path in gone {
            freed.bytes += disk_usage(&path);
            workspace::remove_tree(&path)?;
        }
        Ok(freed)
    }

    /// Asks about each state folder that uses this store, and forgets those that have gone.
    fn needed(
        &self,
        needed_by: &impl Fn(&Path) -> Result<HashSet<LayerKey>>,
    ) -> Result<HashSet<LayerKey>> {
        let mut needed = HashSet::new();
        for link in list(&self.folder.join(USERS)) {
            match link.canonicalize() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    let _ = fs::remove_file(&link);
                }
                state_folder => needed.extend(needed_by(&state_folder.cannot_at("find", &link)?)?),
            }
        }
        Ok(needed)
    }

    fn forget_incomplete_names(&self) {
        for path in list(&self.folder.join(NAMES)) {
            let is_of_use = match record::load::<NameRecord<Value>>(&path) {
                Ok(Some(name)) => name.layers.iter().all(|key| self.path(*key).exists()),
                Ok(None) => true,
                Err(error) => error.kind != ErrorKind::Damaged,
            };
            if !is_of_use {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// Adds up the space that a folder takes. A file with several names counts for its share of them.
fn disk_usage(top: &Path) -> u64 {
    let mut bytes = 0;
    let mut pending = list(top);
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        if found.is_dir() {
            bytes += found.blocks() * 512;
            pending.extend(list(&path));
        } else {
            bytes += found.blocks() * 512 / found.nlink().max(1);
        }
    }
    bytes
}
