//! The steps of a start that only a sandbox with further projects has.

use common::Result;
use runtime::{
    Starting,
    rootfs::{LayerStack, OtherProject},
};
use secrets::KnownSecret;
use workspace::{LayerStore, SecretFiles, relative_path};

use super::{layers, startup::Startup};
use crate::{
    host::{files_policy::policy_in_other_project, secrets::record_placeholders},
    protocol::{LaunchPlan, Target},
    store::{Group, ProjectContext, SandboxLock, SandboxRecord, lock_projects},
};

/// The locks on all the projects of a sandbox that is starting.
pub(super) struct LockedProjects {
    pub first: LayerStore,
    pub others: Members,
}

/// The further projects of a sandbox that is starting. They stay locked until this is dropped, which
/// must not be before the sandbox's first record is saved.
pub(super) struct Members(Vec<LockedMember>);

struct LockedMember {
    context: ProjectContext,
    store: LayerStore,
    /// The lock on the sandbox's folder in this project. A new folder is made with its record.
    lock: Option<SandboxLock>,
}

impl LockedProjects {
    /// Locks every project of a sandbox. A kept sandbox must be locked already.
    /// It has the projects that it had, and any new ones in the plan.
    pub(super) fn lock(context: &ProjectContext, plan: &LaunchPlan) -> Result<Self> {
        let mut wanted = Vec::<(ProjectContext, _)>::new();
        if let Target::Existing(name) = &plan.target {
            for kept in Group::find(context, name)?.members.into_iter().skip(1) {
                let lock = SandboxLock::acquire(&kept.context.state, &kept.sandbox.name)?;
                wanted.push((kept.context, Some(lock)));
            }
        }
        for new in &plan.other_projects {
            if wanted.iter().all(|(kept, _)| kept.project.root != new.project.root) {
                wanted.push((new.clone(), None));
            }
        }
        let others = wanted.iter().map(|(other, _)| &other.state);
        let mut stores = lock_projects(std::iter::once(&context.state).chain(others))?;
        let first = stores.remove(0);
        let locked = |((context, lock), store)| LockedMember { context, store, lock };
        Ok(Self { first, others: Members(wanted.into_iter().zip(stores).map(locked).collect()) })
    }
}

impl Members {
    /// Returns the context of each project.
    pub(super) fn contexts(&self) -> Vec<ProjectContext> {
        self.0.iter().map(|member| member.context.clone()).collect()
    }

    /// Gives the sandbox its copy of each project, and lists them in its `first` record. Their files of
    /// secrets join `secrets`. Returns those secrets, for the leak guard.
    pub(super) fn prepare(
        &mut self,
        startup: &Startup<'_>,
        starting: &mut dyn Starting,
        first: &mut SandboxRecord,
        secrets: &mut SecretFiles,
    ) -> Result<Vec<KnownSecret>> {
        let mut known = Vec::new();
        first.data.with.clear();
        for member in &mut self.0 {
            let (mut sandbox, found) = member.prepare_record(startup, first)?;
            let context = &member.context;
            let root = &context.project.root;
            for secret in record_placeholders(&mut sandbox.data, &found) {
                let name = format!("{} of {}", secret.name, root.display());
                known.push(KnownSecret { name, ..secret });
            }
            secrets.absorb(root, found);
            sandbox.save(layers::durability_at_start(startup.plan))?;
            first.data.with.push(context.state.link_to(&sandbox.name));
            starting.add_other_project(&OtherProject {
                project: &context.project,
                state: context.state.folder(),
                folder: &sandbox.folder(),
                stack: LayerStack { lower: &sandbox.data.lower, upper: sandbox.data.upper },
            })?;
        }
        Ok(known)
    }
}

impl LockedMember {
    /// Makes or loads the sandbox's record in this project, by the steps that the first project takes.
    fn prepare_record(
        &mut self,
        startup: &Startup<'_>,
        first: &SandboxRecord,
    ) -> Result<(SandboxRecord, SecretFiles)> {
        let context = &self.context;
        let target = match &self.lock {
            Some(kept) => Target::Existing(kept.name.clone()),
            None => Target::New(None),
        };
        let lock = match self.lock.take() {
            Some(kept) => kept,
            None => SandboxLock::create_preferring(&context.state, &first.name, &self.store)?,
        };
        let lock = self.lock.insert(lock);
        lock.clear_scratch()?;

        let policy = policy_in_other_project(startup.context, &startup.plan.policy, context)?;
        let plan = LaunchPlan::plain(target, policy);
        let own = Startup {
            context,
            plan: &plan,
            client: startup.client,
            remote: startup.remote.clone(),
            git: context.git_config(),
            prefix: relative_path(&startup.context.project.root, &context.project.root),
            others: Vec::new(),
        };
        if let Some(notice) = &context.project.notice {
            startup.notify(format!("in {}, {notice}", own.prefix.display()));
        }
        // With one seed, a secret that two projects share has the same placeholder in both.
        let seed = Some(first.data.placeholders);
        let (mut sandbox, secrets) = layers::prepare(&own, &lock.name, &self.store, seed)?;

        let data = &mut sandbox.data;
        data.last_used = common::time::now_millis();
        if plan.target.is_new() {
            data.created = first.data.created;
            data.part_of = Some(startup.context.state.link_to(&first.name));
            // A rewind to a time before it joined takes this project back to how it joined.
            for checkpoint in first.checkpoints() {
                data.add_checkpoint(checkpoint, data.lower.clone(), Vec::new());
            }
        }
        Ok((sandbox, secrets))
    }
}
