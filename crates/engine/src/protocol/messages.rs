//! The messages on the control socket.
//!
//! They are encoded by position, so the order of variants and fields is the format. Any change to it
//! needs a new [`SOCKET_NAME`](super::socket::SOCKET_NAME).

use std::{ffi::OsString, path::PathBuf};

use audit::{Question, Tally};
use common::Error;
use serde::{Deserialize, Serialize};
use workspace::ScanProgress;

use super::{
    jobs::{JobId, JobInfo, JobOptions, JobRole},
    plan::Target,
    step_event::StepEvent,
};
use crate::store::Name;

/// A message from a client to a supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Tells a helper process which sandbox to start. It is the first message, and only to a helper.
    Start(HelperRequest),
    /// Runs a command. The console's socket comes with it, and then the file for its output's tail.
    Exec(Invocation),
    /// Reports that the client's command has ended.
    Finished { status: u8 },
    /// Pauses every process, until this client leaves or sends `Thaw`. Meanwhile no other client is
    /// served.
    Freeze,
    /// Ends a `Freeze`. It has no response.
    Thaw,
    /// Widens the policy by a layer of config, in JSON.
    Allow(String),
    /// Asks for the sandbox's questions and notices.
    Inbox,
    /// Asks for a byte whenever those change, on the socket that comes with it. It has no response.
    Subscribe,
    /// Approves or denies one of the questions.
    Answer { id: String, approved: bool },
    /// Ends every process, and stops the sandbox.
    Stop,
    /// Suspends every process, or lets them go on. Unlike `Freeze`, it keeps no client waiting.
    Suspend(bool),
    /// Starts a job. Two channels to it come with the request: one to steer it, and one to read.
    StartJob(Invocation, JobOptions),
    /// Connects the channel that comes with it to a job.
    JoinJob(JobId, JobRole),
    /// Asks for the list of jobs.
    Jobs,
    /// Asks for what the client that started the sandbox was told.
    Describe,
    /// Asks for a socket that is connected to this port of the sandbox's loopback.
    Connect { port: u16 },
    /// Steers the copy of the files of a sandbox on another machine. Any other just accepts it.
    FarFiles(FarFiles),
}

/// What is to be done about the files of a sandbox on another machine.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FarFiles {
    /// Fills the folder that `Frozen` gives as its root, so that it can be written to.
    Open,
    /// Carries into the sandbox what has been written there, in the project at this path.
    Store(#[serde(with = "common::raw_path")] PathBuf),
    /// From now on, fetches its changes as they happen.
    Follow,
}

/// The sandbox that a helper process is to start.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct HelperRequest {
    /// The working folder, from which the project is found.
    #[serde(with = "common::raw_path")]
    pub folder: PathBuf,
    pub target: Target,
    /// The sandbox's whole list of config layers, in JSON.
    pub settings: String,
    /// Whether it stays up when the client leaves.
    pub detached: bool,
}

/// A command to run inside.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Invocation {
    /// The program and its arguments.
    pub arguments: Vec<OsString>,
    /// The folder in which it starts.
    #[serde(with = "common::raw_path")]
    pub folder: PathBuf,
    /// Variables that describe the client's terminal. The sandbox's own win over these.
    pub terminal_variables: Vec<(OsString, OsString)>,
    /// Variables for this command alone. These win over the sandbox's own.
    pub variables: Vec<(OsString, OsString)>,
    /// Its limit on open files.
    pub open_files: Option<u64>,
}

/// A message from a supervisor to a client.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Response {
    /// Reports on a start that is under way.
    Update(Update),
    /// Reports that the sandbox is up, or answers `Describe`.
    Started(Started),
    /// Answers `Exec`, whose command starts once its console is attached, and `StartJob` and `JoinJob`.
    /// It answers `Socket` too, with the socket.
    Accepted,
    /// Answers `Finished` with what happened while the client's command ran.
    Activity(Box<Tally>),
    /// Answers `Freeze`. The sandbox's root folder comes with it.
    Frozen,
    /// Answers `Allow` with the ports that it published.
    Published(Vec<PublishedPort>),
    /// Answers `Inbox`.
    Inbox(InboxContents),
    /// Answers `Answer`, with whether the question was still waiting.
    Answered(bool),
    /// Reports that a request, the start or the stop has failed.
    Failed(Error),
    /// Tells every client that the sandbox has stopped.
    Ended(Box<Summary>),
    /// Answers `Suspend`.
    Suspended,
    /// Answers `Jobs`.
    Jobs(Vec<JobInfo>),
}

/// What a running sandbox has for its user. Each list has its oldest first, and no text is escaped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InboxContents {
    /// The requests and actions that wait for an answer.
    pub waiting: Vec<Question>,
    /// The requests that were refused for lack of a rule. An approval is for the next try.
    pub refused: Vec<Question>,
    /// The latest notices.
    pub notices: Vec<Notice>,
}

/// Something that the user is told while a sandbox runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// Its place among the run's notices, from 1.
    pub number: u64,
    /// What it says.
    pub text: String,
}

/// A report from a sandbox that is starting.
#[derive(Debug, Serialize, Deserialize)]
pub enum Update {
    /// How far a slow snapshot has got.
    Progress(ScanProgress),
    /// Something that the user should be told. The text is not yet escaped.
    Notice(String),
    /// A dev container's life-cycle command is running.
    Step(StepEvent),
}

/// A sandbox that has come up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Started {
    /// The sandbox's name.
    pub name: Name,
    /// The ports that it has published.
    pub published: Vec<PublishedPort>,
}

/// A port of the host's loopback that leads into a sandbox.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PublishedPort {
    /// The port on the host.
    pub host: u16,
    /// The port inside that it leads to.
    pub inside: u16,
}

/// How a sandbox's run ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// What it reached and was refused, and the limits that it hit.
    pub tally: Tally,
    /// How many changes wait for review.
    pub changed: usize,
    /// How many more changes there are to files that git ignores.
    pub ignored: usize,
    /// Whether it has made commits.
    pub has_commits: bool,
    /// Warnings about what it wrote. The text is not yet escaped.
    pub warnings: Vec<String>,
    /// Whether the sandbox is still there.
    pub kept: bool,
    /// What live mode has applied to the host.
    pub crossed: Crossed,
}

/// What a live run has applied to the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crossed {
    /// How many files it has changed.
    pub files: usize,
    /// How many commits it has brought.
    pub commits: usize,
}
