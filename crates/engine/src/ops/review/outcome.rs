//! What an apply or an export took, and what it left in the sandbox.

use std::path::PathBuf;

use workspace::{BrokenLink, ChangeSet, Chosen, Conflict, Ignored, ImportReport, SkipReason};

/// The outcome of an apply or an export. Paths are relative to the current project.
#[derive(Default)]
pub struct Applied {
    /// The files that could not be merged. If there are any, nothing was applied.
    pub conflicts: Vec<Conflict>,
    /// How many changes were applied.
    pub applied: usize,
    /// The files that were merged with the user's own edits.
    pub merged: Vec<PathBuf>,
    /// The files that were written with conflict markers.
    pub marked: Vec<PathBuf>,
    /// Each file and key whose real, secret value was replaced or removed.
    pub lost_secrets: Vec<(PathBuf, String)>,
    /// The files that were replaced although they had other names, which keep the old content.
    pub broken_links: Vec<BrokenLink>,
    /// The changes that were asked for and stay in the sandbox.
    pub held: Vec<HeldChange>,
    /// The files that were applied without being named, because they belong with one that was.
    pub companions: Vec<PathBuf>,
    /// How many changes were left behind because git ignores them.
    pub ignored: usize,
    /// Those of them that only the sandbox's own rules ignore.
    pub ignored_by_sandbox: Vec<PathBuf>,
    /// The ignored files with secrets, such as `.env`, whose edits were left behind.
    pub edited_secret_files: Vec<PathBuf>,
    /// Where the commits of each repository went.
    pub arrivals: Vec<ImportReport>,
    /// Each path and flag in commits that keeps their branch from moving.
    pub held_in_commits: Vec<(PathBuf, String)>,
    /// Each repository whose commits cannot be applied, with the reason.
    pub refused: Vec<(PathBuf, String)>,
    /// Whether the sandbox was removed, having nothing left.
    pub removed: bool,
    /// Whether it has nothing left, and stays only because it has checkpoints.
    pub kept_for_checkpoints: bool,
}

/// A change that was held back.
pub struct HeldChange {
    /// The changed path.
    pub path: PathBuf,
    /// Why it was held back.
    pub reason: SkipReason,
    /// The same, in words for the user.
    pub explanation: String,
}

impl HeldChange {
    /// Returns whether it was held back because its path is hidden from the sandbox.
    pub fn is_hidden(&self) -> bool {
        matches!(self.reason, SkipReason::Hidden)
    }
}

impl Applied {
    /// Describes what has been chosen from a set, before anything is written.
    pub(super) fn from_choice(set: &ChangeSet, chosen: &Chosen<'_>) -> Self {
        let held = chosen.skipped.iter().map(|(change, reason)| HeldChange {
            path: change.path.clone(),
            reason: *reason,
            explanation: reason.describe(change, set),
        });
        let ignored_by_sandbox = set
            .listed()
            .filter(|change| change.ignored == Ignored::BySandbox && !change.is_examined())
            .map(|change| change.path.clone());
        let edited_secret_files = set.edited_secret_files().map(|change| change.path.clone());
        Self {
            applied: chosen.choices.iter().filter(|choice| choice.change.stands_alone()).count(),
            held: held.collect(),
            companions: chosen.companions.iter().map(|change| change.path.clone()).collect(),
            ignored: set.count_ignored(),
            ignored_by_sandbox: ignored_by_sandbox.collect(),
            edited_secret_files: edited_secret_files.collect(),
            ..Self::default()
        }
    }

    /// Adds the outcome in one project, whose paths are relative to it. `set` has that project's changes.
    pub(super) fn add(&mut self, part: Self, set: &ChangeSet) {
        let show = |path: PathBuf| set.shown(&path);
        let show_pair = |(path, text): (PathBuf, String)| (show(path), text);
        for conflict in part.conflicts {
            self.conflicts.push(Conflict { path: show(conflict.path), ..conflict });
        }
        for held in part.held {
            self.held.push(HeldChange { path: show(held.path), ..held });
        }
        for link in part.broken_links {
            let other_name = link.other_name.map(show);
            self.broken_links.push(BrokenLink { path: show(link.path), other_name });
        }
        for mut arrival in part.arrivals {
            if !set.prefix.as_os_str().is_empty() {
                for line in &mut arrival.lines {
                    *line = format!("{}: {line}", set.prefix.display());
                }
            }
            self.arrivals.push(arrival);
        }
        self.applied += part.applied;
        self.ignored += part.ignored;
        self.merged.extend(part.merged.into_iter().map(show));
        self.marked.extend(part.marked.into_iter().map(show));
        self.companions.extend(part.companions.into_iter().map(show));
        self.ignored_by_sandbox.extend(part.ignored_by_sandbox.into_iter().map(show));
        self.edited_secret_files.extend(part.edited_secret_files.into_iter().map(show));
        self.lost_secrets.extend(part.lost_secrets.into_iter().map(show_pair));
        self.held_in_commits.extend(part.held_in_commits.into_iter().map(show_pair));
        self.refused.extend(part.refused.into_iter().map(show_pair));
    }

    /// Returns whether all that was asked for was applied cleanly.
    pub fn is_complete(&self) -> bool {
        self.conflicts.is_empty()
            && self.marked.is_empty()
            && self.held.is_empty()
            && self.held_in_commits.is_empty()
            && self.refused.is_empty()
    }
}
