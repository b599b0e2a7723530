//! A sandbox across all of its projects.
//!
//! It has a record in the state of each, so that layers, journals and undo notes stay with their
//! project. The *first* project is the one that it was started in. That record alone has the policy,
//! the log, the control socket and the lock which stands for the whole sandbox.

use std::path::PathBuf;

use common::{Result, name::Name};
use policy::{Config, HostPath};
use workspace::{ChangeSet, LayerStore, relative_path};

use super::{context::ProjectContext, project::lock_projects, sandbox::SandboxRecord};

/// The records of one sandbox, as they were when they were read.
pub struct Group {
    /// A member for each project, beginning with the first. It is never empty.
    pub members: Vec<Member>,
}

/// The part of a sandbox that belongs to one project.
#[derive(Clone)]
pub struct Member {
    /// The project.
    pub context: ProjectContext,
    /// The sandbox's record in it.
    pub sandbox: SandboxRecord,
    /// The way to it from the project where the command was given. It is empty for that one itself.
    pub prefix: PathBuf,
}

impl Group {
    /// Reads all the records of a sandbox, from any one of its projects.
    pub fn find(context: &ProjectContext, name: &Name) -> Result<Self> {
        Self::of(context, context.state.open(name)?)
    }

    /// Works like [`find`](Self::find), given the sandbox's record in this project.
    pub fn of(context: &ProjectContext, sandbox: SandboxRecord) -> Result<Self> {
        let first = match (&sandbox.data.part_of, sandbox.first_record()?) {
            (Some(link), Some(first)) => Member::new(context, context.linked(link), first),
            _ => Member::new(context, context.clone(), sandbox),
        };
        let mut members = Vec::new();
        for link in &first.sandbox.data.with {
            if let Some(other) = first.sandbox.other_record(link)? {
                members.push(Member::new(context, context.linked(link), other));
            }
        }
        members.insert(0, first);
        Ok(Self { members })
    }

    /// Returns the member for the project in which the sandbox was started.
    pub fn first(&self) -> &Member {
        &self.members[0]
    }

    /// Returns the sandbox's own layers of config, and one more that names its further projects. It keeps
    /// those even once the config that added them has changed.
    pub fn settings(&self) -> Vec<Config> {
        let roots = self.members[1..].iter().map(|member| &member.context.project.root);
        let mut kept = Config::default();
        kept.files.with.extend(roots.filter_map(|root| root.to_str()?.parse::<HostPath>().ok()));
        [self.first().sandbox.settings(), &[kept]].concat()
    }

    /// Takes the lock of each project. They are returned in the order of the members.
    pub(crate) fn lock(&self) -> Result<Vec<LayerStore>> {
        lock_projects(self.members.iter().map(|member| &member.context.state))
    }

    /// Counts the changes that `diff` would list. The sandbox is not paused.
    pub fn count_changes(&self) -> Result<usize> {
        let mut count = self.home_changes()?.map_or(0, |changes| changes.listed().count());
        for member in &self.members {
            count += member.changes()?.count_listed()?;
        }
        Ok(count)
    }

    /// Returns the stored changes to the agent's own files, unless there are none.
    pub(crate) fn home_changes(&self) -> Result<Option<ChangeSet>> {
        let Member { context, sandbox, .. } = self.first();
        sandbox.home_changes(&context.dirs.home)
    }

    /// Stores the agent's own files as they are now. The sandbox must be paused, and `store` must be
    /// its first project's.
    pub(crate) fn collect_home(&mut self, store: &LayerStore) -> Result<()> {
        self.members[0].sandbox.collect_home(store)?;
        Ok(())
    }

    /// Says whether the sandbox has changes or commits that a person might want.
    pub fn has_work(&self) -> Result<bool> {
        for member in &self.members {
            if member.changes()?.is_worth_keeping() {
                return Ok(true);
            }
        }
        Ok(self.home_changes()?.is_some() || self.first().sandbox.far_run()?.is_some())
    }
}

impl Member {
    fn new(current: &ProjectContext, context: ProjectContext, sandbox: SandboxRecord) -> Self {
        let prefix = relative_path(&current.project.root, &context.project.root);
        Self { context, sandbox, prefix }
    }

    /// Says whether the command was given in this project.
    pub fn is_current(&self) -> bool {
        self.prefix.as_os_str().is_empty()
    }

    /// Takes a quick look at the changes to this project. Nothing is pinned.
    pub fn changes(&self) -> Result<ChangeSet> {
        jail::raise_open_file_limit();
        let user_ignores = self.context.git_config().excludes;
        let mut changes = self.sandbox.changes(&self.context.project, &user_ignores)?;
        changes.prefix.clone_from(&self.prefix);
        Ok(changes)
    }
}
