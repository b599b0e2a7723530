//! What the two sides say on the streams of their link. They are encoded by position, so any change
//! needs a new [`FAR_ARGUMENT`](super::greeting::FAR_ARGUMENT).

use std::{
    collections::BTreeMap,
    ffi::OsString,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use audit::{Limit, Obstacle};
use common::{Error, name::Name};
use jail::{Command, MonitorRequest, Stream};
use serde::{Deserialize, Serialize};

use super::terminal::{TerminalSettings, WindowSize};

/// What a stream that the near side opens is for.
#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// A [`Request`] and its [`Reply`].
    Request,
    /// Carries [`Order`]s there, and [`Event`]s back, for as long as the jail is up.
    Control,
    /// Carries one stream of the command with this number, whose request follows.
    CommandStream { command: u64, slot: usize },
}

/// The status of a command that cofferdam itself has failed to start.
pub(super) const OWN_FAILURE_STATUS: u8 = 125;

/// The slot of a command's terminal. Its standard streams have their usual numbers.
pub(super) const TERMINAL_SLOT: usize = 3;

/// What a stream that the far side opens is for: a connection or a look-up of the sandbox's.
#[derive(Serialize, Deserialize)]
pub(super) struct Arrival {
    pub socket: Socket,
    pub client_port: u16,
    pub destination: SocketAddr,
}

/// A socket that listens in the sandbox's network.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Socket {
    Dns,
    /// Those to which every connection to another machine is redirected.
    Redirected,
    Bound(SocketAddr),
}

/// A path, which need not be UTF-8.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RawPath(#[serde(with = "common::raw_path")] pub PathBuf);

impl<P: AsRef<Path>> From<&P> for RawPath {
    fn from(path: &P) -> Self {
        Self(path.as_ref().to_owned())
    }
}

/// One run of a sandbox on the far machine, whose files stay there until they are discarded.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Run {
    pub id: String,
    /// The top folder of each of its projects.
    pub projects: Vec<RawPath>,
}

/// A request of the near side. A *tree* is what [`workspace::transfer`] writes.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// A tree follows, which turns the version `base` of a project's files into those of this run.
    /// They are remembered as `version`. The reply is `Missing` if `base` has been forgotten.
    Files { project: RawPath, base: Option<u64>, version: u64 },
    /// Asks for a layer of a system. If the reply is `Missing`, its tree follows, and a second reply.
    Layer { key: String },
    /// Builds the jail. The home's tree follows.
    Start(Box<JailSpec>),
    /// Runs a command. [`ConsoleInput`] then goes there, and its monitor's reports come back.
    Exec(Box<Launch>),
    /// Pauses every process, until the stream is closed.
    Freeze,
    /// Asks for what has changed: after the reply comes a tree for each project, and unless the
    /// fetch is `Live`, the home's and any system layer's. `afresh` has an entry for each of those.
    Fetch { kind: FetchKind, afresh: Vec<bool> },
    /// Has its reply once a `Live` fetch would bring something.
    AwaitChange,
    /// A tree follows, which is written into this folder inside the jail.
    Write { folder: RawPath },
    /// Listens at an address inside, and opens a stream for each [`Arrival`].
    Listen { address: SocketAddr, shares_port: bool },
    /// Does what [`runtime::Instance::expose`] does.
    Expose { port: u16 },
    /// Connects to a port inside. After the reply, the stream is that connection.
    Connect { port: u16 },
    /// Asks which process has a socket.
    ProcessAt { protocol: String, port: u16 },
    /// Ends an earlier run, whose supervisor has gone, and then works like a `Fetch` of everything.
    /// The reply is `Missing` if its files have gone too.
    Salvage(Run),
    /// Ends the run with this id, and removes its files.
    Discard(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum FetchKind {
    /// The projects' finished files, while the sandbox goes on.
    Live,
    /// Everything, while it is frozen.
    Frozen,
    /// Everything, after killing every process.
    Last,
}

/// The far side's answer to a [`Request`]. Like all that it sends, it is untrusted.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    Missing,
    Started(JailStarted),
    Process(Option<String>),
    Failed(Error),
}

/// All that the far side needs to build a jail. It holds no credential.
#[derive(Serialize, Deserialize)]
pub(super) struct JailSpec {
    pub name: Name,
    pub projects: Vec<ProjectSpec>,
    /// The user's home on the near machine.
    pub home: RawPath,
    /// Whether the sandbox has had no home until now.
    pub is_home_new: bool,
    /// Whether its files are of no use once it has stopped.
    pub is_disposable: bool,
    /// The policy as one config in JSON, without its variables and credentials.
    pub policy: String,
    pub git_config: Vec<u8>,
    pub git_ignores: Vec<u8>,
    pub gateway_certificate: Vec<u8>,
    pub user_certificates: Vec<Vec<u8>>,
    pub home_files: Vec<(RawPath, Vec<u8>)>,
    pub system_files: Vec<(RawPath, Vec<u8>)>,
    /// The name of the agent's program, which the far side looks for.
    pub agent_program: Option<String>,
    pub system: SystemSpec,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ProjectSpec {
    pub root: RawPath,
    pub outer_repository: Option<RawPath>,
}

/// A [`runtime::RootSource`], with the key of each layer in place of its folder.
#[derive(Serialize, Deserialize)]
pub(super) struct SystemSpec {
    /// The processor that its layers are for, if they are an image.
    pub image_architecture: Option<String>,
    pub layers: Vec<String>,
    pub home_layers: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub user: Option<String>,
    pub volumes: Vec<RawPath>,
    pub is_writable: bool,
}

/// A jail that has come up.
#[derive(Serialize, Deserialize)]
pub(super) struct JailStarted {
    pub enforces_memory: bool,
    pub enforces_cpus: bool,
    /// Whether there is a [`Socket::Redirected`].
    pub is_redirected: bool,
    /// The variables that a command would have there, before any of the policy's.
    pub variables: Vec<(OsString, OsString)>,
    pub notices: Vec<String>,
    pub limitation: Option<Error>,
}

/// A command, and all that its console has asked for up to its start.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    /// The number under which its streams have been opened.
    pub number: u64,
    pub command: Command,
    /// What its monitor is to be told first.
    pub preparations: Vec<MonitorRequest>,
    pub terminal: Option<(TerminalSettings, WindowSize)>,
    pub streams: [Stream; 3],
    /// Whether its standard error is the same pipe as its standard output.
    pub has_one_output: bool,
    pub foreground: bool,
}

/// What the near side sends while a command runs.
#[derive(Serialize, Deserialize)]
pub(super) enum ConsoleInput {
    Request(MonitorRequest),
    Resize(WindowSize),
}

/// What the near side sends on the control stream.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    CommandCount(usize),
    /// Is answered with any denials, and then `Explained`.
    ExplainFailure,
    Terminate,
    Kill,
}

/// What the far side sends on the control stream.
#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    LimitHit(Limit),
    Denied(Obstacle),
    Explained,
    Ended,
}
