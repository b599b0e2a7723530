//! The messages about *jobs*: commands whose streams the supervisor holds, so that clients can come
//! and go.

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use audit::Tally;
use common::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};

/// A job's number. No two jobs of one run of a sandbox have the same.
pub type JobId = u32;

/// How a job is run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobOptions {
    /// Whether it goes on when the client that started it has left.
    pub is_background: bool,
    /// Whether its standard input is a pipe, and not `/dev/null`. A terminal always takes input.
    pub has_input: bool,
    /// The size of its terminal, if it has one.
    pub terminal: Option<WindowSize>,
    /// How long it may run before it is killed.
    pub timeout: Option<Duration>,
    /// A name by which the client can find it again.
    pub tag: Option<String>,
    /// Whether it is cofferdam's own, and so left out of the list of jobs.
    pub is_unlisted: bool,
}

/// The size of a job's terminal, in character cells.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WindowSize {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub columns: u16,
}

/// What is known of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobInfo {
    /// Its number.
    pub id: JobId,
    /// Its process id inside, unless it could not be started.
    pub pid: Option<u32>,
    /// The program and its arguments.
    pub arguments: Vec<OsString>,
    /// The folder in which it started.
    #[serde(with = "common::raw_path")]
    pub folder: PathBuf,
    /// The variables that were given to it alone.
    pub variables: Vec<(OsString, OsString)>,
    /// How it is run.
    pub options: JobOptions,
    /// Its exit status, once it has ended.
    pub status: Option<u8>,
}

/// What a client does on one channel to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobRole {
    /// It only steers the job.
    Steer,
    /// It reads the output that is still kept, and then what follows.
    ReadFromStart,
    /// It reads only what follows.
    ReadFromNow,
}

/// A message from a client to a job. Each has one response, for which the client must wait.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum JobRequest {
    /// Waits until the job has started or failed to.
    Describe,
    /// Waits for the next piece of output, or the end.
    Next,
    /// Asks for the descriptor to which its input is written.
    Input,
    CloseInput,
    /// Signals its process group.
    Signal(i32),
    Resize(WindowSize),
    /// Kills it, and every process that it has started.
    Kill,
}

/// A message from a job to a client.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum JobResponse {
    /// Answers `Describe`.
    Info(Box<JobInfo>),
    /// Answers `Next`. With `follows_gap`, some output before this was no longer kept.
    Output {
        stream: OutputStream,
        bytes: Bytes,
        follows_gap: bool,
    },
    /// Answers `Next`, once all output has been read.
    Ended(Box<JobEnd>),
    /// The request succeeded. If it was for the input, that is the descriptor.
    Done,
    Failed(Error),
}

/// One of a job's output streams. A terminal counts as standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum OutputStream {
    Stdout,
    Stderr,
}

/// How a job ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobEnd {
    /// The status as a shell would report it.
    pub status: u8,
    /// Why it did not start.
    pub error: Option<Error>,
    /// Whether it was killed because its own time had run out.
    pub timed_out: bool,
    /// What the sandbox reached and was refused while it ran.
    pub tally: Tally,
}

/// The status of a command that ran out of time, as `timeout` reports it.
pub const TIMED_OUT_STATUS: u8 = 124;
/// A command can stop the process that reports its end, so after a kill that report is not waited
/// for without limit.
pub(crate) const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// Bytes that are encoded in one piece. A plain vector is encoded byte by byte, which is slow.
#[derive(Debug)]
pub(crate) struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(BytesVisitor)
    }
}

struct BytesVisitor;

impl Visitor<'_> for BytesVisitor {
    type Value = Bytes;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
        Ok(Bytes(bytes.to_vec()))
    }
}
