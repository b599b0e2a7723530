//! Starts commands in the sandbox on the supervisor's own behalf, and waits for them.

use std::{
    ffi::OsString,
    os::fd::{AsFd, BorrowedFd},
    path::PathBuf,
    sync::Weak,
    time::Instant,
};

use common::{Error, Result, env::Environment};
use jail::{Console, Exit, UnattendedCommand};
use runtime::{Command, Instance};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Starts commands that have no terminal and no input.
pub(in crate::supervisor) struct Runner {
    /// It is weak, so that a thread with a runner does not keep a stopped sandbox's mounts.
    pub instance: Weak<dyn Instance>,
    /// The variables that every command starts with.
    pub environment: Environment,
    /// The folder in which they start.
    pub folder: PathBuf,
    /// Their limit on open files.
    pub open_files: Option<u64>,
}

impl Runner {
    /// Starts a command with these standard output and error streams.
    pub(super) fn launch(
        &self,
        arguments: Vec<OsString>,
        mut environment: Environment,
        [stdout, stderr]: [Option<BorrowedFd<'_>>; 2],
    ) -> Result<UnattendedCommand> {
        let instance =
            self.instance.upgrade().ok_or_else(|| Error::new("the sandbox has stopped"))?;
        environment.insert("PWD".into(), self.folder.clone().into());
        let command = Command {
            arguments,
            environment: environment.into_iter().collect(),
            folder: self.folder.clone(),
            open_files: self.open_files,
        };
        let (console, commands_end) = Console::new()?;
        instance.exec(command, commands_end.as_fd())?;
        drop(commands_end);
        console.launch([None, stdout, stderr])
    }
}

/// Waits until a command ends, `pipe` has something to read, or the `deadline` passes. Removes the
/// commands that have ended, and returns how they did.
pub(super) fn wait_for_activity(
    commands: &mut Vec<UnattendedCommand>,
    pipe: BorrowedFd<'_>,
    deadline: Option<Instant>,
) -> Vec<Exit> {
    let mut polled: Vec<_> =
        commands.iter().map(|command| PollFd::new(command, PollFlags::IN)).collect();
    polled.push(PollFd::new(&pipe, PollFlags::IN));
    let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let _ = poll(&mut polled, time_left.and_then(|time| Timespec::try_from(time).ok()).as_ref());
    let have_reports: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();

    let mut exits = Vec::new();
    for (command, has_report) in std::mem::take(commands).into_iter().zip(have_reports) {
        if has_report && let Some(exit) = command.receive_exit() {
            exits.push(exit);
        } else {
            commands.push(command);
        }
    }
    exits
}
