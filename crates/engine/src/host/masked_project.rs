//! The project's files as a sandbox would get them, for what cofferdam builds from them outside one.

use common::{
    Context, ErrorKind, Result,
    record::{self, Durability, Record},
};
use policy::Policy;
use secrets::{MaskingVersion, Placeholders};
use serde::{Deserialize, Serialize};
use workspace::{LayerStore, TREE, refresh_snapshot, write_mask_layer};

use super::{
    secrets::{project_masking, project_rules},
    source_tree::SourceTree,
    visibility::hidden_patterns,
};
use crate::store::{ProjectContext, ProjectState};

const SEED_FILE: &str = "seed.json";

/// A hidden and masked copy of the project. No sandbox of the project can start while this lives.
pub(crate) struct MaskedProject {
    pub tree: SourceTree,
    /// No record names the copy's layers, so only the project's lock keeps them.
    _project_lock: LayerStore,
}

/// The content of a project's `seed.json`.
#[derive(Serialize, Deserialize)]
struct Seed {
    placeholders: Placeholders,
}

impl Record for Seed {
    const VERSION: u32 = 1;
}

impl MaskedProject {
    /// Brings the snapshot up to date, and opens it. The policy's `files.reveal` has no effect, since
    /// what is built from the copy may outlast that setting.
    pub(crate) fn open(context: &ProjectContext, policy: &Policy) -> Result<Self> {
        let placeholders = project_seed(&context.state)?;
        let mut policy = policy.clone();
        policy.reveal.clear();
        let store = context.state.lock()?;
        let snapshot = refresh_snapshot(
            &store,
            &context.project,
            &context.git_config().excludes,
            &project_rules(context, &policy, MaskingVersion::CURRENT),
            || context.state.layers_in_use(),
            &mut |_| true,
        )?;
        let masking =
            project_masking(context, &policy, &hidden_patterns(context, &policy), placeholders);
        let mask = write_mask_layer(&store, &context.project, &snapshot, &masking)?;
        let layers: Vec<_> =
            snapshot.layers.iter().chain(&mask.layer).map(|id| store.path_of(*id)).collect();
        Ok(Self { tree: SourceTree::of_layers(&layers, TREE)?, _project_lock: store })
    }
}

/// Returns the project's own seed, and makes it if need be. With it a file is masked the same way each
/// time. No sandbox has it, so no gateway ever puts a secret in the place of one of its placeholders.
pub(crate) fn project_seed(state: &ProjectState) -> Result<Placeholders> {
    let path = state.folder().join(SEED_FILE);
    let load = || match record::load::<Seed>(&path) {
        // All that depends on it can be built again.
        Err(error) if error.kind == ErrorKind::Damaged => Ok(None),
        loaded => loaded,
    };
    if let Some(seed) = load()? {
        return Ok(seed.placeholders);
    }
    let _project_lock = state.lock()?;
    // Another start may have been first.
    if let Some(seed) = load()? {
        return Ok(seed.placeholders);
    }
    let placeholders = Placeholders(common::random::bytes().cannot("make placeholders")?);
    record::save(&path, &Seed { placeholders }, Durability::Synced)?;
    Ok(placeholders)
}
