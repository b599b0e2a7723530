//! The list of the runs that this user may still have on other machines, so that none is orphaned.

use std::{collections::HashSet, fs::File, path::PathBuf};

use common::{
    Context, Error, Result,
    record::{self, Durability, Record},
};
use policy::Place;
use serde::{Deserialize, Serialize};

use super::connection::with_connection;
use crate::{
    remote::{messages::Request, transport::Transport},
    store::{ProjectContext, ProjectState, UserDirs},
};

const ENTRY_FILE: &str = "run.json";

/// Where one run is.
#[derive(Serialize, Deserialize)]
struct Entry {
    on: Place,
    #[serde(with = "common::raw_path")]
    project: PathBuf,
}

impl Record for Entry {
    const VERSION: u32 = 1;
}

/// A run's place in the list, which `gc` leaves alone while this lives.
pub(super) struct Listed {
    folder: PathBuf,
    _lock: File,
}

impl Listed {
    /// Lists a run that is about to be started.
    pub(super) fn add(context: &ProjectContext, place: &Place, id: &str) -> Result<Self> {
        let folder = ledger_folder(&context.dirs).join(id);
        record::private_folder(&folder)?;
        let lock = File::open(&folder).cannot_at("open", &folder)?;
        lock.lock().cannot_at("lock", &folder)?;
        let entry = Entry { on: place.clone(), project: context.project.root.clone() };
        record::save(&folder.join(ENTRY_FILE), &entry, Durability::Cached)?;
        Ok(Self { folder, _lock: lock })
    }

    /// Takes the run off the list, since nothing of it is left there.
    pub(super) fn remove(&self) {
        let _ = workspace::remove_tree(&self.folder);
    }
}

/// Ends a run and removes all that it has on the other machine, and then takes it off the list.
pub(super) fn discard_run(dirs: &UserDirs, transport: Transport, id: &str) -> Result<()> {
    if transport.has_own_machine() {
        transport.delete_machine()?;
    } else {
        with_connection(transport, |connection| {
            connection.call(&Request::Discard(id.to_owned())).map(drop)
        })?;
    }
    workspace::remove_tree(&ledger_folder(dirs).join(id))
}

/// Discards each run that has neither a supervisor nor a sandbox that waits for its work. Returns the
/// place of each, or why it is still there.
pub(crate) fn discard_orphaned_runs(dirs: &UserDirs) -> Vec<Result<Place>> {
    let Ok(entries) = ledger_folder(dirs).read_dir() else { return Vec::new() };
    let mut outcomes = Vec::new();
    for entry in entries.flatten() {
        let id = entry.file_name().to_string_lossy().into_owned();
        // The sandboxes are read once the lock is ours, so that its supervisor has written all it will.
        if let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
            && let Ok(Some(Entry { on, project })) = record::load(&entry.path().join(ENTRY_FILE))
            && wanted_runs(dirs).is_some_and(|wanted| !wanted.contains(&id))
        {
            let discarded = discard_run(dirs, Transport::new(dirs, &project, &on, &id), &id);
            let explain = |error: Error| {
                Error::new(format!("a run is left on {on}: {}", error.cause)).hint(format!(
                    "try again later; if that machine has gone for good, delete {}",
                    entry.path().display()
                ))
            };
            outcomes.push(discarded.map_err(explain).map(|()| on));
        }
    }
    outcomes
}

/// Lists the runs whose work a sandbox still waits for. Returns `None` if a record cannot be read.
fn wanted_runs(dirs: &UserDirs) -> Option<HashSet<String>> {
    let mut wanted = HashSet::new();
    for project in ProjectState::all(dirs) {
        for (_, sandbox) in project.ok()?.sandboxes() {
            wanted.extend(sandbox.ok()?.far_run().ok()?.map(|run| run.id));
        }
    }
    Some(wanted)
}

fn ledger_folder(dirs: &UserDirs) -> PathBuf {
    dirs.state.join("far-runs")
}
