//! The state of a live run in one project.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    os::fd::BorrowedFd,
    path::PathBuf,
    sync::Arc,
    time::Instant,
};

use audit::{Event, Side};
use common::{Error, Result, env::Environment, record::Durability};
use gateway::Vault;
use runtime::Instance;
use workspace::{
    Change, Chosen, Deletions, Intake, Journal, LayerId, LayerStore, LiveRecord, Masking, PathSet,
    RiskCache, SearchRules, remove_unused_layers,
};

use super::{
    approval::Approval, backlog::Backlog, mailbox::Mailer, notices::Notices, watchers::Watchers,
};
use crate::{
    host::{
        files_policy::files_policy,
        mounted::MountedProject,
        secrets::{project_masking, project_rules},
    },
    remote::Remote,
    store::{LiveRun, Member, Name, ProjectContext, SandboxRecord},
    supervisor::{recorder::Recorder, user::User},
};

/// Other commands read a base without the project's lock, so this many earlier ones are kept.
const KEPT_BASES: usize = 16;
/// An event in the log names at most this many paths.
const MAX_LOGGED_PATHS: usize = 20;

/// The parts of a running sandbox that live mode uses.
pub(in crate::supervisor) struct Services {
    pub instance: Arc<dyn Instance>,
    /// Set if that instance is on another machine.
    pub remote: Option<Arc<Remote>>,
    /// The variables that every command starts with.
    pub environment: Environment,
    pub vault: Arc<Vault>,
    pub recorder: Recorder,
    pub user: User,
    /// The disk limit in bytes. It also bounds what the sandbox puts on the host.
    pub disk_limit: u64,
}

/// One project of a live sandbox.
pub(super) struct LiveProject<'a> {
    pub services: &'a Services,
    pub context: ProjectContext,
    /// The sandbox's name in this project.
    pub name: Name,
    run: &'a LiveRun,
    pub mounted: MountedProject,
    pub masking: Masking,
    pub rules: SearchRules,
    pub user_ignores: Vec<u8>,

    pub watchers: Watchers,
    /// Whether the watches must be set up afresh, because the ignore rules may have changed.
    pub must_rewatch: bool,
    /// When to look at every file again, if the watchers do not report everything.
    pub next_scan: Option<Instant>,
    /// The host's changes.
    pub inward: Backlog,
    /// The sandbox's changes.
    pub outward: Backlog,
    /// Whether the sandbox has commits that wait for some of its files.
    pub commits_wait: bool,

    pub risks: RiskCache,
    pub deletions: Deletions,
    pub approval: Approval<'a>,
    pub notices: Notices<'a>,
    /// The paths that this run has changed on the host, each with its size now.
    pub crossed: HashMap<PathBuf, u64>,
    /// The ids of the commits that it has brought there.
    pub own_commits: HashSet<String>,
    /// The sandbox's latest bases, the newest last.
    pub bases: VecDeque<Vec<LayerId>>,
}

impl Services {
    /// If the sandbox is on another machine, brings its layers here up to date.
    pub(super) fn fetch_files(&self) -> Result<()> {
        self.remote.as_deref().map_or(Ok(()), Remote::fetch_finished_files)
    }

    /// If it is, carries there what has been written beneath its root, at these layer paths of a project.
    pub(super) fn store_files(
        &self,
        context: &ProjectContext,
        paths: impl IntoIterator<Item = PathBuf>,
    ) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let mut set = PathSet::default();
        set.extend(paths);
        remote.store_files(&context.project.root, &set)
    }

    /// Returns the sandbox's root folder.
    pub(super) fn root(&self) -> Result<BorrowedFd<'_>> {
        self.instance.root().ok_or_else(|| Error::new("this sandbox's files cannot be watched"))
    }
}

impl<'a> LiveProject<'a> {
    /// Prepares the member at a `position` in its group. The first round looks at every file.
    pub(super) fn open(
        member: Member,
        position: usize,
        run: &'a LiveRun,
        services: &'a Services,
        mailer: Mailer,
    ) -> Result<Self> {
        let Member { context, sandbox, prefix } = member;
        let data = &sandbox.data;
        let policy = files_policy(&context, data)?;
        Ok(Self {
            services,
            run,
            mounted: MountedProject::open(services.root()?, &context)?,
            masking: project_masking(&context, &policy, &data.hidden, data.placeholders),
            rules: project_rules(&context, &policy, data.masking_version),
            user_ignores: context.git_config().excludes,
            watchers: Watchers::new(&context.project, services.root()?)?,
            must_rewatch: true,
            next_scan: None,
            inward: Backlog::default(),
            outward: Backlog::default(),
            commits_wait: false,
            risks: RiskCache::default(),
            deletions: Deletions::after(data.live_deletions),
            approval: Approval::new(&services.user, mailer, position),
            notices: Notices::new(&services.user, prefix),
            crossed: HashMap::new(),
            own_commits: HashSet::new(),
            bases: [data.base.clone()].into(),
            name: sandbox.name,
            context,
        })
    }

    /// Takes the project's lock, puts right what a killed command has left, and reads the sandbox's record.
    pub(super) fn lock(&self) -> Result<(LayerStore, SandboxRecord)> {
        let store = self.context.state.lock()?;
        if Journal::may_need_recovery(store.folder()) {
            Journal::new(&store).recover()?;
        }
        let sandbox = self.context.state.open(&self.name)?;
        if sandbox.sync_journal().exists() {
            return Err(Error::new("a sync into the sandbox was interrupted"));
        }
        Ok((store, sandbox))
    }

    /// Returns how the host's files are given to the sandbox.
    pub(super) fn intake<'b>(&'b self, sandbox: &'b SandboxRecord) -> Intake<'b> {
        Intake {
            project: &self.context.project,
            rules: &self.rules,
            masking: &self.masking,
            user_ignores: &self.user_ignores,
            withheld: &sandbox.data.withheld,
            is_being_written: jail::is_being_written,
        }
    }

    /// Returns the run's record, ready for a crossing.
    pub(super) fn record<'b>(
        &self,
        store: &'b LayerStore,
        sandbox: &SandboxRecord,
    ) -> Result<LiveRecord<'b>> {
        self.run.prepare_record(&self.context.state, store, sandbox)
    }

    /// Makes this run the last thing that happened in the project, as far as `undo` is concerned.
    pub(super) fn try_touch_record(&self) {
        if let Ok((store, sandbox)) = self.lock() {
            let _ = self.record(&store, &sandbox).and_then(|record| record.touch());
        }
    }

    /// Makes the apply that the user has just run a part of the run.
    pub(super) fn take_over_apply(&self) -> Result<()> {
        let (store, sandbox) = self.lock()?;
        if LiveRecord::new(&store, &self.run.id).exists() {
            self.record(&store, &sandbox)?;
        }
        Ok(())
    }

    /// Adds a layer to the sandbox's base, and saves its record.
    pub(super) fn advance_base(
        &mut self,
        layer: LayerId,
        sandbox: &mut SandboxRecord,
        store: &LayerStore,
    ) -> Result<()> {
        sandbox.data.add_to_base(layer, store)?;
        sandbox.data.live_deletions = self.deletions.count_for_next_run();
        sandbox.save(Durability::Cached)?;
        self.bases.push_back(sandbox.data.base.clone());
        if self.bases.len() < 2 * KEPT_BASES {
            return Ok(());
        }
        self.bases.drain(..KEPT_BASES);
        remove_unused_layers(store, || {
            let mut in_use = self.context.state.layers_in_use()?;
            in_use.extend(self.bases.iter().flatten());
            Some(in_use)
        })
    }

    /// Makes the run's work survive a power cut, and frees the layers that it no longer needs.
    pub(super) fn close(&self) {
        let Ok(store) = self.context.state.lock() else { return };
        let _ = remove_unused_layers(&store, || self.context.state.layers_in_use());
        if LiveRecord::new(&store, &self.run.id).exists() {
            let _ = store.sync_layers();
        }
    }

    /// Logs a crossing of files. It has happened, so a full disk is no reason to report it as failed.
    pub(super) fn log(&self, to: Side, chosen: &Chosen<'_>) {
        let changes = chosen
            .choices
            .iter()
            .map(|choice| choice.change)
            .filter(|change| change.stands_alone());
        let shown = |change: &Change| self.notices.shown(&change.path);
        let paths = changes.clone().take(MAX_LOGGED_PATHS).map(shown).collect();
        let _ = self.services.recorder.record(Event::Crossed {
            to,
            files: changes.count(),
            paths,
            commits: Vec::new(),
        });
    }
}
