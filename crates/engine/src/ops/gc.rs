//! Frees the space of what nobody needs, in every project.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use common::{
    Context, Error, Result,
    time::{from_millis, now_millis},
};
use image::Freed;
use policy::Place;
use workspace::{Journal, forget_snapshot, remove_unused_layers};

use crate::{
    launch::recover,
    remote::{discard_orphaned_runs, forget_sent_files},
    steps::free_step_cache,
    store::{
        Name, ProjectContext, ProjectState, SandboxLock, UserDirs, empty_trash, free_system_layers,
        kits_folder, prune_logs,
    },
    supervisor::remove_abandoned_cgroups,
};

/// What a garbage collection removed.
#[derive(Default)]
pub struct Collected {
    /// The sandboxes that were discarded, each with its project's path.
    pub sandboxes: Vec<(Name, PathBuf)>,
    /// The projects whose snapshot was dropped.
    pub snapshots: Vec<PathBuf>,
    /// The layers of images and of set-up that were removed.
    pub system_layers: Freed,
    /// The place of each run that had been left on another machine.
    pub far_runs: Vec<Place>,
    /// What went wrong. One failure does not stop the rest.
    pub failures: Vec<Error>,
}

/// Removes unused layers, snapshots, images and logs. Kept work goes only with `older_than`, and only if it
/// has not been used for that long.
pub fn collect_garbage(dirs: &UserDirs, older_than: Option<Duration>) -> Collected {
    let mut collected = Collected::default();
    let mut projects = Vec::new();
    for state in ProjectState::all(dirs) {
        match state {
            Ok(state) => match remove_old_work(&state, dirs, older_than, &mut collected) {
                Ok(()) => projects.push(state),
                Err(error) => collected.failures.push(error),
            },
            Err(error) => collected.failures.push(error),
        }
    }
    // This waits until all sandboxes have gone, since one may have used several projects' layers.
    for state in &projects {
        if let Err(error) = free_space(state, older_than, &mut collected) {
            collected.failures.push(error);
        }
    }
    match free_system_layers(dirs) {
        Ok(freed) => collected.system_layers = freed,
        Err(error) => collected.failures.push(error),
    }
    for state in &projects {
        if let Err(error) = free_step_cache(state, dirs) {
            collected.failures.push(error);
        }
    }
    if let Err(error) = runtime::remove_unused_kits(&kits_folder(dirs)) {
        collected.failures.push(error);
    }
    if let Err(error) = runtime::rootfs::remove_unused_folder_layers(&dirs.own_folder_layers()) {
        collected.failures.push(error);
    }
    if let Err(error) = machine::remove_unused(&dirs.machine_parts()) {
        collected.failures.push(error);
    }
    if let Err(error) = remove_files(&dirs.pulled_blobs()) {
        collected.failures.push(error);
    }
    for outcome in discard_orphaned_runs(dirs) {
        match outcome {
            Ok(place) => collected.far_runs.push(place),
            Err(error) => collected.failures.push(error),
        }
    }
    remove_abandoned_cgroups();
    collected
}

/// Empties a cache whose readers keep their files open, and so do not mind.
fn remove_files(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match fs::remove_file(entry.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.cannot_at("remove", entry.path())?,
        }
    }
    Ok(())
}

fn remove_old_work(
    state: &ProjectState,
    dirs: &UserDirs,
    older_than: Option<Duration>,
    collected: &mut Collected,
) -> Result<()> {
    // The project may have gone, or have become part of another.
    if let Ok(context) = ProjectContext::find(&state.root, dirs.clone())
        && context.project.root == state.root
    {
        recover(&context)?;
    }
    discard_old_sandboxes(state, older_than, collected)?;
    if let Some(age) = older_than {
        agents::remove_old_transcripts(state, age)?;
    }
    Ok(())
}

fn free_space(
    state: &ProjectState,
    older_than: Option<Duration>,
    collected: &mut Collected,
) -> Result<()> {
    free_layers(state, older_than, collected)?;
    prune_logs(state);
    empty_trash(state)
}

/// Also reports each record that cannot be read.
fn discard_old_sandboxes(
    state: &ProjectState,
    older_than: Option<Duration>,
    collected: &mut Collected,
) -> Result<()> {
    for (name, sandbox) in state.sandboxes() {
        let sandbox = match sandbox {
            Ok(sandbox) => sandbox,
            Err(error) => {
                collected.failures.push(error);
                continue;
            }
        };
        // It goes with the rest of its sandbox, which its first project judges.
        if sandbox.is_linked() {
            continue;
        }
        let idle_time = sandbox.last_used().elapsed().unwrap_or_default();
        if older_than.is_some_and(|limit| idle_time >= limit) && !sandbox.is_running() {
            SandboxLock::acquire(state, &name)?.discard()?;
            collected.sandboxes.push((name, state.root.clone()));
        }
    }
    Ok(())
}

/// Forgets an old apply and an unused snapshot, and deletes the layers that nothing needs.
fn free_layers(
    state: &ProjectState,
    older_than: Option<Duration>,
    collected: &mut Collected,
) -> Result<()> {
    let store = state.lock()?;
    if let Some(note) = state.undo_note()? {
        let age = Duration::from_millis(now_millis().saturating_sub(note.applied));
        if older_than.is_some_and(|limit| age >= limit) {
            Journal::new(&store).forget()?;
        }
    }
    if let Some(limit) = older_than {
        state.forget_live_runs(
            &store,
            from_millis(now_millis().saturating_sub(limit.as_millis() as u64)),
        )?;
    }
    // A snapshot is only a cache. It is dropped when no sandbox shares it.
    if state.names().is_empty() && !Journal::may_need_recovery(state.folder()) {
        forget_sent_files(state)?;
        let had_snapshot = forget_snapshot(&store)?;
        if had_snapshot {
            collected.snapshots.push(state.root.clone());
        }
    }
    remove_unused_layers(&store, || state.layers_in_use())
}
