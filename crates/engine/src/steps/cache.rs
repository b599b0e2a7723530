//! Remembers the results of a project's steps, in the folder `steps` of its state.
//!
//! No other project finds them, since a step may have run that project's code under its policy.
//! A result's layers have random keys, and its record is written after them. So what an interrupted
//! step has left is never found, and doing a step again changes no layer that a sandbox has.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use common::{
    Context, ErrorKind, Result,
    record::{self, Durability, Record},
};
use image::{LayerKey, Store};
use secrets::Placeholders;
use serde::{Deserialize, Serialize};
use workspace::remove_tree;

use crate::{
    host::masked_project::project_seed,
    store::{ProjectState, UserDirs},
};

const FOLDER: &str = "steps";
const RESULTS: &str = "results";
const DIGESTS: &str = "digests";
const OUTPUTS: &str = "outputs";

/// The content of `steps/results/KEY.json`: what a command left.
#[derive(Serialize, Deserialize)]
pub(super) struct StepResult {
    /// The layer for the system, unless it wrote nothing there.
    pub layer: Option<LayerKey>,
    /// The layers for the home, with the bottom one first.
    pub home_layers: Vec<LayerKey>,
    pub step: audit::Step,
}

impl Record for StepResult {
    const VERSION: u32 = 1;
}

impl StepResult {
    fn layers(&self) -> Vec<LayerKey> {
        self.layer.iter().chain(&self.home_layers).copied().collect()
    }
}

/// One project's cache of steps.
pub(super) struct StepCache {
    state: ProjectState,
    pub folder: PathBuf,
    seed: Placeholders,
}

/// A folder for what a step wrote, until that is in the store. It is removed when it is dropped.
pub(super) struct OutputFolder {
    pub path: PathBuf,
    _lock: File,
}

impl StepCache {
    /// Opens the cache, and makes it if need be.
    pub(super) fn open(state: &ProjectState) -> Result<Self> {
        let folder = state.folder().join(FOLDER);
        let seed = project_seed(state)?;
        record::private_folder(&folder)?;
        Ok(Self { state: state.clone(), folder, seed })
    }

    /// Makes a key that no other project can make.
    pub(super) fn key(&self, purpose: &str, below: &[LayerKey], inputs: &[&[u8]]) -> LayerKey {
        LayerKey::derive(purpose, below, &[&[&self.seed.0[..]], inputs].concat())
    }

    /// Returns a step's result if all its layers are in the store, and pins those.
    pub(super) fn result(&self, key: LayerKey, store: &Store) -> Result<Option<StepResult>> {
        match load(&self.result_path(key))? {
            Some(result) if store.find_all(&result.layers())? => Ok(Some(result)),
            _ => Ok(None),
        }
    }

    pub(super) fn save_result(&self, key: LayerKey, result: &StepResult) -> Result<()> {
        record::private_folder(&self.folder.join(RESULTS))?;
        record::save(&self.result_path(key), result, Durability::Synced)
    }

    /// Returns the digest that some files had when they last had this stamp.
    pub(super) fn digest(&self, stamp: LayerKey) -> Option<blake3::Hash> {
        let text = fs::read(self.folder.join(DIGESTS).join(stamp.to_string())).ok()?;
        blake3::Hash::from_hex(text).ok()
    }

    /// Remembers a digest. If that fails, the files are only read again.
    pub(super) fn save_digest(&self, stamp: LayerKey, digest: blake3::Hash) {
        let folder = self.folder.join(DIGESTS);
        if record::private_folder(&folder).is_ok() {
            let _ = fs::write(folder.join(stamp.to_string()), digest.to_hex().as_bytes());
        }
    }

    pub(super) fn forget_digests(&self) -> Result<()> {
        remove_tree(&self.folder.join(DIGESTS))
    }

    /// Makes an empty folder on the file system of the project's sandboxes.
    pub(super) fn output_folder(&self) -> Result<OutputFolder> {
        // Under the project's lock, a folder is never between being made and being locked.
        let _project_lock = self.state.lock()?;
        remove_abandoned_outputs(&self.folder)?;
        let path =
            self.folder.join(OUTPUTS).join(common::random::hex::<8>().cannot("invent a name")?);
        record::private_folder(&path)?;
        let lock = File::open(&path).cannot_at("lock", &path)?;
        lock.lock().cannot_at("lock", &path)?;
        Ok(OutputFolder { path, _lock: lock })
    }

    fn result_path(&self, key: LayerKey) -> PathBuf {
        self.folder.join(RESULTS).join(format!("{key}.json"))
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}

/// Forgets the results whose layers have been freed, and removes what killed steps have left.
pub(crate) fn free_step_cache(state: &ProjectState, dirs: &UserDirs) -> Result<()> {
    let folder = state.folder().join(FOLDER);
    if !folder.exists() {
        return Ok(());
    }
    let store = dirs.system_store()?;
    let _project_lock = state.lock()?;
    remove_abandoned_outputs(&folder)?;
    remove_tree(&folder.join(DIGESTS))?;
    for path in entries(&folder.join(RESULTS)) {
        // Another name is that of a record which is being written.
        let is_record = path.extension().is_some_and(|ending| ending == "json");
        let is_whole =
            |result: StepResult| result.layers().iter().all(|key| store.path(*key).exists());
        if is_record && !load(&path)?.is_some_and(is_whole) {
            remove_tree(&path)?;
        }
    }
    Ok(())
}

/// Reads a record. One that is damaged counts as absent, since all here can be made again.
fn load(path: &Path) -> Result<Option<StepResult>> {
    match record::load(path) {
        Err(error) if error.kind == ErrorKind::Damaged => Ok(None),
        loaded => loaded,
    }
}

/// The caller must hold the project's lock.
fn remove_abandoned_outputs(folder: &Path) -> Result<()> {
    for path in entries(&folder.join(OUTPUTS)) {
        if File::open(&path).is_ok_and(|output| output.try_lock().is_ok()) {
            remove_tree(&path)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
