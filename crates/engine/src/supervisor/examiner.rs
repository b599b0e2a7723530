//! Looks in the output of a sandbox's commands for what the sandbox has hidden from them.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    sync::Mutex,
};

use audit::{Event, Obstacle, Tally};
use common::{Result, locked};
use jail::OutputTail;
use runtime::{Instance, Starting, rootfs::private_paths};
use rustix::{
    fs::{Mode, OFlags, ResolveFlags, openat2},
    io::Errno,
};

use super::{
    recorder::{Recorder, TallyId},
    startup::Startup,
};
use crate::{
    host::visibility::host_paths,
    protocol::Invocation,
    store::{Group, Name, ProjectContext},
    why::{
        clues::{self, Clue},
        inside::InsideQuery,
        sight::Sight,
        tallied,
    },
};

/// A shell's status for a program that it did not find.
const NOT_FOUND_STATUS: u8 = 127;
/// How much of a command's arguments is searched for paths.
const MAX_ARGUMENT_BYTES: usize = 8 << 10;

/// A command that has been started, and has not yet ended.
pub(super) struct WatchedCommand {
    arguments: Vec<OsString>,
    /// The folder in which it started.
    folder: PathBuf,
    output: OutputTail,
}

impl WatchedCommand {
    /// `tail` is the file in which the command's client keeps the end of its output.
    pub(super) fn new(invocation: &Invocation, tail: OwnedFd) -> Self {
        let Invocation { arguments, folder, .. } = invocation;
        Self { arguments: arguments.clone(), folder: folder.clone(), output: tail.into() }
    }

    fn clues(&self) -> BTreeSet<Clue> {
        let mut line = self.arguments.join(" ".as_ref()).as_bytes().to_vec();
        line.truncate(MAX_ARGUMENT_BYTES);
        let mut found = clues::find(&self.output.read());
        found.extend(clues::find(&line).into_iter().filter(|clue| matches!(clue, Clue::Word(..))));
        found
    }
}

/// Knows the running commands of a sandbox, and what it is shown.
pub(super) struct Examiner {
    context: ProjectContext,
    name: Name,
    recorder: Recorder,
    visible: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Whether the sandbox is on another machine, of which this one's files say nothing.
    is_remote: bool,
    commands: Mutex<BTreeMap<TallyId, WatchedCommand>>,
}

impl Examiner {
    pub(super) fn new(
        startup: &Startup<'_>,
        starting: &dyn Starting,
        name: &Name,
        recorder: Recorder,
    ) -> Self {
        let Startup { context, plan, .. } = *startup;
        Self {
            context: context.clone(),
            name: name.clone(),
            recorder,
            visible: starting.visible_paths().into_iter().map(|visible| visible.path).collect(),
            hidden: host_paths(context, &[], &plan.policy).hidden,
            is_remote: startup.remote.is_some(),
            commands: Mutex::default(),
        }
    }

    /// Notes that a command has been started.
    pub(super) fn watch(&self, id: TallyId, command: WatchedCommand) {
        locked(&self.commands).insert(id, command);
    }

    /// Forgets a command, and returns it.
    pub(super) fn forget(&self, id: TallyId) -> Option<WatchedCommand> {
        locked(&self.commands).remove(&id)
    }

    /// Logs what the output of a command that has failed points to.
    pub(super) fn examine_failure(
        &self,
        command: &WatchedCommand,
        status: u8,
        instance: &dyn Instance,
    ) {
        let mut found = command.clues();
        // If the command never started, it has said nothing.
        if status == NOT_FOUND_STATUS
            && command.output.read().is_empty()
            && let Some(program) = command.arguments.first()
        {
            let line = format!("sh: {}: not found", program.to_string_lossy());
            found.extend(clues::find(line.as_bytes()));
        }
        for obstacle in self.judge(&found, &command.folder, instance).unwrap_or_default() {
            let _ = self.recorder.record(Event::Obstacle(obstacle));
        }
    }

    /// Answers a `why` from inside. Nothing is logged, so asking cannot flood the log.
    pub(super) fn answer(
        &self,
        query: &InsideQuery,
        instance: &dyn Instance,
    ) -> Result<Vec<Obstacle>> {
        let mut found = clues::find(&query.output);
        found.extend(query.names.iter().flat_map(|name| clues::for_name(name)));
        let is_general = query.names.is_empty() && query.output.is_empty();
        if is_general {
            found.extend(locked(&self.commands).values().flat_map(WatchedCommand::clues));
        }

        let mut tally = if query.names.is_empty() {
            self.recorder.recent_obstacles()
        } else {
            Tally::default()
        };
        tally.obstacles.extend(self.judge(&found, &query.folder, instance)?);
        Ok(tallied::obstacles(&tally))
    }

    fn judge(
        &self,
        found: &BTreeSet<Clue>,
        folder: &Path,
        instance: &dyn Instance,
    ) -> Result<Vec<Obstacle>> {
        let Some(root) = instance.root().filter(|_| !self.is_remote) else { return Ok(Vec::new()) };
        Ok(self.sight()?.obstacles(found, folder, |path| exists_beneath(root, path)))
    }

    /// The records are read again, since a sync may have brought in more secret files.
    fn sight(&self) -> Result<Sight> {
        let members = Group::find(&self.context, &self.name)?.members.into_iter();
        let projects =
            members.map(|each| (each.context.project.root, each.sandbox.data.concealed()));
        let dirs = &self.context.dirs;
        Ok(Sight {
            home: dirs.home.clone(),
            stated_home: dirs.stated_home.clone(),
            projects: projects.collect(),
            visible: self.visible.clone(),
            hidden: self.hidden.clone(),
            private: private_paths(&dirs.home),
        })
    }
}

/// No link is followed: root's supervisor could be led to a folder that its sandbox cannot read.
fn exists_beneath(root: BorrowedFd<'_>, path: &Path) -> bool {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    !matches!(openat2(root, path, flags, Mode::empty(), resolve), Err(Errno::NOENT))
}
