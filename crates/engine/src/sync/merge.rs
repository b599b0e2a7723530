//! The two stages of a sync, and recovery from an interruption of either.

use std::{os::fd::AsFd, path::PathBuf};

use audit::Event;
use common::{
    Result,
    record::{self, Durability},
};
use workspace::{
    ChangeSet, Conflict, HostCommits, LayerId, LayerStore, MergeOptions, Plan, choose_all_changes,
    remove_tree, remove_unused_layers,
};

use super::mounted::{Mounted, with_mounted};
use crate::{
    host::{
        commits::{BRANCH_NOT_MERGED, NOT_MERGED_NOTICE, script_arguments},
        mounted::MountedProject,
        snapshot::snapshot_host,
    },
    store::{Group, Member, Name, ProjectContext},
};

/// What to do when both sides have changed the same lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// Change nothing, and report the conflicts.
    #[default]
    Stop,
    /// Write both versions, between conflict markers.
    WriteMarkers,
}

/// What a sync did.
#[derive(Default)]
pub struct Synced {
    /// The files that could not be merged. If there are any, nothing was changed.
    pub conflicts: Vec<Conflict>,
    /// How many of the host's changes came in.
    pub changes: usize,
    /// The files that were written with conflict markers.
    pub marked: Vec<PathBuf>,
    /// Whether any of the host's commits came in.
    pub has_commits: bool,
    /// What went wrong with those commits.
    pub notices: Vec<String>,
}

/// Merges the host's newer files and commits into a sandbox, for each of its projects. A stopped
/// sandbox is started for this, so the process must have one thread.
pub fn sync(context: &ProjectContext, name: &Name, on_conflict: OnConflict) -> Result<Synced> {
    with_mounted(context, name, |mounted| {
        let group = Group::find(context, name)?;
        let stores = group.lock()?;
        let mut sessions = Vec::new();
        for (member, store) in group.members.into_iter().zip(&stores) {
            let mut session = SyncSession::new(member, store, mounted)?;
            session.recover(mounted)?;
            // A folder that is not on the host has nothing newer.
            if session.member.context.project.root.exists() {
                sessions.push(session);
            }
        }
        sync_projects(&mut sessions, mounted, on_conflict)
    })
}

/// Finishes or rolls back a sync that was killed. Returns what the user should be told.
pub fn recover_sync(context: &ProjectContext, name: &Name) -> Result<Option<String>> {
    let is_unfinished = |member: &Member| member.sandbox.sync_journal().exists();
    let is_needed = context.state.sync_journal(name).exists()
        || Group::find(context, name).is_ok_and(|group| group.members.iter().any(is_unfinished));
    if !is_needed {
        return Ok(None);
    }
    with_mounted(context, name, |mounted| {
        let group = Group::find(context, name)?;
        let stores = group.lock()?;
        let mut notices = Vec::new();
        for (member, store) in group.members.into_iter().zip(&stores) {
            notices.extend(SyncSession::new(member, store, mounted)?.recover(mounted)?);
        }
        Ok(if notices.is_empty() { None } else { Some(notices.join("; ")) })
    })
}

/// Plans the merge in every project, and carries them all out unless one has a conflict.
fn sync_projects(
    sessions: &mut [SyncSession<'_>],
    mounted: &mut Mounted,
    on_conflict: OnConflict,
) -> Result<Synced> {
    let mut all_incoming = Vec::new();
    for session in &mut *sessions {
        all_incoming.push(session.read_host()?);
    }
    let mut synced = Synced::default();
    let mut plans = Vec::new();
    for (session, Incoming { changes, .. }) in sessions.iter().zip(&all_incoming) {
        let mut plan = session.plan(changes, on_conflict)?;
        for conflict in plan.conflicts.drain(..) {
            synced.conflicts.push(Conflict { path: changes.shown(&conflict.path), ..conflict });
        }
        plans.push(plan);
    }
    if !synced.conflicts.is_empty() {
        return Ok(synced);
    }
    for ((session, incoming), plan) in sessions.iter_mut().zip(&all_incoming).zip(&plans) {
        let part = session.merge(mounted, incoming, plan)?;
        synced.changes += part.changes;
        synced.has_commits |= part.has_commits;
        synced.notices.extend(part.notices);
        synced.marked.extend(plan.marked.iter().map(|path| incoming.changes.shown(path)));
    }
    Ok(synced)
}

/// What the host has for one project that the sandbox lacks.
struct Incoming {
    /// The host's files as they are now.
    newer: Vec<LayerId>,
    /// How they differ from the sandbox's base.
    changes: ChangeSet,
}

/// One locked project of a frozen sandbox.
struct SyncSession<'a> {
    member: Member,
    store: &'a LayerStore,
    inside: MountedProject,
}

impl<'a> SyncSession<'a> {
    fn new(member: Member, store: &'a LayerStore, mounted: &Mounted) -> Result<Self> {
        Ok(Self {
            inside: MountedProject::open(mounted.root.as_fd(), &member.context)?,
            member,
            store,
        })
    }

    fn read_host(&mut self) -> Result<Incoming> {
        let newer = snapshot_host(&self.member.context, &mut self.member.sandbox.data, self.store)?;
        let mut changes = self.host_changes(&newer)?;
        changes.pin(|_| true)?;
        Ok(Incoming { newer, changes })
    }

    fn plan<'c>(&self, changes: &'c ChangeSet, on_conflict: OnConflict) -> Result<Plan<'c>> {
        let merging = MergeOptions {
            labels: ["sandbox", "host"],
            markers: on_conflict == OnConflict::WriteMarkers,
            keeps_ignored_files: true,
            secrets: None,
        };
        let project = self.inside.path();
        jail::as_sandbox_user(|| {
            Plan::new(changes, &choose_all_changes(changes), &project, merging)
        })
    }

    fn merge(
        &mut self,
        mounted: &mut Mounted,
        incoming: &Incoming,
        plan: &Plan<'_>,
    ) -> Result<Synced> {
        self.member.sandbox.sync_journal().open()?;
        if let Err(error) = merge_files(&mut self.member, mounted, plan, incoming.newer.clone()) {
            self.member.sandbox = self.member.context.state.open(&self.member.sandbox.name)?;
            // If the recovery fails too, the journal stays for the next command.
            let _ = self.recover(mounted);
            return Err(error);
        }
        let synced = self.finish(mounted, &incoming.changes)?;
        remove_unused_layers(self.store, || self.member.context.state.layers_in_use())?;
        Ok(synced)
    }

    /// Takes an unfinished sync forward or back, by the stage that it had reached.
    fn recover(&mut self, mounted: &mut Mounted) -> Result<Option<String>> {
        let sandbox = &self.member.sandbox;
        let journal = sandbox.sync_journal();
        if !journal.exists() {
            return Ok(None);
        }
        let interrupted = format!("a sync into the sandbox {} was interrupted", sandbox.name);
        if let Some(newer) = &sandbox.data.syncing_to {
            let changes = self.host_changes(newer)?;
            let mut notices = self.finish(mounted, &changes)?.notices;
            notices.insert(0, format!("{interrupted}, and has now been finished"));
            return Ok(Some(notices.join("; ")));
        }
        jail::as_sandbox_user(|| journal.roll_back(&self.inside.path()))?;
        mounted.store(&self.member.context)?;
        journal.close()?;
        Ok(Some(format!("{interrupted}; no file is half merged, and you can sync again")))
    }

    /// Finds what differs between the sandbox's base and the host's `newer` snapshot.
    fn host_changes(&self, newer: &[LayerId]) -> Result<ChangeSet> {
        let Member { context, sandbox, prefix } = &self.member;
        let mut changes = ChangeSet::between(
            self.store.view(&sandbox.data.base)?,
            self.store.view(newer)?,
            &context.project,
            sandbox.data.concealed(),
            &context.git_config().excludes,
        )?;
        changes.prefix.clone_from(prefix);
        Ok(changes)
    }

    /// The second stage: brings in the commits, and makes the newer snapshot the sandbox's base.
    fn finish(&mut self, mounted: &mut Mounted, changes: &ChangeSet) -> Result<Synced> {
        let Member { context, sandbox, .. } = &mut self.member;
        sandbox.sync_journal().commit()?;
        let scratch = sandbox.scratch_folder();
        remove_tree(&scratch)?;
        record::private_folder(&scratch)?;
        let mut synced = Synced { changes: changes.listed().count(), ..Synced::default() };
        for commits in workspace::host_commits(changes, &context.project, &scratch)? {
            synced.has_commits |= commits.has_commits();
            jail::as_sandbox_user(|| commits.write_lfs_objects(&mounted.root))?;
            mounted.store(context)?;
            synced.notices.extend(add_commits(mounted, context, &commits)?);
        }
        remove_tree(&scratch)?;

        if let Some(newer) = sandbox.data.syncing_to.take() {
            sandbox.data.base = newer;
        }
        sandbox.data.last_apply = context.state.undo_note()?.map(|note| note.applied);
        sandbox.save(Durability::Synced)?;
        sandbox.sync_journal().close()?;
        if sandbox.data.part_of.is_none() || synced.changes > 0 {
            sandbox.try_log(&Event::Synced { files: synced.changes });
        }
        Ok(synced)
    }
}

/// Adds the host's commits to one repository inside. Returns a notice if that did not work.
fn add_commits(
    mounted: &mut Mounted,
    context: &ProjectContext,
    commits: &HostCommits,
) -> Result<Option<String>> {
    let arguments = script_arguments(commits);
    let folder = context.project.root.join(&commits.location.worktree);
    let (exit, _) = mounted.connection.exec_with(arguments, &folder, |console| {
        console.run_unattended(commits.pack.as_fd(), None)
    })?;
    let notice = match exit.status {
        0 => return Ok(None),
        BRANCH_NOT_MERGED => NOT_MERGED_NOTICE.to_owned(),
        _ => format!(
            "the host's commits could not be added to the repository in {}",
            folder.display()
        ),
    };
    Ok(Some(notice))
}

/// The first stage: writes the merged files, and then records that they are all there.
fn merge_files(
    member: &mut Member,
    mounted: &mut Mounted,
    plan: &Plan<'_>,
    newer: Vec<LayerId>,
) -> Result<()> {
    let Member { context, sandbox, .. } = member;
    let journal = sandbox.sync_journal();
    jail::as_sandbox_user(|| journal.carry_out(plan))?;
    mounted.store(context)?;
    sandbox.data.syncing_to = Some(newer);
    sandbox.save(Durability::Synced)
}
