//! One project's part of an apply, from the choice of its changes to the sandbox's new record.

use std::{mem, path::PathBuf};

use common::{Result, record::Durability};
use workspace::{
    Chosen, History, Journal, LayerStore, MergeOptions, Plan, ProjectApply, RepositoryUpdate,
    choose_changes, write_base_layer,
};

use super::{
    home::HomeApply,
    outcome::Applied,
    pinned::{ProjectReview, Review},
    seen::{Expected, carry_seen_over, check_seen},
};
use crate::{
    host::secrets::target_secrets,
    store::{JointProject, Member, SandboxRecord, UndoNote},
    sync::OnConflict,
};

/// What an apply does in one project. Its methods are listed in the order in which they are called.
pub(super) struct PlannedApply<'a> {
    project: &'a ProjectReview,
    store: &'a LayerStore,
    chosen: Chosen<'a>,
    /// The histories that may be applied.
    histories: Vec<&'a History>,
    /// `None` if the project's folder has gone, and nothing is to be written there.
    plan: Option<Plan<'a>>,
    /// In the first project, the changes to the agent's files. Their steps are part of `plan`.
    home: Option<HomeApply<'a>>,
    /// The references that are still to be moved.
    advances: Vec<RepositoryUpdate>,
    /// The histories that will have nothing left to apply.
    finished: Vec<&'a History>,
    /// The sandbox's record, as an undo is to bring it back.
    before: SandboxRecord,
    /// Its record once the apply is done.
    after: SandboxRecord,
    /// What becomes of the changes. Its paths are relative to this project.
    outcome: Applied,
}

impl<'a> PlannedApply<'a> {
    /// Chooses the changes, checks that they were shown, and merges them with the host's in memory.
    pub(super) fn new(
        review: &'a Review,
        project: &'a ProjectReview,
        store: &'a LayerStore,
        expected: &Expected,
        on_conflict: OnConflict,
    ) -> Result<Self> {
        let chosen = choose_changes(&project.set, &project.selection)?;
        let mut histories = check_seen(review, project, expected, &chosen)?;
        // Whoever names paths in other projects only has not asked for this one's commits.
        if project.selection.exact && !review.selection.exact {
            histories.retain(|history| history.is_empty());
        }
        let mut plan = plan_merge(project, &chosen, on_conflict)?;
        let mut home = None;
        if let Some(part) = &review.home
            && part.member.context.project.root == project.member.context.project.root
        {
            home = Some(HomeApply::new(review, part, expected, on_conflict, plan.as_mut())?);
        }
        Ok(Self {
            plan,
            home,
            outcome: Applied::from_choice(&project.set, &chosen),
            before: project.member.sandbox.clone(),
            after: project.member.sandbox.clone(),
            advances: Vec::new(),
            finished: Vec::new(),
            project,
            store,
            chosen,
            histories,
        })
    }

    /// Moves this project's conflicts into the outcome of the whole apply.
    pub(super) fn take_conflicts(&mut self, whole: &mut Applied) {
        if let Some(plan) = &mut self.plan {
            let conflicts = mem::take(&mut plan.conflicts);
            whole.add(Applied { conflicts, ..Applied::default() }, &self.project.set);
        }
        if let Some(home) = &mut self.home {
            home.take_conflicts(whole);
        }
    }

    /// Copies commits to the host, where nothing refers to them yet, and notes what becomes of each
    /// history.
    pub(super) fn import_commits(&mut self) -> Result<()> {
        let ProjectReview { member, selection, .. } = self.project;
        let takes_all_files = self.takes_all_files();
        for &history in &self.histories {
            let unaccepted_flags: Vec<_> = history
                .all_flags()
                .filter(|(path, _)| !selection.flagged && !selection.names(path))
                .cloned()
                .collect();
            let is_accepted = takes_all_files && unaccepted_flags.is_empty();
            let imported = workspace::plan_import(
                history,
                &member.context.project,
                member.sandbox.name.as_str(),
                is_accepted,
                self.store.folder(),
            )?;
            if let Some((advance, arrival)) = imported {
                if !advance.is_empty() {
                    self.advances.push(advance);
                }
                self.outcome.arrivals.push(arrival);
            }

            if let Some(reason) = &history.refusal {
                self.outcome.refused.push((history.location.worktree.clone(), reason.clone()));
            } else if is_accepted || history.is_empty() {
                self.finished.push(history);
            } else if takes_all_files {
                // Where the files were not all accepted, they already say why the branch waits.
                self.outcome.held_in_commits.extend(unaccepted_flags);
            }
        }
        Ok(())
    }

    /// Says whether the sandbox will have nothing left for this project.
    pub(super) fn leaves_nothing(&self) -> bool {
        self.takes_all_files()
            && self.finished.len() == self.project.histories.len()
            && self.outcome.ignored_by_sandbox.is_empty()
            && self.outcome.edited_secret_files.is_empty()
            && self.home.as_ref().is_none_or(HomeApply::leaves_nothing)
    }

    /// Hands the sandbox's layers to the undo note. If a kill leaves the sandbox, it must not write to them.
    pub(super) fn freeze_for_removal(&mut self) -> Result<()> {
        self.before.data.freeze_upper(self.store)?;
        self.before.save(Durability::Synced)
    }

    /// Adds the chosen changes to the sandbox's next base, so that they no longer count as changes.
    pub(super) fn add_to_base(&mut self) -> Result<()> {
        if let Some(home) = &self.home {
            home.add_to_base(&mut self.after, self.store)?;
        }
        if self.chosen.choices.is_empty() && self.finished.is_empty() {
            return Ok(());
        }
        let files = self.finished.iter().flat_map(|history| &history.reference_files);
        let references: Vec<_> = files.map(PathBuf::as_path).collect();
        let layer =
            write_base_layer(self.store, &self.project.set, &self.chosen.choices, &references)?;
        self.after.data.add_to_base(layer, self.store)?;
        // Otherwise the journal syncs them, with its own files.
        if !self.changes_host() {
            self.store.sync_layers()?;
        }
        Ok(())
    }

    /// Moves what becomes of this project's changes into the outcome of the whole apply.
    pub(super) fn take_outcome(&mut self, whole: &mut Applied) {
        let mut outcome = mem::take(&mut self.outcome);
        if let Some(plan) = &self.plan {
            outcome.merged.clone_from(&plan.merged);
            outcome.marked.clone_from(&plan.marked);
            outcome.lost_secrets.clone_from(&plan.lost_secrets);
            outcome.broken_links = plan.broken_links();
        }
        whole.add(outcome, &self.project.set);
        if let Some(home) = &mut self.home {
            home.take_outcome(whole);
        }
    }

    /// Says whether any file or reference of this project is to change.
    pub(super) fn changes_host(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| !plan.is_empty() || !self.advances.is_empty())
    }

    /// Says whether the apply becomes this project's last one. `undo` must find it from the first
    /// project and from the current one. Any other that it leaves alone keeps its own last apply.
    pub(super) fn needs_undo_note(&self) -> bool {
        let member = &self.project.member;
        let is_first = member.sandbox.data.part_of.is_none();
        self.changes_host() || self.plan.is_some() && (is_first || member.is_current())
    }

    /// Describes this project for the undo notes of all.
    pub(super) fn as_joint_project(&self) -> JointProject {
        let link = self.project.member.context.state.link_to(&self.before.name);
        JointProject { link, changed: self.changes_host() }
    }

    /// Returns what the project's journal is to carry out, for an apply at `time` over `projects`.
    pub(super) fn for_journal(
        &mut self,
        time: u64,
        projects: &[JointProject],
        whole: &Applied,
    ) -> Option<ProjectApply<'_, UndoNote>> {
        self.after.data.last_apply = Some(time);
        Some(ProjectApply {
            journal: Journal::new(self.store),
            repositories: mem::take(&mut self.advances),
            plan: self.plan.as_ref()?,
            note: UndoNote {
                name: self.before.name.clone(),
                before: self.before.data.clone(),
                base_after: self.after.data.base.clone(),
                home_base_after: self.after.data.home_layers().map(|layers| layers.base),
                removed: whole.removed,
                applied: time,
                projects: projects.to_vec(),
            },
        })
    }

    /// Saves the record of a sandbox that is kept.
    pub(super) fn save(&self) -> Result<()> {
        self.after.save(Durability::Synced)?;
        if let Some(home) = &self.home {
            home.carry_seen_over()?;
        }
        carry_seen_over(self.project, &self.chosen, &self.finished)
    }

    fn takes_all_files(&self) -> bool {
        self.chosen.skipped.is_empty() && !self.chosen.passed_over
    }
}

fn plan_merge<'a>(
    project: &'a ProjectReview,
    chosen: &Chosen<'_>,
    on_conflict: OnConflict,
) -> Result<Option<Plan<'a>>> {
    let Member { context, sandbox, .. } = &project.member;
    let root = &context.project.root;
    if chosen.choices.is_empty() && !root.exists() {
        return Ok(None);
    }
    let merging = MergeOptions {
        labels: ["host", "sandbox"],
        markers: on_conflict == OnConflict::WriteMarkers,
        keeps_ignored_files: false,
        secrets: Some(target_secrets(context, &sandbox.data)?),
    };
    Plan::new(&project.set, &chosen.choices, root, merging).map(Some)
}
