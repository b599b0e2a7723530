//! What the streams between a jail and its guest are for, and what is said over them.

use std::{ffi::OsString, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::terminal_state::{TerminalState, WindowSize};
use crate::{
    identity::Identity,
    messages::{Command, MonitorRequest, Stream},
};

/// How a guest is set up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuestSettings {
    /// The user that commands run as.
    pub identity: Identity,
    /// The limit on its processes and threads.
    pub max_tasks: u64,
    /// What becomes of changes to its system. Unless there can be none, `sudo` works.
    pub system: SystemChanges,
    /// The variables of its Docker engine, if it has one.
    pub docker: Option<Vec<(OsString, OsString)>>,
    /// The paths that the sandbox can write and that the host can see, such as the project.
    pub changing_paths: Vec<OsString>,
}

/// What becomes of a guest's changes to its system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SystemChanges {
    /// The system is read-only.
    Refused,
    /// They go to the guest's disk, where files have real owners.
    OnDisk,
    /// They go to the jail's writable layer, where every file is the user's.
    InLayer,
}

impl GuestSettings {
    /// Says whether the guest needs a disk.
    pub fn needs_disk(&self) -> bool {
        self.system == SystemChanges::OnDisk || self.docker.is_some()
    }
}

/// A message from the supervisor to the runner. It has no response.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum RunnerRequest {
    /// Creates a command's stand-in monitor. Its descriptor is the channel to the console.
    Start(Command),
    /// Opens streams to the guest. Its descriptors are the sockets that they continue.
    Open(Purpose),
}

/// Why the host opens streams to the guest. Unless it says otherwise, there is one stream, and the
/// guest answers on it with one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// Sets the guest up. The stream is a channel of [`GuestSettings`], answered with a `Result`.
    Boot,
    /// Runs a command. The streams are a channel of [`SessionRequest`]s, and then the terminal, the
    /// input, the output and the errors.
    Session,
    /// Connects a second stream to a port of the guest's loopback. There is no answer if that fails.
    Connect { port: u16 },
    /// Leads a port of the guest's loopback to the same port of the jail's.
    Expose { port: u16 },
    /// Stops every process, until the host ends the stream. The guest then ends it too.
    Freeze,
    /// Asks which limits have been hit since the last time. The answer is made of the bits below.
    Limits,
    /// Sends SIGTERM to every process.
    Terminate,
    /// Kills every process, and writes out all that is cached.
    Stop,
}

pub(crate) const HIT_MEMORY: u8 = 1;
pub(crate) const HIT_PROCESSES: u8 = 2;
/// The answer that only says that something is done.
pub(crate) const DONE: u8 = 0;

pub(crate) const SESSION_STREAMS: usize = 5;

impl Purpose {
    /// Returns how many streams it takes.
    pub(crate) fn stream_count(self) -> usize {
        match self {
            Self::Session => SESSION_STREAMS,
            Self::Connect { .. } => 2,
            _ => 1,
        }
    }
}

/// A message from a stand-in monitor to the guest, which answers with the real monitor's reports.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum SessionRequest {
    /// The first message. `now` sets the guest's clock, which falls behind while the host sleeps.
    Begin { command: Command, now: SystemTime },
    /// Starts the command.
    Launch(Launch),
    /// The terminal has a new size.
    Resize(WindowSize),
    /// Any request of the console's that has no descriptor.
    Forward(MonitorRequest),
}

/// What a command's streams are connected to.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub streams: [Stream; 3],
    pub foreground: bool,
    /// Set if the command has a terminal.
    pub terminal: Option<TerminalState>,
    /// Whether errors go down the output's pipe, which keeps their lines in order.
    pub joins_errors: bool,
}
