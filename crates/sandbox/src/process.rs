//! A command that is running, and how it ended.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use engine::{
    client::{self, DEFAULT_MAX_OUTPUT, Job, JobHandle, PipedOutput},
    protocol::JobInfo,
};

use crate::{command::TerminalSize, error::Result};

/// A piece of a command's output, as it came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chunk {
    /// Bytes from standard output.
    Stdout(Vec<u8>),
    /// Bytes from standard error.
    Stderr(Vec<u8>),
}

/// How a command ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The exit status as a shell would report it, or 124 if the command ran out of time.
    pub status: u8,
    /// The standard output that had not been read as a [`Chunk`].
    pub stdout: Vec<u8>,
    /// The standard error that had not been read as a [`Chunk`].
    pub stderr: Vec<u8>,
    /// Whether either stream lost its middle to [`Command::max_output`](crate::Command::max_output),
    /// or some output was no longer kept when it came to be read.
    pub truncated: bool,
    /// Whether its own time or the sandbox's ran out.
    pub timed_out: bool,
    /// What the sandbox refused meanwhile and which limits were hit, in words for a person or a model.
    pub notes: Vec<String>,
}

impl Output {
    /// Returns whether the status is 0.
    pub fn is_success(&self) -> bool {
        self.status == 0
    }
}

/// What is known of a command that a program has started.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// The number by which it is joined. Numbers start from 1 again when the sandbox does.
    pub id: u32,
    /// Its process id inside the sandbox, if it has started.
    pub pid: Option<u32>,
    /// The program and its arguments.
    pub arguments: Vec<OsString>,
    /// The folder in which it started.
    pub folder: PathBuf,
    /// The variables that were set for it alone.
    pub variables: Vec<(OsString, OsString)>,
    /// What [`Command::tag`](crate::Command::tag) was given.
    pub tag: Option<String>,
    /// Whether it runs on a terminal.
    pub has_terminal: bool,
    /// Whether it goes on without the program that started it.
    pub is_background: bool,
    /// Its exit status, or `None` while it runs.
    pub status: Option<u8>,
}

impl ProcessInfo {
    pub(crate) fn new(job: JobInfo) -> Self {
        Self {
            id: job.id,
            pid: job.pid,
            arguments: job.arguments,
            folder: job.folder,
            variables: job.variables,
            tag: job.options.tag,
            has_terminal: job.options.terminal.is_some(),
            is_background: job.options.is_background,
            status: job.status,
        }
    }
}

/// Kills a [`Process`] from another thread.
#[derive(Clone)]
pub struct Killer(JobHandle);

impl Killer {
    /// Kills the command, and every process that it has started. Does nothing once it has ended.
    pub fn kill(&self) {
        self.0.kill();
    }
}

/// Steers a command from any thread, while another reads it or waits for it.
#[derive(Clone)]
pub struct ProcessHandle(pub(crate) JobHandle);

impl ProcessHandle {
    /// Writes to its input or its terminal, and waits until all of `bytes` have been taken.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write(bytes)?)
    }

    /// Ends its input. A terminal is sent Ctrl-D.
    pub fn close_input(&self) -> Result<()> {
        Ok(self.0.close_input()?)
    }

    /// Sends a signal, such as 15 for SIGTERM, to its process group.
    pub fn signal(&self, number: i32) -> Result<()> {
        Ok(self.0.signal(number)?)
    }

    /// Changes the size of its terminal.
    pub fn resize(&self, size: TerminalSize) -> Result<()> {
        Ok(self.0.resize(size.to_window())?)
    }

    /// Kills it, and every process that it has started. Does nothing once it has ended.
    pub fn kill(&self) {
        self.0.kill();
    }
}

/// A running command. Iterating gives its output until it ends; a command whose output is not read
/// waits. Dropping it kills the command, unless that runs in the background or was only joined.
pub struct Process {
    job: Job,
    max_output: usize,
}

impl Process {
    pub(crate) fn new(job: Job) -> Self {
        Self { job, max_output: DEFAULT_MAX_OUTPUT }
    }

    /// Sets how much of each stream [`wait`](Self::wait) keeps.
    #[must_use]
    pub fn max_output(self, bytes: usize) -> Self {
        Self { max_output: bytes, ..self }
    }

    /// Returns the number by which it can be joined.
    pub fn id(&self) -> u32 {
        self.job.info.id
    }

    /// Returns its process id inside the sandbox, unless it could not be started.
    pub fn pid(&self) -> Option<u32> {
        self.job.info.pid
    }

    /// Returns a handle by which any thread can write to it, signal it or resize it.
    pub fn handle(&self) -> ProcessHandle {
        ProcessHandle(self.job.handle.clone())
    }

    /// Returns a handle by which another thread can kill it, while this one reads or waits.
    pub fn killer(&self) -> Killer {
        Killer(self.job.handle.clone())
    }

    /// Waits at most `timeout` for more output or the end. If it returns true, `next` will not wait.
    pub fn wait_for_output(&mut self, timeout: Duration) -> bool {
        self.job.wait_for_output(timeout)
    }

    /// Reads the rest of its output, until it ends.
    pub fn wait(self) -> Output {
        let PipedOutput { status, stdout, stderr, truncated, timed_out, notes } =
            self.job.wait(self.max_output);
        Output { status, stdout, stderr, truncated, timed_out, notes }
    }
}

impl Iterator for Process {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        match self.job.next_chunk()? {
            client::Chunk::Stdout(bytes) => Some(Chunk::Stdout(bytes)),
            client::Chunk::Stderr(bytes) => Some(Chunk::Stderr(bytes)),
        }
    }
}
