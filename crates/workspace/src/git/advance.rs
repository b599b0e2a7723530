//! Brings verified commits into the host's repository. An [`Advance`] is a stored format.

use std::path::{Path, PathBuf};

use common::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    History,
    command::{Git, input},
    references::HEAD,
};
use crate::{Project, remove_tree};

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Update {
    name: String,
    old: Option<String>,
    new: Option<String>,
}

/// Moves some references, and the index with the branch that is checked out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Advance {
    #[serde(with = "common::raw_path")]
    git_folder: PathBuf,
    branch: Option<Update>,
    others: Vec<Update>,
}

/// What an [`Advance`] does, for the user.
#[derive(Debug, Default)]
pub struct Arrival {
    /// Relative to the project.
    pub worktree: PathBuf,
    /// The branch that moves forward.
    pub branch: Option<String>,
    /// Why it does not, though the sandbox committed to it.
    pub stays_because: Option<&'static str>,
    /// The references on which commits wait.
    pub waiting: Vec<String>,
}

impl History {
    /// Stores the objects, which nothing refers to yet, and plans the rest. `accepted` says that all
    /// of the sandbox's work is being applied.
    pub fn import(
        &self,
        project: &Project,
        sandbox: &str,
        accepted: bool,
        scratch: &Path,
    ) -> Result<Option<(Advance, Arrival)>> {
        let Some(pack) = &self.pack else { return Ok(None) };
        let host = Git::at(&self.location.git_folder, &project.root);
        host.run_on(
            &["unpack-objects", "-q", "--strict"],
            pack.try_clone().cannot("read the verified commits")?,
        )?;
        let mut advance = Advance {
            git_folder: self.location.git_folder.clone(),
            branch: None,
            others: Vec::new(),
        };
        let mut arrival =
            Arrival { worktree: self.location.worktree.clone(), ..Arrival::default() };
        for tip in &self.tips {
            let mut name = format!(
                "refs/cofferdam/{sandbox}/{}",
                tip.name.strip_prefix("refs/").unwrap_or("detached")
            );
            // An earlier sandbox of this name may have left other work there.
            let mut waiting = host.resolve(&name);
            if waiting
                .as_ref()
                .is_some_and(|earlier| *earlier != tip.new && !host.is_ancestor(earlier, &tip.new))
            {
                name = format!("{name}-{}", &tip.new[..8]);
                waiting = host.resolve(&name);
            }
            if Some(&tip.name) == self.branch.as_ref() {
                let update = Update {
                    name: tip.name.clone(),
                    old: tip.old.clone(),
                    new: Some(tip.new.clone()),
                };
                if host.resolve(&tip.name) == update.new {
                    continue;
                }
                arrival.stays_because = if accepted {
                    update.obstacle(&advance.git_folder, &project.root, scratch)?
                } else {
                    Some("not everything was accepted")
                };
                if arrival.stays_because.is_none() {
                    arrival.branch = Some(tip.name.trim_start_matches("refs/heads/").to_owned());
                    advance.branch = Some(update);
                    advance.others.extend(waiting.map(|old| Update {
                        name,
                        old: Some(old),
                        new: None,
                    }));
                    continue;
                }
            }
            arrival.waiting.push(name.clone());
            advance.others.extend(
                Some(Update { name, old: waiting, new: Some(tip.new.clone()) })
                    .filter(|update| update.old != update.new),
            );
        }
        Ok(Some((advance, arrival)))
    }
}

impl Update {
    fn reversed(&self) -> Self {
        Self { name: self.name.clone(), old: self.new.clone(), new: self.old.clone() }
    }

    /// Why the checked-out branch cannot make this move.
    fn obstacle(
        &self,
        git_folder: &Path,
        project: &Path,
        scratch: &Path,
    ) -> Result<Option<&'static str>> {
        let host = Git::at(git_folder, project);
        Ok(if host.current() != self.name || host.resolve(&self.name) != self.old {
            Some("the host's branch has moved")
        } else if self
            .old
            .as_ref()
            .zip(self.new.as_ref())
            .is_some_and(|(old, new)| !host.is_ancestor(old, new))
        {
            Some("the sandbox rewrote its history")
        } else if ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"]
            .iter()
            .any(|name| git_folder.join(name).exists())
        {
            Some("the host is in the middle of a merge or rebase")
        } else {
            (!self.index_can_follow(git_folder, project, scratch)?)
                .then_some("you have staged other changes to the same files")
        })
    }

    /// Tried on a copy of the index.
    fn index_can_follow(&self, git_folder: &Path, project: &Path, scratch: &Path) -> Result<bool> {
        let (mut trial, index) = (Git::at(git_folder, project), scratch.join("trial-index"));
        remove_tree(&index)?;
        if git_folder.join("index").exists() {
            std::fs::copy(git_folder.join("index"), &index).cannot_at("write", &index)?;
        }
        trial.index = Some(index.clone());
        let can = self.move_index(&trial).is_ok();
        remove_tree(&index).map(|()| can)
    }

    /// A two-tree merge changes only the entries that the commits changed, and keeps what is staged.
    fn move_index(&self, git: &Git<'_>) -> Result<()> {
        let (from, to) =
            (tree_or_empty(git, self.old.as_deref())?, tree_or_empty(git, self.new.as_deref())?);
        git.run(&["read-tree", "-m", "-i", &from, &to]).map(drop)
    }

    /// A line for `update-ref --stdin`, which fails unless the reference is still at `old`.
    fn order(&self) -> String {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => format!("update {} {new} {old}", self.name),
            (None, Some(new)) => format!("create {} {new}", self.name),
            (old, None) => format!("delete {} {}", self.name, old.as_deref().unwrap_or_default()),
        }
    }
}

impl Advance {
    pub fn is_empty(&self) -> bool {
        self.branch.is_none() && self.others.is_empty()
    }

    pub(crate) fn forward(&self, project: &Path) -> Result<()> {
        let host = Git::at(&self.git_folder, project);
        self.branch.iter().try_for_each(|branch| branch.move_index(&host))?;
        update(&host, self.branch.iter().chain(&self.others).cloned().collect())
    }

    /// Undoes as much as was done. What the user has moved since is left alone.
    pub(crate) fn back(&self, project: &Path) -> Result<()> {
        let host = Git::at(&self.git_folder, project);
        let done = self
            .branch
            .iter()
            .chain(&self.others)
            .filter(|update| host.resolve(&update.name) == update.new);
        update(&host, done.map(Update::reversed).collect())?;
        if let Some(branch) = self
            .branch
            .as_ref()
            .filter(|branch| host.current() == branch.name && host.resolve(HEAD) == branch.old)
        {
            // It fails only if the index never moved, or the user has staged something since.
            let _ = branch.reversed().move_index(&host);
        }
        Ok(())
    }

    pub(crate) fn obstacle_to_going_back(
        &self,
        project: &Path,
        scratch: &Path,
    ) -> Result<Option<String>> {
        let (host, Some(branch)) = (Git::at(&self.git_folder, project), &self.branch) else {
            return Ok(None);
        };
        Ok(if host.current() != branch.name || host.resolve(HEAD) != branch.new {
            Some(format!("{} has moved, or is no longer checked out", branch.name))
        } else {
            (!branch.reversed().index_can_follow(&self.git_folder, project, scratch)?)
                .then(|| "changes to the same files were staged".to_owned())
        })
    }
}

fn update(host: &Git<'_>, updates: Vec<Update>) -> Result<()> {
    if updates.is_empty() {
        return Ok(());
    }
    host.run_on(
        &["update-ref", "--no-deref", "-m", "cofferdam", "--stdin"],
        input(updates.iter().map(Update::order))?,
    )
    .map(drop)
}

/// A branch with no commit yet stands for the empty tree.
pub(super) fn tree_or_empty(git: &Git<'_>, commit: Option<&str>) -> Result<String> {
    commit.map_or_else(
        || git.run(&["hash-object", "-t", "tree", "--stdin"]),
        |commit| Ok(commit.to_owned()),
    )
}
