//! Carries out a plan so that a kill or a full disk at any point loses nothing.
//!
//! Both contents of every path are saved first, then the list of steps. While that list exists the
//! apply has not happened, and whoever finds it rolls the project back.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use common::{
    Context, Error, Result,
    record::{self, Durability, Record},
};
use rustix::fs::{AtFlags, linkat, syncfs};
use serde::{Deserialize, Serialize};

use super::{
    Plan,
    step::{State, Step, is_folder},
    target::{Found, Target, write_copy},
};
use crate::{Store, content::Content, folder::Folder, remove_tree};

const STEPS: &str = "steps.json";

#[derive(Serialize, Deserialize)]
struct Steps {
    #[serde(with = "common::raw_path")]
    root: PathBuf,
    steps: Vec<Step>,
}

impl Record for Steps {
    const VERSION: u32 = 1;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Back,
}

impl Direction {
    /// The state to leave, and the state to reach.
    fn of(self, step: &Step) -> (Option<State>, Option<State>) {
        match self {
            Self::Forward => (step.before, step.after),
            Self::Back => (step.after, step.before),
        }
    }

    fn saved_name(self, position: usize) -> OsString {
        format!("{}{position}", if self == Self::Forward { "after" } else { "before" }).into()
    }
}

/// The journal of one project. It borrows the project's lock, so two applies never interleave.
pub struct Journal<'a> {
    folder: PathBuf,
    _lock: &'a Store,
}

impl<'a> Journal<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self { folder: Self::folder_in(store.folder()), _lock: store }
    }

    fn folder_in(state: &Path) -> PathBuf {
        state.join("journal")
    }

    /// A cheap look, without the lock.
    pub fn may_need_recovery(state: &Path) -> bool {
        Self::folder_in(state).exists()
    }

    pub fn carry_out(&self, plan: &Plan<'_>) -> Result<()> {
        assert!(plan.conflicts.is_empty(), "a plan with conflicts cannot be carried out");
        let steps = Steps { root: plan.root.clone(), steps: plan.to_steps() };
        let applied = self.save(plan, &steps).and_then(|()| self.walk(&steps, Direction::Forward));
        match applied {
            Ok(_) => self.close(),
            Err(error) => {
                let cause = match self.recover() {
                    Ok(_) => format!("{}; the project is as it was", error.cause),
                    Err(_) => format!(
                        "{}; the next cofferdam command here will roll the project back",
                        error.cause
                    ),
                };
                Err(Error { cause, ..error })
            }
        }
    }

    /// Rolls back an apply that did not finish. Returns `None` if there was none, and otherwise the
    /// paths that were left alone because they have been edited since.
    pub fn recover(&self) -> Result<Option<Vec<PathBuf>>> {
        let edited = record::load::<Steps>(&self.folder.join(STEPS))?
            .map(|steps| self.walk(&steps, Direction::Back))
            .transpose()?;
        self.close().map(|()| edited)
    }

    fn close(&self) -> Result<()> {
        // The list goes first, and for good: without the saved contents it could not be obeyed.
        let steps = self.folder.join(STEPS);
        if fs::remove_file(&steps).is_ok() {
            fs::File::open(&self.folder)
                .and_then(|folder| folder.sync_all())
                .cannot_at("sync", &self.folder)?;
        }
        remove_tree(&self.folder)
    }

    fn save(&self, plan: &Plan<'_>, steps: &Steps) -> Result<()> {
        fs::create_dir(&self.folder).cannot_at("create", &self.folder)?;
        let store = Folder::open(&self.folder).cannot_at("open", &self.folder)?;
        let mut target = Target::to_read(&steps.root).cannot_at("open", &steps.root)?;
        for (position, step) in steps.steps.iter().enumerate() {
            save_contents(step, position, plan, &mut target, &store)
                .cannot_at("prepare", &step.path)?;
        }
        syncfs(&store).cannot_at("sync", &self.folder)?;
        record::save(&self.folder.join(STEPS), steps, Durability::Synced)
    }

    /// Removals go deepest first, then additions outermost first, then the modes of folders.
    /// Returns the paths that were in neither of their two states; going forward, that is an error.
    fn walk(&self, steps: &Steps, direction: Direction) -> Result<Vec<PathBuf>> {
        let store = Folder::open(&self.folder).cannot_at("open", &self.folder)?;
        let target = Target::to_write(&steps.root).cannot_at("open", &steps.root)?;
        let mut walk = Walk { target, store, direction, edited: Vec::new() };
        for step in steps.steps.iter().rev() {
            walk.clear(step).cannot_at("remove", &step.path)?;
        }
        for (position, step) in steps.steps.iter().enumerate() {
            walk.fill(step, position).cannot_at("write", &step.path)?;
        }
        for step in steps.steps.iter().rev() {
            walk.finish(step).cannot_at("set the mode of", &step.path)?;
        }
        walk.target.sync().cannot_at("sync", &steps.root)?;
        Ok(walk.edited)
    }
}

fn save_contents(
    step: &Step,
    position: usize,
    plan: &Plan<'_>,
    target: &mut Target,
    store: &Folder,
) -> io::Result<()> {
    let file = |state: Option<State>| state.filter(|_| !is_folder(state));
    let before_name = Direction::Back.saved_name(position);
    if let Some(before) = file(step.before) {
        let (folder, name) = target.locate(&step.path)?;
        if linkat(folder, name, store, &before_name, AtFlags::empty()).is_err() {
            write_copy(Content::open(folder, name, before.kind)?, before, store, &before_name)?;
        }
    }
    if let Some(after) = file(step.after) {
        let content = match file(step.before).filter(|before| before.digest == after.digest) {
            Some(before) => Content::open(store, &before_name, before.kind)?,
            None => plan.set.new_content(&step.path)?,
        };
        write_copy(content, after, store, &Direction::Forward.saved_name(position))?;
    }
    Ok(())
}

struct Walk {
    target: Target,
    store: Folder,
    direction: Direction,
    edited: Vec<PathBuf>,
}

impl Walk {
    fn clear(&mut self, step: &Step) -> io::Result<()> {
        if self.direction == Direction::Back {
            self.target.remove_draft(&step.path);
        }
        let (from, to) = self.direction.of(step);
        let Some(leaving) = from.filter(|_| to.is_none() || is_folder(from) != is_folder(to))
        else {
            return Ok(());
        };
        match self.target.look(&step.path)? {
            Found::Present(found)
                if found == leaving || is_folder(from) && is_folder(Some(found)) =>
            {
                self.target.remove(&step.path, leaving.kind).map(drop)
            }
            Found::Present(found) if to.is_none() && found != leaving => self.was_edited(step),
            _ => Ok(()),
        }
    }

    fn fill(&mut self, step: &Step, position: usize) -> io::Result<()> {
        let (from, to) = self.direction.of(step);
        let Some(wanted) = to else { return Ok(()) };
        let found = self.target.look(&step.path)?;
        let vacant = matches!(found, Found::Absent);
        match found {
            Found::Present(found) if found == wanted || is_folder(to) && is_folder(Some(found)) => {
                Ok(())
            }
            _ if vacant && is_folder(to) => self.target.make_folder(&step.path),
            _ if vacant
                || matches!(found, Found::Present(_)) && found.is(from) && !is_folder(from) =>
            {
                let saved = self.direction.saved_name(position);
                self.target.put(
                    &step.path,
                    wanted,
                    &self.store,
                    &saved,
                    self.direction == Direction::Back,
                )
            }
            _ => self.was_edited(step),
        }
    }

    fn finish(&mut self, step: &Step) -> io::Result<()> {
        match self.direction.of(step) {
            (_, to @ Some(wanted)) if is_folder(to) && !self.edited.contains(&step.path) => {
                self.target.set_folder_mode(&step.path, wanted.mode)
            }
            _ => Ok(()),
        }
    }

    fn was_edited(&mut self, step: &Step) -> io::Result<()> {
        self.edited.push(step.path.clone());
        match self.direction {
            Direction::Forward => Err(io::Error::other("it has just been changed on the host")),
            Direction::Back => Ok(()),
        }
    }
}
