//! Finds and prunes a project's audit logs. A log outlives its sandbox.

use std::{
    fs,
    path::{Path, PathBuf},
};

use audit::Log;
use common::{Error, ErrorKind, Result, name::Name};

use super::{
    outbox::{COLLECTOR, Outbox, PROGRESS},
    project::ProjectState,
    sandbox::SandboxRecord,
};

/// How many logs of removed sandboxes are kept for each project.
const KEPT_LOGS: usize = 100;
/// Pruning reads every record, so it waits until there are this many more.
const PRUNING_SLACK: usize = 20;

/// Deletes the oldest logs of removed sandboxes, if there are many. One that its collector has not
/// yet taken stays.
pub(crate) fn prune_logs(state: &ProjectState) {
    let mut logs = logs_oldest_first(state);
    if logs.len() <= KEPT_LOGS + PRUNING_SLACK {
        return;
    }
    let in_use: Vec<_> = state
        .sandboxes()
        .into_iter()
        .filter_map(|(_, sandbox)| Some(sandbox.ok()?.log_path()))
        .collect();
    logs.retain(|log| !in_use.contains(log) && !Outbox::of_log(log).has(log));
    for log in logs.into_iter().rev().skip(KEPT_LOGS) {
        let _ = fs::remove_file(Log::head_path(&log));
        let _ = fs::remove_file(log.with_extension(COLLECTOR));
        let _ = fs::remove_file(log.with_extension(PROGRESS));
        let _ = fs::remove_file(log);
    }
}

/// Finds the log of the newest sandbox with this name, or with no name the log that was last
/// written. The sandbox may have gone. Returns its name and the log's path.
pub fn find_log(state: &ProjectState, name: Option<&Name>) -> Result<(Name, PathBuf)> {
    let own = logs_oldest_first(state).into_iter().filter_map(|log| Some((log_owner(&log)?, log)));
    // A sandbox that was started in another project has its log there.
    let records = state.sandboxes().into_iter().filter_map(|(_, sandbox)| sandbox.ok());
    let linked = records.filter(SandboxRecord::is_linked);
    let mut logs = own.chain(linked.map(|sandbox| (sandbox.name.clone(), sandbox.log_path())));
    let found = match name {
        Some(name) => logs.rfind(|(owner, _)| owner == name),
        None => logs.max_by_key(|(_, log)| log.metadata().and_then(|file| file.modified()).ok()),
    };
    found.ok_or_else(|| {
        let named = name.map(|name| format!(" named {name}")).unwrap_or_default();
        Error::new(format!("{} has no log of a sandbox{named}", state.root.display()))
            .hint("start one with `cofferdam run -- COMMAND`")
            .with_kind(ErrorKind::NotFound)
    })
}

fn logs_oldest_first(state: &ProjectState) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(state.folder().join("logs")) else { return Vec::new() };
    let mut logs: Vec<_> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
        .collect();
    logs.sort();
    logs
}

/// Returns the name of a log's sandbox. A log is named `TIME-NAME.jsonl`.
pub(crate) fn log_owner(log: &Path) -> Option<Name> {
    let (_time, name) = log.file_stem()?.to_str()?.split_once('-')?;
    name.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestProject, name};

    #[test]
    fn pruning_keeps_the_newest_logs_and_those_of_existing_sandboxes() {
        let project = TestProject::new();
        let state = &project.context.state;
        let kept = project.record(&project.keep("kept", &[]));
        let add_log = |age_rank: usize| {
            let created = kept.data.created + age_rank as u64;
            let path = state.folder().join(format!("logs/{created:013}-gone.jsonl"));
            fs::write(&path, "").unwrap();
            path
        };
        let gone: Vec<_> = (1..KEPT_LOGS + PRUNING_SLACK).map(add_log).collect();
        prune_logs(state);
        assert!(gone[0].exists());

        let newest = add_log(1000);
        prune_logs(state);
        assert_eq!(logs_oldest_first(state).len(), KEPT_LOGS + 1);
        assert!(kept.log_path().exists() && !gone[0].exists());
        assert_eq!(find_log(state, Some(&name("gone"))).unwrap().1, newest);
    }
}
