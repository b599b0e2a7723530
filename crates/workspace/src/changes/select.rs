//! Which changes cross, and which are held back.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use common::{Error, Result};

use super::{Change, ChangeSet, Ignored, Moved};
use crate::{FileDiff, Patterns};

/// What a person asked for. Paths are relative to the project.
#[derive(Clone, Default)]
pub struct Selection {
    /// With no paths and no hunks, everything.
    pub paths: BTreeSet<PathBuf>,
    /// Hunks are numbered from 1.
    pub hunks: BTreeMap<PathBuf, BTreeSet<usize>>,
    /// Only what is named: no paths means nothing, and a folder not what it holds.
    pub exact: bool,
    pub flagged: bool,
    pub ignored: bool,
}

impl Selection {
    /// A file is named by its own path. Its folder's does not vouch for it.
    pub fn names(&self, path: &Path) -> bool {
        self.paths.contains(path) || self.hunks.contains_key(path)
    }

    fn includes(&self, path: &Path) -> bool {
        let everything = self.paths.is_empty() && self.hunks.is_empty();
        self.names(path)
            || !self.exact
                && (everything || path.ancestors().any(|folder| self.paths.contains(folder)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Flagged,
    /// The host may have a file there that the sandbox never saw.
    Hidden,
}

pub struct Choice<'a> {
    pub change: &'a Change,
    /// The old content with only some hunks, in place of the new content.
    pub(crate) partial: Option<Vec<u8>>,
}

impl Choice<'_> {
    pub fn is_whole(&self) -> bool {
        self.partial.is_none()
    }
}

#[derive(Default)]
pub struct Chosen<'a> {
    /// In the order of the set.
    pub choices: Vec<Choice<'a>>,
    pub held: Vec<(&'a Change, Held)>,
    /// Something was not asked for, or only in part.
    pub passed_over: bool,
}

impl ChangeSet {
    /// Everything that was examined.
    pub fn choose_all(&self) -> Vec<Choice<'_>> {
        self.changes
            .iter()
            .filter(|change| change.is_examined())
            .map(|change| Choice { change, partial: None })
            .collect()
    }

    /// Only what was examined can be chosen.
    pub fn choose(&self, selection: &Selection, hidden: &Patterns) -> Result<Chosen<'_>> {
        for path in selection.paths.iter().chain(selection.hunks.keys()) {
            let first = self.changes.partition_point(|change| change.path < *path);
            if !self.changes.get(first).is_some_and(|change| change.path.starts_with(path)) {
                return Err(Error::new(format!("the sandbox has no change at {}", path.display()))
                    .hint("see `cofferdam diff --stat`"));
            }
        }
        let mut chosen = Chosen::default();
        // Backwards, so that a folder is judged after what it holds.
        let (mut with_some_left, mut with_some_taken) =
            (HashSet::<&Path>::new(), HashSet::<&Path>::new());
        for change in self.changes.iter().rev() {
            let path = change.path.as_path();
            let taken = match (change.implied, change.new) {
                _ if !change.is_examined() => false,
                (true, Some(_)) => with_some_taken.contains(path),
                (true, None) => !with_some_left.contains(path),
                (false, _) => self.judge(
                    change,
                    selection,
                    hidden,
                    with_some_taken.contains(path),
                    &mut chosen,
                ),
            };
            // A file cannot take the place of a folder that keeps something.
            let blocked =
                taken && change.file(super::Side::New).is_some() && with_some_left.contains(path);
            chosen.passed_over |= blocked;
            if taken && !blocked {
                let partial = selection
                    .hunks
                    .get(path)
                    .map(|hunks| FileDiff::with_only(change, hunks, self))
                    .transpose()?
                    .flatten();
                chosen.passed_over |= partial.is_some();
                chosen.choices.push(Choice { change, partial });
            }
            if taken && !blocked { &mut with_some_taken } else { &mut with_some_left }
                .extend(path.parent());
        }
        chosen.choices.reverse();
        chosen.held.reverse();
        Ok(chosen)
    }

    /// The two halves of a rename go or stay together.
    fn judge<'a>(
        &'a self,
        change: &'a Change,
        selection: &Selection,
        hidden: &Patterns,
        is_needed: bool,
        chosen: &mut Chosen<'a>,
    ) -> bool {
        let halves = match change.moved {
            Some(Moved::From(other) | Moved::To(other)) => [change, &self.changes[other]],
            None => [change; 2],
        };
        let any = |test: &dyn Fn(&Change) -> bool| halves.iter().any(|half| test(half));
        let held = if !is_needed && !any(&|half| selection.includes(&half.path)) {
            chosen.passed_over |= change.ignored == Ignored::No;
            return false;
        } else if any(&|half| {
            hidden.cover(&half.path, half.new.or(half.old).is_some_and(|entry| entry.is_folder()))
        }) {
            Held::Hidden
        } else if !selection.flagged
            && any(&|half| !half.flags.is_empty())
            && !any(&|half| selection.names(&half.path))
        {
            Held::Flagged
        } else {
            return true;
        };
        chosen.held.extend(change.stands_alone().then_some((change, held)));
        false
    }
}
