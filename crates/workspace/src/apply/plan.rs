//! Works out, without writing anything, what a set of changes means for the host as it is now.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use common::{Context, Result};

use super::{
    step::{State, Step, is_folder},
    target::{Found, Target},
};
use crate::{Change, ChangeSet, Entry, Kind, content::Content};

#[derive(Debug)]
pub struct Conflict {
    pub path: PathBuf,
    pub reason: &'static str,
}

pub struct Plan<'a> {
    pub(super) set: &'a ChangeSet,
    pub(super) root: PathBuf,
    /// A folder sorts before what it holds.
    pub(super) steps: BTreeMap<PathBuf, (Option<State>, Option<State>)>,
    /// While there are any, the plan cannot be carried out.
    pub conflicts: Vec<Conflict>,
}

impl<'a> Plan<'a> {
    /// `chosen` must be in the order of the set.
    pub fn new(set: &'a ChangeSet, chosen: &[&Change], root: &Path) -> Result<Self> {
        let mut target = Target::to_read(root).cannot_at("open", root)?;
        let mut plan =
            Self { set, root: root.to_owned(), steps: BTreeMap::new(), conflicts: Vec::new() };
        for change in chosen {
            plan.add(change, &mut target).cannot_at("compare the host's", &change.path)?;
        }
        for change in
            chosen.iter().rev().filter(|change| change.old.is_some_and(|old| old.is_folder()))
        {
            plan.check_emptied(&change.path, &mut target).cannot_at("list", &change.path)?;
        }
        Ok(plan)
    }

    pub(super) fn to_steps(&self) -> Vec<Step> {
        self.steps
            .iter()
            .map(|(path, (before, after))| Step {
                path: path.clone(),
                before: *before,
                after: *after,
            })
            .collect()
    }

    fn add(&mut self, change: &Change, target: &mut Target) -> io::Result<()> {
        let path = &change.path;
        let state = |entry: Option<Entry>,
                     content: fn(&ChangeSet, &Path) -> io::Result<Content>| {
            entry.map(|entry| State::of(entry, &content(self.set, path)?)).transpose()
        };
        let (base, wanted) = (
            state(change.old, ChangeSet::old_content)?,
            state(change.new, ChangeSet::new_content)?,
        );
        let replaces_parent = path
            .ancestors()
            .skip(1)
            .any(|up| self.steps.get(up).is_some_and(|(before, _)| !is_folder(*before)));
        let host = match target.look(path)? {
            Found::Present(state) => Some(state),
            Found::Obstructed if wanted.is_some() && !replaces_parent => {
                self.conflict(path, "the host has something else in its way");
                return Ok(());
            }
            Found::Absent | Found::Obstructed => None,
        };
        match reconcile(base, host, wanted) {
            Ok(after) if after == host => {}
            Ok(after) => {
                self.steps.insert(path.clone(), (host, after));
                if after.is_some() && host.is_none() {
                    self.add_missing_parents(path, target)?;
                }
            }
            Err(reason) => self.conflict(path, reason),
        }
        Ok(())
    }

    fn add_missing_parents(&mut self, path: &Path, target: &mut Target) -> io::Result<()> {
        for parent in path.ancestors().skip(1).filter(|parent| parent.file_name().is_some()) {
            if self.steps.contains_key(parent) || !matches!(target.look(parent)?, Found::Absent) {
                break;
            }
            let mode = self.set.new_entry(parent)?.map_or(0o755, |entry| entry.mode);
            self.steps.insert(parent.to_owned(), (None, Some(State::folder(mode)?)));
        }
        Ok(())
    }

    /// A folder may hold what the sandbox never saw: hidden files, a `.git`, or the user's new work.
    fn check_emptied(&mut self, path: &Path, target: &mut Target) -> io::Result<()> {
        let Some((_, after)) = self
            .steps
            .get(path)
            .copied()
            .filter(|(before, after)| is_folder(*before) && !is_folder(*after))
        else {
            return Ok(());
        };
        let goes = |name| matches!(self.steps.get(&path.join(name)), Some((_, None)));
        if !target.names_within(path)?.into_iter().all(goes) {
            self.steps.remove(path);
            if after.is_some() {
                self.conflict(
                    path,
                    "it is a folder on the host, with files that are not being removed",
                );
            }
        }
        Ok(())
    }

    fn conflict(&mut self, path: &Path, reason: &'static str) {
        self.conflicts.push(Conflict { path: path.to_owned(), reason });
    }
}

/// What the host should have, given what it had at the snapshot, has now, and the sandbox has.
fn reconcile(
    base: Option<State>,
    host: Option<State>,
    wanted: Option<State>,
) -> Result<Option<State>, &'static str> {
    match (base, host, wanted) {
        _ if host == base || host == wanted => Ok(wanted),
        (_, Some(_), _) if is_folder(host) && is_folder(wanted) => {
            Ok(if is_folder(base) { wanted } else { host })
        }
        _ if is_folder(base) && is_folder(host) => Ok(wanted),
        (Some(base), Some(host), Some(wanted))
            if [base, host, wanted].iter().all(|state| state.kind == Kind::File) =>
        {
            // Each permission bit follows whichever side changed it.
            let mode = base.mode ^ ((base.mode ^ host.mode) | (base.mode ^ wanted.mode));
            match (host.digest, wanted.digest) {
                (ours, theirs) if ours == base.digest || ours == theirs => {
                    Ok(Some(State { mode, ..wanted }))
                }
                (_, theirs) if theirs == base.digest => Ok(Some(State { mode, ..host })),
                _ => Err("it was changed on the host too"),
            }
        }
        (None, Some(_), _) => Err("it was added on the host too"),
        (_, None, _) => Err("it was deleted on the host"),
        (_, _, None) => Err("it was changed on the host, and deleted in the sandbox"),
        _ => Err("it was changed on the host too"),
    }
}
