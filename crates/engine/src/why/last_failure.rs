//! Answers the user's `why`, from a sandbox's log and a look at the host.

use std::{
    env,
    path::{Path, PathBuf},
};

use audit::{Event, Obstacle, ObstacleKind, Reader, Tally};
use common::{Error, Result, text::shell_word};
use jail::MountTable;
use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    io::Errno,
};
use serde::Serialize;

use super::tallied;
use crate::store::{Name, ProjectContext, find_log};

/// How many commands are followed at once. An older one that has not ended is forgotten.
const MAX_OPEN_COMMANDS: usize = 16;

/// What stood in the way of one command.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// The sandbox that it ran in.
    pub sandbox: Name,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Its exit status, or `None` if it has not ended.
    pub status: Option<u8>,
    /// What the sandbox denied to it or hid from it.
    pub obstacles: Vec<Obstacle>,
}

/// A command in a log, with the events since it began.
struct LoggedCommand {
    arguments: Vec<String>,
    status: Option<u8>,
    tally: Tally,
}

/// Explains the last command of a sandbox that did not succeed, or else its last command. With no
/// `name`, it takes the sandbox that was last used.
pub fn explain_last_failure(context: &ProjectContext, name: Option<&Name>) -> Result<Explanation> {
    let (sandbox, log) = find_log(&context.state, name)?;
    let mut reader = Reader::open(&log)?;
    let mut commands = Commands::default();
    while let Some(entry) = reader.next_entry()? {
        commands.add(entry.event);
    }
    let command = commands.into_chosen().ok_or_else(|| {
        Error::new(format!("sandbox {sandbox} has run no command"))
            .hint(format!("run one with `cofferdam exec -s {sandbox} -- COMMAND`"))
    })?;

    let host = Host { mounts: MountTable::read()?, home: &context.dirs.home };
    let logged = tallied::obstacles(&command.tally);
    let mut obstacles: Vec<_> = logged.into_iter().filter_map(|each| host.confirm(each)).collect();
    tallied::sort(&mut obstacles);
    Ok(Explanation { sandbox, command: command.arguments, status: command.status, obstacles })
}

/// Follows the commands of a log. It does not say which command an event belongs to, so each counts
/// for all that were running, and an exit for the newest.
#[derive(Default)]
struct Commands {
    running: Vec<LoggedCommand>,
    last_failed: Option<LoggedCommand>,
    last_succeeded: Option<LoggedCommand>,
}

impl Commands {
    fn add(&mut self, event: Event) {
        match event {
            Event::Command { arguments } => {
                if self.running.len() == MAX_OPEN_COMMANDS {
                    self.running.remove(0);
                }
                self.running.push(LoggedCommand {
                    arguments,
                    status: None,
                    tally: Tally::default(),
                });
            }
            Event::Exited { status } => {
                let Some(mut command) = self.running.pop() else { return };
                command.status = Some(status);
                if status == 0 {
                    self.last_succeeded = Some(command);
                } else {
                    self.last_failed = Some(command);
                }
            }
            // These were killed with their sandbox, as at a limit.
            Event::Started { .. } | Event::Stopped => {
                if let Some(command) = self.running.pop() {
                    self.last_failed = Some(command);
                }
                self.running.clear();
            }
            event => {
                for command in &mut self.running {
                    command.tally.add(&event);
                }
            }
        }
    }

    fn into_chosen(mut self) -> Option<LoggedCommand> {
        self.last_failed.or(self.running.pop()).or(self.last_succeeded)
    }
}

/// The host, as far as it is safe to look at paths that a sandbox has chosen.
struct Host<'a> {
    mounts: MountTable,
    home: &'a Path,
}

impl Host<'_> {
    /// Drops a guess that the host does not bear out, and makes the others more exact.
    fn confirm(&self, obstacle: Obstacle) -> Option<Obstacle> {
        match obstacle.kind {
            ObstacleKind::File if !obstacle.certain => match self.has(obstacle.subject.as_ref()) {
                Some(false) => None,
                Some(true) | None => Some(obstacle),
            },
            // A sandbox has a `sudo` of its own, so the host's makes no difference.
            ObstacleKind::Program if obstacle.subject != "sudo" => confirm_program(obstacle),
            _ => Some(obstacle),
        }
    }

    /// Says whether something is at `path`, or returns `None` if that is not found out. A look-up
    /// beneath an automounter can send the name to a server, and a link might lead to one.
    fn has(&self, path: &Path) -> Option<bool> {
        let is_beside_home =
            self.mounts.file_system_type(path) == self.mounts.file_system_type(self.home);
        if self.mounts.may_hang(path) && !(is_beside_home && path.starts_with(self.home)) {
            return None;
        }
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(_) => Some(true),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::NAMETOOLONG) => Some(false),
            Err(_) => None,
        }
    }
}

fn confirm_program(obstacle: Obstacle) -> Option<Obstacle> {
    let name = obstacle.subject;
    if let Some(program) = find_on_path(&name) {
        let reason = format!("the host has it at {}, which the sandbox lacks", program.display());
        let folder = shell_word(&program.parent()?.to_string_lossy());
        let confirmed = Obstacle::new(ObstacleKind::Program, name, reason);
        return Some(confirmed.with_remedy(format!("--read {folder}")));
    }
    let unknown = Obstacle::new(ObstacleKind::Program, name, "it is not on the host's PATH either");
    obstacle.certain.then(|| unknown.with_remedy("--sudo and --packages, to install it inside"))
}

/// Returns the real path of a program that the user's shell would find.
fn find_on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.find_map(|folder| folder.join(name).canonicalize().ok().filter(|real| real.is_file()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In `log`, a letter starts the command of that name, a digit is an exit, and `.` a stop.
    fn chosen(log: &str) -> Option<(String, Option<u8>)> {
        let mut commands = Commands::default();
        for step in log.chars() {
            commands.add(match step.to_digit(10) {
                Some(status) => Event::Exited { status: status as u8 },
                None if step == '.' => Event::Stopped,
                None => Event::Command { arguments: vec![step.into()] },
            });
        }
        commands.into_chosen().map(|command| (command.arguments.concat(), command.status))
    }

    #[test]
    fn the_last_command_that_did_not_succeed_is_explained() {
        assert_eq!(chosen(""), None);
        for (log, name, status) in [
            ("a1b2c0", "b", Some(2)),
            ("a0b0", "b", Some(0)),
            ("ab0", "a", None),
            ("ab3", "b", Some(3)),
            ("a1b.", "b", None),
        ] {
            assert_eq!(chosen(log), Some((name.into(), status)), "{log}");
        }
    }
}
