//! Reverses the last apply, and gives its changes back to a sandbox.
//!
//! The host may hold the only copy of those changes by now. So they wait in a sandbox again before
//! the host is touched. If the undo is cut short, that sandbox only offers what the host has already.

use audit::Event;
use common::{Error, Result, record::Durability, time::now_millis};
use workspace::{
    ChangeSet, Journal, LayerId, LayerStore, relative_path, undo_jointly, write_reverse_base_layer,
};

use super::undo_home::give_back_home;
use crate::{
    client::Paused,
    host::snapshot::{finish_undo, snapshot_host},
    store::{
        Group, HomeLayers, JointProject, Link, Name, ProjectContext, RecordData, SandboxLock,
        SandboxRecord, UndoNote, lock_projects,
    },
};

/// How an undo went.
pub enum UndoOutcome {
    /// The apply was reversed, and its changes wait in this sandbox again.
    Undone(Name),
    /// A live run was reversed.
    RunUndone {
        /// The sandbox in which its changes wait. There is none if the host had none of them left.
        sandbox: Option<Name>,
        /// What stays of it, because the user has built on it.
        remainders: Vec<String>,
    },
    /// Nothing was done, because these things have changed since the apply.
    Blocked(Vec<String>),
}

/// Reverses the project's last apply, in every project that it changed or in none.
pub(super) fn undo_apply(context: &ProjectContext) -> Result<UndoOutcome> {
    // Everyone locks a sandbox before its projects, so the note is read again under their locks.
    let note = context.state.undo_note()?.ok_or_else(Journal::nothing_to_undo)?;
    let paused = Paused::acquire_group(context, &note.name).ok();
    let mut projects = note.projects.clone();
    if projects.is_empty() {
        projects.push(JointProject { link: context.state.link_to(&note.name), changed: true });
    }
    let contexts: Vec<_> = projects.iter().map(|project| context.linked(&project.link)).collect();
    let stores = lock_projects(contexts.iter().map(|context| &context.state))?;

    let mut undos = Vec::new();
    let mut obstacles = Vec::new();
    for ((project, other), store) in projects.iter().zip(&contexts).zip(&stores) {
        let journal = Journal::new(store);
        journal.recover()?;
        let prefix = relative_path(&context.project.root, &other.project.root);
        let is_current = prefix.as_os_str().is_empty();
        let place = if is_current { String::new() } else { format!("in {}, ", prefix.display()) };
        match other.state.undo_note()?.filter(|found| found.applied == note.applied) {
            Some(note) => {
                let found = journal.obstacles_to_undo()?;
                obstacles.extend(found.iter().map(|obstacle| format!("{place}{obstacle}")));
                undos.push(Undo::new(other, store, note, project.changed)?);
            }
            None if project.changed || is_current => return Err(not_the_last_apply(other)),
            None => {}
        }
    }
    if !obstacles.is_empty() {
        return Ok(UndoOutcome::Blocked(obstacles));
    }

    let records = undo_locked(&undos, paused.as_ref().map(|(_, group)| group))?;
    records[0].try_log(&Event::Undone);
    let is_current = |undo: &Undo<'_>| undo.context.project.root == context.project.root;
    let current = undos.iter().position(is_current).unwrap_or(0);
    Ok(UndoOutcome::Undone(records[current].name.clone()))
}

fn not_the_last_apply(context: &ProjectContext) -> Error {
    let root = context.project.root.display();
    Error::new(format!("nothing was undone, because that apply is no longer the last in {root}"))
        .hint("an apply is undone in all its projects or in none; reverse its changes with git")
}

/// Gives the changes back, and reverses them on the host. Returns the records that now hold them.
/// `group` is the sandbox that has the name of the one that was applied.
fn undo_locked(undos: &[Undo<'_>], group: Option<&Group>) -> Result<Vec<SandboxRecord>> {
    if let Some(group) = group
        && let Some(records) = give_back_to_group(undos, group)?
    {
        reverse_on_host(undos, &records)?;
        return Ok(records);
    }

    let (mut records, _locks) = give_back_to_new_group(undos)?;
    reverse_on_host(undos, &records)?;
    for (undo, sandbox) in undos.iter().zip(&mut records) {
        if undo.reverse.is_none() {
            // Only the host itself can still say what it held before the apply.
            finish_undo(undo.context, sandbox, undo.store)?;
        }
    }
    Ok(records)
}

/// Returns the sandbox's record for each undo, or `None` unless all the changes now wait in it.
fn give_back_to_group(undos: &[Undo<'_>], group: &Group) -> Result<Option<Vec<SandboxRecord>>> {
    let mut records = Vec::new();
    for undo in undos {
        let root = &undo.context.project.root;
        let member = group.members.iter().find(|member| member.context.project.root == *root);
        let Some(mut sandbox) = member.map(|member| member.sandbox.clone()) else { continue };
        // Another sandbox may have taken the name since.
        if sandbox.data.created != undo.note.before.created {
            continue;
        }
        let has_the_changes = undo.give_back_to(&mut sandbox)?;
        if has_the_changes || !undo.changes_host {
            records.push(sandbox);
        }
    }
    Ok(if records.len() == undos.len() { Some(records) } else { None })
}

/// Makes a sandbox with a record for each undo. Returns those, and their locks.
pub(super) fn give_back_to_new_group(
    undos: &[Undo<'_>],
) -> Result<(Vec<SandboxRecord>, Vec<SandboxLock>)> {
    let mut records: Vec<SandboxRecord> = Vec::new();
    let mut locks = Vec::new();
    for undo in undos {
        let first = records.first().map(|first| undos[0].context.state.link_to(&first.name));
        let (sandbox, lock) = undo.give_back_to_new_sandbox(first)?;
        if let Some(first) = records.first_mut() {
            first.data.with.push(undo.context.state.link_to(&sandbox.name));
            first.save(Durability::Synced)?;
        }
        records.push(sandbox);
        locks.push(lock);
    }
    Ok((records, locks))
}

/// Reverses the apply in the projects, now that its changes have gone back to these records.
fn reverse_on_host(undos: &[Undo<'_>], records: &[SandboxRecord]) -> Result<()> {
    let mut journals = Vec::new();
    for (undo, sandbox) in undos.iter().zip(records) {
        let journal = Journal::new(undo.store);
        // Commits that wait under `refs/cofferdam/` are on no branch of the host. So a sandbox that
        // has been synced with the host since, or made anew from it, does not offer them again.
        if sandbox.data.base != undo.note.before.base {
            journal.keep_waiting_commits()?;
        }
        journals.push(journal);
    }
    undo_jointly(&journals)
}

/// The undo in one project, under that project's lock.
pub(super) struct Undo<'a> {
    pub context: &'a ProjectContext,
    pub store: &'a LayerStore,
    note: UndoNote,
    /// Whether the apply changed this project, and not only others.
    changes_host: bool,
    /// The changes from the sandbox's base after the apply to its base before. `None` if those
    /// layers have gone, as they may have for a note of format version 1.
    reverse: Option<ChangeSet>,
}

impl<'a> Undo<'a> {
    /// Prepares an undo whose changes only the host has.
    pub(super) fn from_host(
        context: &'a ProjectContext,
        store: &'a LayerStore,
        note: UndoNote,
    ) -> Self {
        Self { context, store, note, changes_host: true, reverse: None }
    }

    fn new(
        context: &'a ProjectContext,
        store: &'a LayerStore,
        note: UndoNote,
        changes_host: bool,
    ) -> Result<Self> {
        let mut undo = Self { context, store, note, changes_host, reverse: None };
        if undo.note.layers().iter().all(|layer| store.path_of(*layer).exists()) {
            let mut reverse = undo.changes_from_applied(&undo.note.before.base)?;
            reverse.pin(|_| true)?;
            undo.reverse = Some(reverse);
        }
        Ok(undo)
    }

    /// Finds what differs between the base that the apply left and these layers.
    fn changes_from_applied(&self, layers: &[LayerId]) -> Result<ChangeSet> {
        jail::raise_open_file_limit();
        let applied = self.store.view(&self.note.base_after)?;
        let other = self.store.view(layers)?;
        ChangeSet::between(applied, other, &self.context.project, self.note.before.concealed(), &[])
    }

    /// Takes the apply out of the base of the sandbox and of its checkpoints. Returns whether the
    /// changes now wait in it, which they do not if it was rewound to a time before they were made.
    fn give_back_to(&self, sandbox: &mut SandboxRecord) -> Result<bool> {
        let Some(reverse) = &self.reverse else { return Ok(false) };
        let before = &self.note.before;
        let data = &mut sandbox.data;
        if self.note.removed {
            // A kill came before the sandbox was removed, or after an earlier undo brought it back.
            return Ok(data.base == before.base && data.lower.starts_with(&before.lower));
        }

        let mut mender = BaseMender { store: self.store, note: &self.note, reverse, layer: None };
        for checkpoint in &mut data.checkpoints {
            mender.remove_apply(&mut checkpoint.base, &mut checkpoint.last_apply)?;
        }
        let held_the_apply = mender.remove_apply(&mut data.base, &mut data.last_apply)?;
        if mender.layer.is_some() {
            self.store.sync_layers()?;
        }
        give_back_home(sandbox, &self.note, self.store)?;
        sandbox.save(Durability::Synced)?;
        if held_the_apply {
            return Ok(true);
        }
        // Its files must be as the apply left them, and count as changes.
        let has_the_files = !self.changes_from_applied(&sandbox.data.stack())?.overlaps(reverse);
        Ok(has_the_files && sandbox.data.base == before.base)
    }

    /// Brings back the sandbox that the apply removed. Any other has gone since, so the new one
    /// gets the host's files as they are now, on a base without the apply. `first` leads to its
    /// record in the first project, unless this is that one.
    fn give_back_to_new_sandbox(
        &self,
        first: Option<Link>,
    ) -> Result<(SandboxRecord, SandboxLock)> {
        let mut data = RecordData {
            last_used: now_millis(),
            disposable: false,
            started_in_boot: None,
            last_apply: None,
            last_copy: Vec::new(),
            with: Vec::new(),
            part_of: first,
            ..self.note.before.clone()
        };
        if self.note.removed && self.reverse.is_some() {
            data.freeze_upper(self.store)?;
        } else {
            data.checkpoints.clear();
            data.own_system = Default::default();
            data.lower = snapshot_host(self.context, &mut data, self.store)?;
            data.base = data.lower.clone();
            if let Some(reverse) = &self.reverse {
                data.base.push(write_reverse_base_layer(self.store, reverse)?);
            }
            self.store.sync_layers()?;
        }
        data.upper = self.store.empty_layer()?;

        let state = &self.context.state;
        // Its name may have been taken since.
        let lock = SandboxLock::create_preferring(state, &self.note.name, self.store)?;
        let mut sandbox = SandboxRecord::new(state.folder(), &lock.name, data);
        sandbox.data.release_home();
        if let Some(applied) = self.note.home_base_after.filter(|_| !self.note.removed) {
            sandbox.data.set_home_layers(HomeLayers::unchanged(applied));
            give_back_home(&mut sandbox, &self.note, self.store)?;
        }
        sandbox.save(Durability::Synced)?;
        Ok((sandbox, lock))
    }
}

/// Takes an apply out of the bases that hold its result.
struct BaseMender<'a> {
    store: &'a LayerStore,
    note: &'a UndoNote,
    reverse: &'a ChangeSet,
    /// The layer that reverses the apply. It is made when a base first needs it.
    layer: Option<LayerId>,
}

impl BaseMender<'_> {
    /// Mends one base, and returns whether it held the apply.
    fn remove_apply(
        &mut self,
        base: &mut Vec<LayerId>,
        last_apply: &mut Option<u64>,
    ) -> Result<bool> {
        if *base == self.note.base_after {
            base.clone_from(&self.note.before.base);
        } else if *last_apply == Some(self.note.applied) {
            if self.layer.is_none() {
                self.layer = Some(write_reverse_base_layer(self.store, self.reverse)?);
            }
            base.extend(self.layer);
        } else {
            return Ok(false);
        }
        *last_apply = None;
        Ok(true)
    }
}
