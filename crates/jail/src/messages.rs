//! The messages between the supervisor and init, and between a console and a command's monitor.

use std::{ffi::OsString, path::PathBuf};

use common::Error;
use serde::{Deserialize, Serialize};

use crate::{denial::RefusedCall, identity::Identity, layout::Step};

/// The exit status for a failure of cofferdam itself, as opposed to one of the command.
pub(crate) const OWN_FAILURE_STATUS: u8 = 125;

/// A command to run in a jail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// The program, followed by its arguments.
    pub arguments: Vec<OsString>,
    /// The command's whole environment. It inherits no other variable.
    pub environment: Vec<(OsString, OsString)>,
    /// The folder in which it starts, as a path inside the jail.
    #[serde(with = "common::raw_path")]
    pub folder: PathBuf,
    /// Its soft limit on open files, which is the one that the user's shell had.
    pub open_files: Option<u64>,
}

/// What init must know before it builds the jail.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub identity: Identity,
    /// The memory limit in bytes, which also bounds `/dev/shm` and `/run`.
    pub memory: u64,
    /// The value for RLIMIT_NPROC.
    pub max_tasks: u64,
    /// The CPUs to stay on, or `None` for all.
    pub cpus: Option<Vec<usize>>,
    /// Whether the jail is for a virtual machine.
    pub holds_vm: bool,
}

/// The hardware of a virtual machine.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hardware {
    /// Its memory, in bytes.
    pub memory: u64,
    /// The number of its processors.
    pub cpus: u32,
    /// Whether they are emulated in software. Otherwise KVM runs them.
    pub is_emulated: bool,
    /// Whether it has a disk.
    pub has_disk: bool,
}

/// A message from the supervisor to init.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum InitRequest {
    /// Starts the set-up. Its descriptors are init's end of the channel for [`WatchdogRequest`]s, and
    /// then a file by which to join each cgroup.
    Begin(Settings),
    /// Carries out steps of the layout. Its descriptors are their idmapped mounts.
    Mount(Vec<Step>),
    /// Ends the set-up: init enters the new root and gives up its rights.
    Seal { allows_perf: bool },
    /// Creates a command's monitor. Its descriptor is the monitor's channel to the console.
    Start(Command),
    /// Starts a virtual machine. Its descriptors are the runner's channel, and the pipe for its log.
    StartVm(Hardware),
    /// Asks for a TCP socket of the jail's network namespace.
    Socket { ipv6: bool },
    /// Sends SIGTERM to every other process. It has no response.
    Terminate,
    /// Kills and reaps every other process. Init responds, and then exits.
    KillAll,
}

/// A message from init to the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum InitResponse {
    /// The walls stand. Its descriptors are `/`, `/proc`, `/proc/sysvipc/shm`, `/dev/shm`, the DNS
    /// socket, and then the TCP listeners.
    Sealed {
        has_seccomp_listener: bool,
        /// The id inside of the launcher or the runner, if the jail has either.
        helper: Option<u32>,
    },
    /// The request succeeded. If it was for a socket, that is the descriptor.
    Done,
    Failed(Error),
}

/// A message from init to the watchdog, which answers each with yes or no.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum WatchdogRequest {
    /// Asks whether there is room for a command to allocate this many bytes on disk at once.
    Reserve(u64),
    /// Reports a call that is about to fail. The answer only says that the report has been passed on.
    Report(RefusedCall),
}

/// What one of a command's standard streams is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// `/dev/null`.
    Null,
    /// The command's private terminal.
    Terminal,
    /// The next descriptor of the message.
    Pipe,
}

/// A message from a console to the monitor of its command.
#[derive(Debug, Serialize, Deserialize)]
pub enum MonitorRequest {
    /// Creates a private terminal for the command.
    OpenTerminal,
    /// Starts the command.
    Launch {
        /// Its standard input, output and error.
        streams: [Stream; 3],
        /// Whether it gets the terminal's input.
        foreground: bool,
    },
    /// Signals the command.
    Signal {
        /// The signal.
        number: i32,
        /// Whether its whole process group gets it.
        group: bool,
    },
    /// Continues a stopped command.
    Resume {
        /// Whether it gets the terminal's input.
        foreground: bool,
    },
    /// Comes before `Launch`. The monitor will adopt the command's orphans, and report its start.
    Track,
    /// Kills a tracked command, and every process that it has started.
    KillDescendants,
}

/// A message from a monitor to its console. It comes from inside the walls, so it is untrusted.
#[derive(Debug, Serialize, Deserialize)]
pub enum MonitorReport {
    /// The terminal is open. The descriptor is its master end.
    Terminal,
    /// The command was stopped, and may be resumed.
    Stopped {
        /// The signal that stopped it.
        signal: i32,
    },
    /// The command has ended.
    Exited {
        /// Its status, as a shell would report it.
        status: u8,
    },
    /// The command could not be started.
    NotStarted {
        /// The status that a shell would give.
        status: u8,
        /// The reason.
        error: Error,
    },
    /// A tracked command has started.
    Started {
        /// Its process id inside.
        pid: u32,
    },
}
