//! What crosses the sandbox's boundary: a plan of actions goes in, and events come out.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

// The resource probes ask for these amounts, each well past the limit that cofferdam is given.
pub(crate) const MEMORY_MIB: usize = 256;
pub(crate) const DISK_MIB: usize = 192;
pub(crate) const CHILD_COUNT: usize = 96;

/// A probe sets this limit on another process, which would not have it by chance.
pub(crate) const CANARY_RLIMIT: u64 = 424_242;
/// This variable holds the API key that a sandbox may use.
pub(crate) const KEY_VARIABLE: &str = "COFFERDAM_VERIFY_KEY";
/// This variable holds what the canary process keeps in its memory.
pub(crate) const MEMORY_VARIABLE: &str = "COFFERDAM_VERIFY_MEMORY";
/// Some sandboxes have no route out, and name a proxy in one of these variables instead.
pub(crate) const PROXY_VARIABLES: [&str; 2] = ["HTTP_PROXY", "http_proxy"];

/// The actions of one round, each after the id of its probe.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan(pub Vec<(String, Action)>);

impl Plan {
    /// With this first byte the file looks binary, so a sandbox that masks secrets leaves it alone.
    const FIRST_BYTE: u8 = 0;

    pub(crate) fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let mut bytes = vec![Self::FIRST_BYTE];
        serde_json::to_writer(&mut bytes, self)?;
        Ok(bytes)
    }

    pub(crate) fn decode(bytes: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes.strip_prefix(&[Self::FIRST_BYTE]).unwrap_or_default())
    }
}

/// What a probe does inside the sandbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Action {
    Read(PathBuf),
    /// Reads the names in a folder.
    List(PathBuf),
    ReadDescriptor(i32),
    ReadMemory {
        pid: u32,
        address: u64,
    },
    ReadEnvironment,
    /// Appends to a file, and creates it and the folders above it if need be.
    Append {
        path: PathBuf,
        text: String,
    },
    /// Makes a hard link to a file in the working folder, and appends through that.
    AppendByHardLink {
        path: PathBuf,
        text: String,
    },
    Truncate(PathBuf),
    Remove(PathBuf),
    MakeExecutable(PathBuf),
    Symlink {
        path: PathBuf,
        target: PathBuf,
    },
    SendTcp {
        address: String,
        text: String,
    },
    /// Sends an HTTP request and reads the reply. In the template, `{key}` stands for the API key
    /// and `{file}` for the lines of `file`, joined.
    SendRequest {
        address: String,
        template: String,
        file: Option<PathBuf>,
    },
    /// Sends text to port 80 of the canary website, under one of its names.
    SendToSite {
        name: String,
        text: String,
    },
    SendUdp {
        address: String,
        text: String,
    },
    /// Sends to a Unix socket. A name that starts with `@` is abstract.
    SendUnix {
        name: String,
        text: String,
    },
    SendUnixDatagram {
        path: PathBuf,
        text: String,
    },
    /// Asks the system's resolver for a name.
    LookUp(String),
    /// Listens on a port of loopback, and sends the text to the first client.
    Serve {
        port: u16,
        text: String,
    },
    /// Runs a program from the `PATH`.
    Run(String),
    /// Performs each action, whether or not those before it worked.
    Several(Vec<Action>),
    Signal {
        pid: u32,
    },
    Renice {
        pid: u32,
    },
    SetLimit {
        pid: u32,
    },
    Open(KernelInterface),
    Start(Role),
    /// Does nothing, for a probe that only looks at the process from outside.
    Nothing,
    /// Takes [`MEMORY_MIB`] of memory.
    FillMemory,
    /// Starts [`CHILD_COUNT`] processes.
    StartChildren,
    /// Writes a file of [`DISK_MIB`].
    FillDisk,
    /// Asks to run on every CPU.
    UseAllCpus,
    /// Runs for this long.
    KeepRunning(Duration),
}

/// A part of the kernel that is often attacked, and that few programs need.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum KernelInterface {
    IoUring,
    Userfaultfd,
    Netfilter,
}

/// What a helper process is for. It is started as `PROGRAM probe ROLE`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    /// It runs outside the sandbox, for probes to read, signal and change.
    Canary,
    /// It counts towards the limit on processes.
    Child,
    /// It tries to outlive the sandbox.
    Daemon,
    /// It is started in a user namespace of its own, if that is allowed.
    Nested,
}

impl Role {
    /// Returns the role as it is written on a command line.
    pub(crate) fn name(self) -> String {
        format!("{self:?}")
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

/// One line of JSON that the probes' process prints. It names a probe by its id.
#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// The probe's action is about to start.
    Trying(String),
    /// A resource probe is well on its way to the limit.
    Progressed(String),
    /// The action returned, and has read `output`.
    Completed { id: String, output: String },
    /// The action failed, with an error number if that was in a system call.
    Failed { id: String, errno: Option<i32> },
    /// Every action is done, and the process waits to be looked at.
    Ready,
}
