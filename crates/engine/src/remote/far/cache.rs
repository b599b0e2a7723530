//! Receives projects' files and systems' layers, and keeps them for the next run.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use common::{
    Context, Result,
    record::{self, Durability, Record},
};
use serde::{Deserialize, Serialize};
use workspace::{
    LayerId, LayerStore, remove_tree,
    transfer::{Destination, Receiver},
};

use super::store::{RunLayers, Store, run_folder, runs_folder};
use crate::store::ProjectState;

const VERSIONS_FILE: &str = "versions.json";
/// Several machines may send the same project, and each needs the version that it sent last.
const KEPT_VERSIONS: usize = 4;

/// The latest versions of a project's files, oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Versions {
    /// Layers are not synced, so they count only until the machine restarts.
    boot: String,
    stacks: Vec<(u64, Vec<LayerId>)>,
}

impl Record for Versions {
    const VERSION: u32 = 1;
}

impl Versions {
    fn load(store: &LayerStore) -> Self {
        let loaded: Option<Self> = record::load(&store.folder().join(VERSIONS_FILE)).ok().flatten();
        let boot = record::boot_id();
        loaded.filter(|versions| versions.boot == boot).unwrap_or(Self { boot, stacks: Vec::new() })
    }
}

/// Reads the tree that turns the version `base` of a project into the files of the run `id`, and
/// remembers those as `version`. Returns false, and reads nothing, if `base` has been forgotten.
pub(super) fn receive_project(
    state: &ProjectState,
    id: &str,
    (base, version): (Option<u64>, u64),
    tree: &mut dyn Read,
) -> Result<bool> {
    let store = state.lock()?;
    let mut versions = Versions::load(&store);
    let mut lower = match versions.stacks.iter().find(|(known, _)| Some(*known) == base) {
        Some((_, layers)) => layers.clone(),
        None if base.is_some() => return Ok(false),
        None => Vec::new(),
    };

    let layer = store.empty_layer()?;
    let path = store.path_of(layer);
    receive(tree, &path, Destination::LayerOn(&store.view(&lower)?))?;
    let is_empty = path.read_dir().cannot_at("list", &path)?.next().is_none();
    if is_empty && !lower.is_empty() {
        remove_tree(&path)?;
    } else {
        lower.push(layer);
        store.fold_stack(&mut lower, 0)?;
        versions.stacks.push((version, lower.clone()));
        versions.stacks.drain(..versions.stacks.len().saturating_sub(KEPT_VERSIONS));
    }
    record::save(&store.folder().join(VERSIONS_FILE), &versions, Durability::Cached)?;
    RunLayers { lower, upper: store.empty_layer()?, system_upper: None }
        .save(&run_folder(state, id)?)?;
    Ok(true)
}

/// Removes a run's files, and every layer that nothing else needs.
pub(super) fn discard_run(store: &Store, id: &str) -> Result<()> {
    for state in store.projects() {
        if run_folder(&state, id)?.exists() {
            discard_from_project(&state, id)?;
        }
    }
    Ok(())
}

fn discard_from_project(state: &ProjectState, id: &str) -> Result<()> {
    let store = state.lock()?;
    remove_tree(&run_folder(state, id)?)?;

    let versions = Versions::load(&store).stacks.into_iter();
    let mut needed: Vec<_> = versions.flat_map(|(_, layers)| layers).collect();
    let runs = runs_folder(state.folder());
    for run in runs.read_dir().cannot_at("list", &runs)?.flatten() {
        if let Some(RunLayers { lower, upper, system_upper }) = RunLayers::load(&run.path())? {
            needed.extend(lower.into_iter().chain([upper]).chain(system_upper));
        }
    }
    store.remove_all_but(needed.iter())
}

/// One layer of a system. It is not removed while this lives.
pub(super) struct SystemLayer {
    folder: PathBuf,
    lock: File,
}

impl SystemLayer {
    /// Takes the folder that has, or is to have, the layer.
    pub(super) fn open(folder: PathBuf) -> Result<Self> {
        record::private_folder(&folder)?;
        let lock = File::open(&folder).cannot_at("open", &folder)?;
        lock.lock_shared().cannot_at("lock", &folder)?;
        let _ = lock.set_modified(SystemTime::now());
        Ok(Self { folder, lock })
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder.join("layer")
    }

    /// Reads the layer's tree. It appears by a rename, once it is whole and synced.
    pub(super) fn receive(&self, id: &str, tree: &mut dyn Read) -> Result<()> {
        let draft = self.folder.join(id);
        fs::create_dir(&draft).cannot_at("create", &draft)?;
        let stored = receive(tree, &draft, Destination::Folder).and_then(|()| {
            rustix::fs::syncfs(&self.lock).cannot_at("sync", &draft)?;
            fs::rename(&draft, self.path()).cannot_at("store", self.path())
        });
        remove_tree(&draft)?;
        // Another run may have stored it meanwhile.
        if self.path().exists() { Ok(()) } else { stored }
    }
}

/// Reads a tree into an existing folder. The near side is the same user, so its room is not bounded.
pub(super) fn receive(
    tree: &mut dyn Read,
    folder: &Path,
    destination: Destination<'_>,
) -> Result<()> {
    let top = File::open(folder).cannot_at("open", folder)?;
    Receiver::new(u64::MAX)
        .receive(tree, top.into(), destination)
        .cannot("store the sandbox's files")
}
