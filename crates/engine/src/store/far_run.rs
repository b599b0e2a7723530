//! The file that says that a sandbox has work on another machine, which its mirrors may lack.
//!
//! It is not part of the sandbox's record, because forks and undo notes copy that.

use std::path::Path;

use common::{
    Result,
    record::{self, Durability, Record},
};
use policy::{KubernetesConfig, Place};
use serde::{Deserialize, Serialize};

use super::sandbox::SandboxRecord;

const FAR_RUN_FILE: &str = "far-run.json";

/// The content of that file.
#[derive(Serialize, Deserialize)]
pub(crate) struct FarRun {
    pub on: Place,
    /// The id of the run there.
    pub id: String,
    /// The sandbox's disk limit, in bytes.
    pub disk_limit: u64,
    /// On a cluster, what a new pod is made from if the run has lost its own.
    pub kubernetes: KubernetesConfig,
}

impl Record for FarRun {
    const VERSION: u32 = 1;
}

impl FarRun {
    pub(crate) fn load(sandbox_folder: &Path) -> Result<Option<Self>> {
        record::load(&sandbox_folder.join(FAR_RUN_FILE))
    }

    pub(crate) fn save(&self, sandbox_folder: &Path) -> Result<()> {
        record::save(&sandbox_folder.join(FAR_RUN_FILE), self, Durability::Synced)
    }

    pub(crate) fn remove(sandbox_folder: &Path) -> Result<()> {
        workspace::remove_tree(&sandbox_folder.join(FAR_RUN_FILE))
    }
}

impl SandboxRecord {
    /// Returns its run on another machine, if it has one whose files have not all been fetched.
    pub(crate) fn far_run(&self) -> Result<Option<FarRun>> {
        FarRun::load(&self.folder())
    }

    /// Returns the machine on which it has such a run.
    pub fn far_place(&self) -> Option<Place> {
        Some(self.far_run().ok()??.on)
    }
}
