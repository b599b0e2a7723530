//! Carries the host's files into the sandbox, by the same steps as `sync`.
//!
//! A layer that is mounted must not change, so they are written through the sandbox's own mount.
//! That also lets its programs' watchers see them.

use std::path::{Path, PathBuf};

use audit::Side;
use common::{Result, record::Durability};
use workspace::{
    Change, ChangeSet, Ignored, IntakeLayer, LayerId, LayerStore, PathSet, Plan, TREE,
    read_withheld_secrets, remove_tree, write_base_layer,
};

use super::{
    backlog::Delay,
    crossing::{Attempt, Left, cross, hold_unfinished, merge_options},
    notices::Subject,
    project::LiveProject,
};
use crate::{
    host::{secrets::record_placeholders, snapshot::snapshot_host},
    store::SandboxRecord,
};

impl LiveProject<'_> {
    /// Merges what the host has at these paths into the sandbox, with its secrets masked.
    pub(super) fn carry_files_in(
        &mut self,
        paths: &PathSet,
        attempt: &mut Attempt,
    ) -> Result<Left> {
        let (store, mut sandbox) = self.lock()?;
        let paths = if paths.is_everything() { &self.scan_host(&store, &sandbox)? } else { paths };
        let base = store.view(&sandbox.data.base)?;
        let taken = self.intake(&sandbox).take_files(&store, &base, paths)?;
        let Some(layer) = taken.layer else { return Ok(Left::default()) };

        let merged = self
            .learn_secrets(&taken, &mut sandbox)
            .and_then(|()| self.merge_in(layer, paths, attempt, &mut sandbox, &store));
        remove_tree(&store.path_of(layer))?;
        let mut left = merged?;
        left.delayed.extend(taken.unfinished.into_iter().map(|path| (path, Delay::Busy)));
        Ok(left)
    }

    /// Finds the paths at which the host differs from the base, when no watcher can tell.
    fn scan_host(&self, store: &LayerStore, sandbox: &SandboxRecord) -> Result<PathSet> {
        let newer = snapshot_host(&self.context, &mut sandbox.data.clone(), store)?;
        let set = self.host_changes(&PathSet::everything(), &newer, sandbox)?;
        let mut paths = PathSet::default();
        paths.extend(set.changes.iter().map(|change| &change.path));
        Ok(paths)
    }

    /// Finds what differs at these paths between the sandbox's base and a `newer` stack of the host's.
    pub(super) fn host_changes(
        &self,
        paths: &PathSet,
        newer: &[LayerId],
        sandbox: &SandboxRecord,
    ) -> Result<ChangeSet> {
        let old = sandbox.view(&sandbox.data.base)?;
        let new = sandbox.view(newer)?;
        ChangeSet::within(
            paths,
            old,
            new,
            &self.context.project,
            sandbox.data.concealed(),
            &self.user_ignores,
        )
    }

    /// Gives the leak guard the host's new secrets, and records their placeholders. That must come
    /// before the sandbox gets them, or a kill could leave a placeholder that nothing restores.
    fn learn_secrets(&mut self, taken: &IntakeLayer, sandbox: &mut SandboxRecord) -> Result<()> {
        if taken.secret_files.is_empty() {
            return Ok(());
        }
        let data = &mut sandbox.data;
        data.withheld.extend(taken.secret_files.iter().map(|path| Path::new(TREE).join(path)));
        data.withheld.sort();
        data.withheld.dedup();
        let secrets = read_withheld_secrets(&self.context.project, &data.withheld, &self.rules)?;
        for secret in record_placeholders(data, &secrets) {
            self.services.vault.register(secret);
        }
        for path in &taken.left_out {
            let shown = self.notices.shown(path);
            let text = format!(
                "{shown} does not go into the sandbox: it holds a secret that cannot be masked"
            );
            self.notices.tell(Subject::File(path.clone()), text);
        }
        sandbox.save(Durability::Cached)
    }

    /// Merges the changes that `layer` makes to the base into the sandbox's files.
    fn merge_in(
        &mut self,
        layer: LayerId,
        paths: &PathSet,
        attempt: &mut Attempt,
        sandbox: &mut SandboxRecord,
        store: &LayerStore,
    ) -> Result<Left> {
        let mut set =
            self.host_changes(paths, &[&sandbox.data.base[..], &[layer]].concat(), sandbox)?;
        attempt.begin(&set);
        set.pin(|change| !is_ignored_folder(change) && !attempt.is_set_aside(&change.path))?;
        if !set.changes.iter().any(Change::is_examined) {
            return Ok(Left::default());
        }
        // With its processes stopped, the sandbox cannot write a file between our look at it and
        // its replacement. One that it has open already is held back.
        let services = self.services;
        let frozen = services.instance.freeze();
        services.fetch_files()?;
        hold_unfinished(&mut set, &[&store.path_of(sandbox.data.upper).join(TREE)]);
        let options = || Ok(merge_options(Side::Sandbox, None));
        let mut left = cross(&mut set, &self.mounted.path(), options, |set, chosen, plan| {
            let layer = write_base_layer(store, set, &chosen.choices, &[])?;
            self.write_inside(plan, sandbox)?;
            let written =
                chosen.choices.iter().map(|choice| Path::new(TREE).join(&choice.change.path));
            services.store_files(&self.context, written)?;
            drop(frozen);
            self.log(Side::Sandbox, chosen);
            for choice in &chosen.choices {
                self.deletions.note_host_edit(&choice.change.path);
            }
            self.advance_base(layer, sandbox, store)
        })?;
        // Both sides rewrite their own build output, and that is nobody's conflict.
        let is_output = |path: &PathBuf| {
            set.find(path).is_some_and(|change| change.ignored != Ignored::No)
                && !set.concealed.withheld.contains(path)
        };
        left.waiting.retain(|path, _| !is_output(path));
        Ok(left)
    }

    /// Writes a plan into the sandbox, or nothing if that fails.
    fn write_inside(&self, plan: &Plan<'_>, sandbox: &SandboxRecord) -> Result<()> {
        let journal = sandbox.sync_journal();
        journal.open()?;
        let written = jail::as_sandbox_user(|| journal.carry_out(plan));
        if written.is_err() {
            jail::as_sandbox_user(|| journal.roll_back(&self.mounted.path()))?;
        }
        journal.close()?;
        written
    }
}

fn is_ignored_folder(change: &Change) -> bool {
    change.ignored != Ignored::No && change.new.is_some_and(|entry| entry.is_folder())
}
