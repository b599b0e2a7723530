//! Updates the copy each time that the sandbox changes, and says what is new.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use common::{Context, Error, Result};
use workspace::{ChangeSet, Ignored, LayerId, Mirror, Selection, choose_changes};

use super::{destination, wakeups::Wakeups};
use crate::{
    client::{Connection, Paused},
    ops::review::{HeldChange, changes},
    protocol::FarFiles,
    store::{Group, Name, ProjectContext, SandboxRecord},
};

/// The least time that is left for a burst of changes to end.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// The most such time, however long an update takes.
const MAX_SETTLING_TIME: Duration = Duration::from_secs(1);
/// The most that the changed files may add up to. Hard links would let a sandbox that is within its
/// own limit fill the host's disk.
const MAX_CHANGED_GIB: u64 = 4;

/// Keeps one folder in step with one project of a sandbox.
pub struct Follower {
    /// The ways to the sandbox's other projects, which the copy does not hold.
    pub other_projects: Vec<PathBuf>,
    context: ProjectContext,
    /// The sandbox's record, as it was last read.
    sandbox: SandboxRecord,
    mirror: Mirror,
    wakeups: Wakeups,
    /// The layers of the base that the mirror has listed.
    listed_base: Option<Vec<LayerId>>,
    /// The files that wait for their writer.
    unfinished: Vec<File>,
    /// How long the last update took, once there has been one.
    last_duration: Option<Duration>,
    /// The paths that have been reported as held back.
    held: BTreeSet<PathBuf>,
    /// The paths that have been reported as edited.
    edited: BTreeSet<PathBuf>,
}

/// What is new after one update. Paths are relative to the copy.
#[derive(Default)]
pub struct FollowReport {
    /// How many files were written or removed.
    pub changed: usize,
    /// The changes that have begun to stay out.
    pub held: Vec<HeldChange>,
    /// The paths that are no longer updated, because the user has changed them in the copy.
    pub edited: Vec<PathBuf>,
    /// Each file that the user had edited when it became flagged, and where it was moved to.
    pub set_aside: Vec<(PathBuf, PathBuf)>,
}

/// What a look at the sandbox found.
enum Look {
    /// Its changes, examined for the copy.
    Changes(Box<ChangeSet>),
    /// Its record changed during the look, so its layers may have been going.
    Outdated,
    /// A sync has its files half merged.
    Syncing,
    Gone,
}

impl Follower {
    /// Takes `folder`, which must be new, empty, or an earlier such copy of this project.
    pub fn open(context: &ProjectContext, name: &Name, folder: &Path) -> Result<Self> {
        let sandbox = context.state.open(name)?;
        let group = Group::of(context, sandbox.clone())?;
        let folder = destination::resolve(context, &group, folder)?;
        let others = group.members.into_iter().filter(|member| !member.is_current());
        Ok(Self {
            other_projects: others.map(|member| member.prefix).collect(),
            wakeups: Wakeups::new(&sandbox).cannot("watch the sandbox's files")?,
            mirror: Mirror::open(&folder, &context.project)?,
            context: context.clone(),
            sandbox,
            listed_base: None,
            unfinished: Vec::new(),
            last_duration: None,
            held: BTreeSet::new(),
            edited: BTreeSet::new(),
        })
    }

    /// Brings the copy up to date: at once the first time, and later when the sandbox has changed.
    /// Returns `None` once the sandbox has been removed.
    pub fn next_update(&mut self) -> Result<Option<FollowReport>> {
        if self.sandbox.far_place().is_some()
            && let Some(mut connection) = Connection::connect(&self.context, &self.sandbox.name)
        {
            // If it has just stopped, its files are here already.
            let _ = connection.far_files(FarFiles::Follow);
        }
        if let Some(duration) = self.last_duration {
            self.wakeups
                .wait(&self.sandbox, &self.unfinished)
                .cannot("watch the sandbox's files")?;
            // Resting as long as an update takes leaves a busy sandbox most of the processor.
            std::thread::sleep(duration.clamp(SETTLING_TIME, MAX_SETTLING_TIME));
        }
        let started = Instant::now();
        let report = self.update()?;
        self.last_duration = Some(started.elapsed());
        Ok(report)
    }

    fn update(&mut self) -> Result<Option<FollowReport>> {
        let mut report = FollowReport::default();
        let mut paused = None;
        loop {
            match self.look() {
                Ok(Look::Changes(set)) if self.write(&set, &mut report)? => {
                    return Ok(Some(report));
                }
                Ok(Look::Changes(_) | Look::Outdated) => {}
                Ok(Look::Syncing) => return Ok(Some(report)),
                Ok(Look::Gone) => return Ok(None),
                // A file that keeps changing cannot be examined, so the sandbox is held still.
                Err(_) if paused.is_none() => {
                    paused = Some(Paused::acquire(&self.context, &self.sandbox.name));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn look(&mut self) -> Result<Look> {
        self.wakeups.take_events().cannot("watch the sandbox's files")?;
        let Some(sandbox) = self.reload()? else { return Ok(Look::Gone) };
        if sandbox.data.upper != self.sandbox.data.upper {
            self.wakeups = Wakeups::new(&sandbox).cannot("watch the sandbox's files")?;
            // The record is read again, now that no change to it can be missed.
            self.sandbox = sandbox;
            return Ok(Look::Outdated);
        }
        self.sandbox = sandbox;
        if self.sandbox.sync_journal().exists() {
            return Ok(Look::Syncing);
        }
        let examined = self.examine();
        let layers = |sandbox: &SandboxRecord| [sandbox.data.base.clone(), sandbox.data.stack()];
        if self.reload()?.as_ref().map(layers) != Some(layers(&self.sandbox)) {
            self.listed_base = None;
            return Ok(Look::Outdated);
        }
        Ok(Look::Changes(Box::new(examined?)))
    }

    /// Reads the sandbox's record. A later sandbox of the same name does not count.
    fn reload(&self) -> Result<Option<SandboxRecord>> {
        let sandbox = self.context.state.load(&self.sandbox.name)?;
        Ok(sandbox.filter(|sandbox| sandbox.data.created == self.sandbox.data.created))
    }

    fn examine(&mut self) -> Result<ChangeSet> {
        let project = &self.context.project;
        let mut set = changes(&self.context, &self.sandbox)?;
        check_size(&set)?;
        self.wakeups.note_ignored(&set);
        if self.listed_base.as_ref() != Some(&self.sandbox.data.base) {
            self.mirror.read_base(&set, project, &self.context.git_config().excludes)?;
            self.listed_base = Some(self.sandbox.data.base.clone());
        }
        self.mirror.examine(&mut set, project)?;
        Ok(set)
    }

    /// Writes to the copy, and adds to the report. Returns false if another look must follow.
    fn write(&mut self, set: &ChangeSet, report: &mut FollowReport) -> Result<bool> {
        let chosen = choose_changes(set, &Selection::default())?;
        let update = self.mirror.update(set, &chosen, &jail::is_being_written)?;
        report.changed += update.changed;
        report.set_aside.extend(update.set_aside);
        if update.is_partial {
            return Ok(false);
        }
        self.unfinished = update.unfinished;
        report.edited = update.edited.difference(&self.edited).cloned().collect();
        self.edited = update.edited;
        for (change, reason) in &chosen.skipped {
            if !self.held.contains(&change.path) {
                let explanation = reason.describe(change, set);
                let path = change.path.clone();
                report.held.push(HeldChange { path, reason: *reason, explanation });
            }
        }
        self.held = chosen.skipped.iter().map(|(change, _)| change.path.clone()).collect();
        Ok(true)
    }
}

fn check_size(set: &ChangeSet) -> Result<()> {
    let copied = set.changes.iter().filter(|change| change.ignored == Ignored::No);
    let sizes = copied.filter_map(|change| change.new).map(|entry| entry.size);
    if sizes.fold(0, u64::saturating_add) <= MAX_CHANGED_GIB << 30 {
        return Ok(());
    }
    Err(Error::new(format!("the sandbox's changed files come to over {MAX_CHANGED_GIB} GiB"))
        .hint("`cofferdam diff --stat` lists them; remove or ignore the large ones, or export once without --follow"))
}
