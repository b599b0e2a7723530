//! Where audit logs are kept, and for how long. A log outlives its sandbox.

use std::{fs, path::PathBuf};

use audit::Log;
use common::Result;

use super::{ProjectState, Sandbox};

/// Of sandboxes that have gone, for each project.
const KEPT_LOGS: usize = 100;
/// Pruning reads every record, so it waits for this many more.
const SLACK: usize = 20;

impl Sandbox {
    /// Names sort by age.
    pub(crate) fn log_path(&self) -> PathBuf {
        self.project.folder().join(format!("logs/{:013}-{}.jsonl", self.record.created, self.name))
    }

    pub(crate) fn log(&self) -> Result<Log> {
        Log::open(&self.log_path())
    }
}

impl ProjectState {
    pub(crate) fn prune_logs(&self) {
        let entries = fs::read_dir(self.folder().join("logs")).into_iter().flatten().flatten();
        let mut logs: Vec<_> = entries.map(|entry| entry.path()).collect();
        if logs.len() <= KEPT_LOGS + SLACK {
            return;
        }
        let living: Vec<_> = self
            .sandboxes()
            .into_iter()
            .filter_map(|(_, sandbox)| Some(sandbox.ok()?.log_path()))
            .collect();
        logs.retain(|log| !living.contains(log));
        logs.sort();
        logs.iter().rev().skip(KEPT_LOGS).for_each(|log| drop(fs::remove_file(log)));
    }
}
