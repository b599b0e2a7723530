//! What differs between two stacks of layers. The cost follows the change, not the project.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use common::{Error, Result};

use crate::{
    Entry, GIT, Project, TREE, View,
    content::Content,
    git::{self, Files, Ignores},
    view::Merged,
};

/// No program on the host could open a longer path, and the walk's depth is bounded by it.
const LONGEST_PATH: usize = 4096;
const DEEPEST: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ignored {
    No,
    /// Untracked, and ignored by the rules that the snapshot had.
    Yes,
    /// Only by rules that the sandbox wrote.
    BySandbox,
}

#[derive(Clone, Debug)]
pub struct Change {
    /// Relative to the project.
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    pub ignored: Ignored,
    /// A folder that comes or goes only as the parent of other changes.
    pub implied: bool,
}

pub struct ChangeSet {
    /// A folder comes before what it holds.
    pub changes: Vec<Change>,
    /// The git folders, as paths in a layer, whose branches, tags or HEAD have changed.
    pub histories: BTreeSet<PathBuf>,
    old: View,
    new: View,
}

impl ChangeSet {
    pub fn between(old: View, new: View, project: &Project, user_ignores: &[u8]) -> Result<Self> {
        let mut walk = Walk {
            old_rules: Ignores::new(project, Files::View(&old), user_ignores),
            new_rules: Ignores::new(project, Files::View(&new), user_ignores),
            path: PathBuf::new(),
            changes: Vec::new(),
            histories: BTreeSet::new(),
        };
        let mut run = || {
            walk.history(&old.folder(GIT.as_ref())?, &new.folder(GIT.as_ref())?, GIT.as_ref())?;
            walk.folder(&old.folder(TREE.as_ref())?, &new.folder(TREE.as_ref())?, 0)
        };
        run().map_err(|error| Error::os(format!("compare {}", walk.path.display()), error))?;
        let Walk { changes, histories, .. } = walk;
        [&old, &new].into_iter().for_each(View::forget_trail);
        Ok(Self { changes, histories, old, new })
    }

    /// The changes that a person is shown.
    pub fn listed(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| !change.implied && change.ignored != Ignored::Yes)
    }

    pub fn count_ignored(&self) -> usize {
        self.changes
            .iter()
            .filter(|change| !change.implied && change.ignored == Ignored::Yes)
            .count()
    }

    /// Whether there is anything here that a person might want.
    pub fn is_worth_keeping(&self) -> bool {
        self.listed().next().is_some() || !self.histories.is_empty()
    }

    pub(crate) fn new_entry(&self, path: &Path) -> io::Result<Option<Entry>> {
        Ok(self.new.stat(&Path::new(TREE).join(path))?.as_ref().and_then(Entry::of))
    }

    pub(crate) fn old_content(&self, path: &Path) -> io::Result<Content> {
        self.old.content(&Path::new(TREE).join(path))
    }

    pub(crate) fn new_content(&self, path: &Path) -> io::Result<Content> {
        self.new.content(&Path::new(TREE).join(path))
    }
}

struct Walk<'a> {
    old_rules: Ignores<'a>,
    new_rules: Ignores<'a>,
    path: PathBuf,
    changes: Vec<Change>,
    histories: BTreeSet<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, old: &Merged, new: &Merged, depth: usize) -> io::Result<()> {
        if depth > DEEPEST || self.path.as_os_str().len() > LONGEST_PATH {
            return Err(io::Error::other("it is nested too deeply; remove it inside the sandbox"));
        }
        for name in old.names_that_may_differ(new)? {
            self.path.push(&name);
            if !git::is_dot_git(&name) {
                self.entry(old, new, &name, depth)?;
            } else if self.ignored(true) != Ignored::Yes || depth == 0 {
                self.history(
                    &old.child(&name)?,
                    &new.child(&name)?,
                    &Path::new(TREE).join(&self.path),
                )?;
            }
            self.path.pop();
        }
        Ok(())
    }

    fn entry(
        &mut self,
        old_folder: &Merged,
        new_folder: &Merged,
        name: &OsStr,
        depth: usize,
    ) -> io::Result<()> {
        let (old, new) = (old_folder.entry(name)?, new_folder.entry(name)?);
        let Some(either) = new.or(old) else { return Ok(()) };
        let ignored = self.ignored(either.is_folder());
        let differs = match old == new {
            false => true,
            true if either.is_folder() => false,
            // Build output is rewritten wholesale. Reading it all would slow the end of every run.
            true if ignored == Ignored::Yes => {
                identity(old_folder, name)? != identity(new_folder, name)?
            }
            true => !same_content(old_folder, new_folder, name)?,
        };
        let position = self.changes.len();
        if differs {
            self.changes.push(Change {
                path: self.path.clone(),
                old,
                new,
                ignored,
                implied: false,
            });
        }
        if old.iter().chain(&new).any(Entry::is_folder) {
            self.folder(&old_folder.child(name)?, &new_folder.child(name)?, depth + 1)?;
            if differs && (old.is_none() || new.is_none()) {
                self.changes[position].implied = self.changes.len() > position + 1;
            }
        }
        Ok(())
    }

    fn ignored(&mut self, is_folder: bool) -> Ignored {
        let ignored = match self.old_rules.matches(&self.path, is_folder) {
            true => Ignored::Yes,
            false if self.new_rules.matches(&self.path, is_folder) => Ignored::BySandbox,
            false => return Ignored::No,
        };
        if self.old_rules.is_tracked(&self.path) { Ignored::No } else { ignored }
    }

    /// Notes a git folder whose references differ. `git status` alone rewrites only the index.
    fn history(&mut self, old: &Merged, new: &Merged, git_folder: &Path) -> io::Result<()> {
        if git_folder.components().count() > DEEPEST {
            return Ok(());
        }
        for name in old.names_that_may_differ(new)? {
            if ["HEAD", "packed-refs", "refs", "reftable"].iter().any(|holder| name == *holder) {
                if trees_differ(old, new, &name, 0)? {
                    self.histories.insert(git_folder.to_owned());
                }
            } else if !["objects", "logs", "lfs"].iter().any(|bulky| name == *bulky) {
                // Submodules and worktrees have git folders within this one.
                self.history(&old.child(&name)?, &new.child(&name)?, &git_folder.join(&name))?;
            }
        }
        Ok(())
    }
}

fn identity(folder: &Merged, name: &OsStr) -> io::Result<Option<(u64, u64)>> {
    Ok(folder.stat(name)?.map(|stat| (stat.st_dev, stat.st_ino)))
}

fn same_content(old: &Merged, new: &Merged, name: &OsStr) -> io::Result<bool> {
    Ok(old.content(name)?.digest()? == new.content(name)?.digest()?)
}

/// Files only: git leaves empty folders behind.
fn trees_differ(old: &Merged, new: &Merged, name: &OsStr, depth: usize) -> io::Result<bool> {
    let file = |folder: &Merged| {
        Ok::<_, io::Error>(folder.entry(name)?.filter(|entry| !entry.is_folder()))
    };
    match (file(old)?, file(new)?) {
        (None, None) if depth < DEEPEST => {}
        (Some(_), Some(_)) => return Ok(!same_content(old, new, name)?),
        _ => return Ok(true),
    }
    let (old, new) = (old.child(name)?, new.child(name)?);
    for name in old.names_that_may_differ(&new)? {
        if trees_differ(&old, &new, &name, depth + 1)? {
            return Ok(true);
        }
    }
    Ok(false)
}
