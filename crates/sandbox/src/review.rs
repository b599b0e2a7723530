//! Settling a sandbox's work: see it, apply it, or discard it.

use std::path::PathBuf;

use audit::Event;
use common::{Error, Result};
use workspace::{Change, ChangeSet, Conflict, Ignored, Journal, Patterns, Plan, View};

use crate::{Name, ProjectState, Sandbox, Site, store::Claim};

/// Which changes to apply.
#[derive(Default)]
pub struct Selection {
    /// Relative to the project. None means all.
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// The host has a file there that the sandbox never saw.
    Hidden,
    /// Only rules that the sandbox wrote ignore it.
    Ignored,
}

#[derive(Default)]
pub struct Applied {
    pub applied: usize,
    pub held: Vec<(PathBuf, Held)>,
    /// If there are any, nothing was applied.
    pub conflicts: Vec<Conflict>,
    pub ignored: usize,
    pub has_commits: bool,
    pub removed: bool,
}

impl Sandbox {
    pub fn changes(&self, site: &Site) -> Result<ChangeSet> {
        jail::raise_open_file_limit();
        self.changes_with(site, &site.git_config().excludes)
    }

    pub(crate) fn changes_with(&self, site: &Site, user_ignores: &[u8]) -> Result<ChangeSet> {
        let view = |layers| View::open(&self.layer_paths(layers));
        ChangeSet::between(
            view(&self.record.base)?,
            view(&self.record.stack())?,
            &site.project,
            user_ignores,
        )
    }

    pub fn apply(&self, site: &Site, selection: &Selection) -> Result<Applied> {
        let claim = Claim::take(&self.project, &self.name)?;
        let set = self.changes(site)?;
        let hidden = Patterns::new(&self.record.hidden);
        let mut outcome = Applied { has_commits: !set.histories.is_empty(), ..Applied::default() };
        let is_named =
            |change: &Change| selection.paths.iter().any(|path| change.path.starts_with(path));
        if let Some(path) = selection
            .paths
            .iter()
            .find(|path| !set.changes.iter().any(|change| change.path.starts_with(path)))
        {
            return Err(Error::new(format!("the sandbox has no change at {}", path.display()))
                .hint("see `cofferdam diff --stat`"));
        }
        let (mut chosen, mut passed_over) = (Vec::new(), false);
        for change in &set.changes {
            match change.ignored {
                _ if !selection.paths.is_empty() && !is_named(change) => {
                    passed_over |= change.ignored != Ignored::Yes && !change.implied
                }
                Ignored::Yes => outcome.ignored += usize::from(!change.implied),
                Ignored::BySandbox if change.implied => {}
                Ignored::BySandbox => outcome.held.push((change.path.clone(), Held::Ignored)),
                Ignored::No
                    if hidden
                        .cover(&change.path, change.new.is_some_and(|new| new.is_folder())) =>
                {
                    outcome.held.push((change.path.clone(), Held::Hidden));
                }
                // A new folder is made only for what goes into it.
                Ignored::No if change.implied && change.new.is_some() => {}
                Ignored::No => chosen.push(change),
            }
        }

        let store = self.project.lock()?;
        let plan = Plan::new(&set, &chosen, &site.project.root)?;
        if !plan.conflicts.is_empty() {
            return Ok(Applied { conflicts: plan.conflicts, ..Applied::default() });
        }
        Journal::of(&store).carry_out(&plan)?;
        drop(store);
        outcome.applied = chosen.iter().filter(|change| !change.implied).count();
        let _ =
            self.log().and_then(|mut log| log.append(&Event::Applied { files: outcome.applied }));
        outcome.removed = outcome.held.is_empty() && !outcome.has_commits && !passed_over;
        if outcome.removed {
            claim.remove()?;
        }
        Ok(outcome)
    }
}

impl ProjectState {
    /// Works on a sandbox whose record is damaged too.
    pub fn discard(&self, name: &Name) -> Result<()> {
        let claim = Claim::take(self, name)?;
        // Discarding is how a full disk is freed, so it cannot wait on the log.
        let _ = self.open(name).and_then(|sandbox| sandbox.log()?.append(&Event::Discarded));
        claim.remove()
    }
}

impl Site {
    /// Puts right what a killed command left. Returns what the user should be told.
    pub fn recover(&self) -> Result<Option<String>> {
        self.clear_up_after_crashes();
        self.recover_apply()
    }

    pub fn recover_apply(&self) -> Result<Option<String>> {
        if !Journal::may_need_recovery(self.state.folder()) {
            return Ok(None);
        }
        Ok(Journal::of(&self.state.lock()?).recover()?.map(|edited| {
            let spared = edited
                .iter()
                .map(|path| format!("; {} was edited since, and is left as it is", path.display()));
            format!(
                "an apply was interrupted, and has been rolled back{}",
                spared.collect::<String>()
            )
        }))
    }
}
