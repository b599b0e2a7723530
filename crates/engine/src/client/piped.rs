//! A command whose input and output are pipes, for a program that drives a sandbox.

use std::{
    ffi::OsString,
    fs::File,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::{Duration, Instant},
};

use audit::{Limit, ObstacleKind, Tally};
use common::{Context, Error, Result, bounded::BoundedBuffer};
use jail::{Exit, OutputTail, UnattendedCommand, private_pipe};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{
    connection::Connection,
    pipes::{InputPipe, OutputPipe},
};
use crate::protocol::{Invocation, JobEnd, KILL_TIMEOUT, TIMED_OUT_STATUS};

const POLL_TIMEOUT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// How many bytes of each stream are kept, unless the caller says otherwise.
pub const DEFAULT_MAX_OUTPUT: usize = 16 << 20;
const MAX_REFUSAL_NOTES: usize = 20;

/// A command to run with pipes for its streams.
#[derive(Clone, Debug)]
pub struct PipedCommand {
    /// The program and its arguments.
    pub arguments: Vec<OsString>,
    /// Where it starts, relative to the working folder.
    pub folder: PathBuf,
    /// Variables for this command alone.
    pub variables: Vec<(OsString, OsString)>,
    /// Its standard input, if it has one.
    pub input: Option<Vec<u8>>,
    /// How long it may run before it is killed.
    pub timeout: Option<Duration>,
    /// How many bytes of each stream [`PipedProcess::wait`] keeps.
    pub max_output: usize,
}

impl PipedCommand {
    /// Makes a command that runs in the working folder, with no input and no time limit.
    pub fn new(arguments: Vec<OsString>) -> Self {
        Self {
            arguments,
            folder: PathBuf::new(),
            variables: Vec::new(),
            input: None,
            timeout: None,
            max_output: DEFAULT_MAX_OUTPUT,
        }
    }

    /// Describes the command to the supervisor.
    pub(super) fn into_invocation(
        self,
        connection: &Connection,
        working_folder: &Path,
    ) -> Result<Invocation> {
        if self.arguments.is_empty() {
            return Err(Error::new("the command has no words")
                .hint("give a program, or a string for the shell"));
        }
        let folder: PathBuf = working_folder.join(self.folder).components().collect();
        let mut invocation = connection.invocation(self.arguments, &folder);
        invocation.variables = self.variables;
        Ok(invocation)
    }
}

/// A piece of a command's output.
pub enum Chunk {
    /// Bytes from standard output.
    Stdout(Vec<u8>),
    /// Bytes from standard error.
    Stderr(Vec<u8>),
}

impl Chunk {
    /// Adds the bytes to the buffer of their stream.
    pub(super) fn push_to(self, stdout: &mut BoundedBuffer, stderr: &mut BoundedBuffer) {
        match self {
            Self::Stdout(bytes) => stdout.push(&bytes),
            Self::Stderr(bytes) => stderr.push(&bytes),
        }
    }
}

/// How a piped command ended.
pub struct PipedOutput {
    /// The status as a shell would report it, or 124 if it ran out of time.
    pub status: u8,
    /// The standard output that had not been read as chunks.
    pub stdout: Vec<u8>,
    /// The standard error that had not been read as chunks.
    pub stderr: Vec<u8>,
    /// Whether either stream lost its middle.
    pub truncated: bool,
    /// Whether its own time or the sandbox's ran out.
    pub timed_out: bool,
    /// What the sandbox refused meanwhile and which limits it hit, in words.
    pub notes: Vec<String>,
}

impl PipedOutput {
    pub(super) fn new(end: JobEnd, mut stdout: BoundedBuffer, mut stderr: BoundedBuffer) -> Self {
        if let Some(error) = end.error {
            stderr.push(format!("{}\n", error.cause).as_bytes());
        }
        let timed_out = end.timed_out || end.tally.limits.contains_key(&Limit::Time);
        let truncated = stdout.is_truncated() || stderr.is_truncated();
        Self {
            status: if timed_out { TIMED_OUT_STATUS } else { end.status },
            stdout: stdout.take(),
            stderr: stderr.take(),
            truncated,
            timed_out,
            notes: notes(&end.tally),
        }
    }
}

/// The part of a process that other threads can reach.
struct Shared {
    command: UnattendedCommand,
    killed_at: OnceLock<Instant>,
    timed_out: AtomicBool,
}

impl Shared {
    fn kill(&self) {
        self.killed_at.get_or_init(|| {
            self.command.kill();
            Instant::now()
        });
    }
}

/// Kills a [`PipedProcess`] from another thread.
#[derive(Clone)]
pub struct Killer(Weak<Shared>);

impl Killer {
    /// Kills the command and its process group. Does nothing once the process has been dropped.
    pub fn kill(&self) {
        if let Some(shared) = self.0.upgrade() {
            shared.kill();
        }
    }
}

/// A running command. Dropping it kills the command.
pub struct PipedProcess {
    connection: Connection,
    shared: Arc<Shared>,
    stdin: InputPipe,
    stdout: OutputPipe,
    stderr: OutputPipe,
    tail: Arc<OutputTail>,
    exit: Option<Exit>,
    max_output: usize,
    /// Dropping this ends the thread that waits for the timeout.
    _timer: Option<mpsc::Sender<()>>,
}

impl PipedProcess {
    /// Starts a command. It takes the whole connection, since each carries one command at a time.
    pub fn start(
        connection: Connection,
        working_folder: &Path,
        mut command: PipedCommand,
    ) -> Result<Self> {
        let (stdin, commands_stdin) =
            InputPipe::new(command.input.take()).cannot("create a pipe")?;
        let mut process = Self::launch(connection, working_folder, command, commands_stdin)?;
        process.stdin = stdin;
        Ok(process)
    }

    /// Starts a command whose input is what the caller writes to the file that is returned.
    pub fn start_with_open_input(
        connection: Connection,
        working_folder: &Path,
        command: PipedCommand,
    ) -> Result<(Self, File)> {
        let (commands_stdin, input) = private_pipe().cannot("create a pipe")?;
        let process = Self::launch(connection, working_folder, command, Some(commands_stdin))?;
        Ok((process, input.into()))
    }

    fn launch(
        mut connection: Connection,
        working_folder: &Path,
        command: PipedCommand,
        commands_stdin: Option<OwnedFd>,
    ) -> Result<Self> {
        let PipedCommand { timeout, max_output, .. } = command;
        let invocation = command.into_invocation(&connection, working_folder)?;
        let (stdout, commands_stdout) = OutputPipe::new().cannot("create a pipe")?;
        let (stderr, commands_stderr) = OutputPipe::new().cannot("create a pipe")?;

        let console = connection.begin_command(invocation)?;
        let tail = console.output_tail();
        let launched = console.launch([
            commands_stdin.as_ref().map(OwnedFd::as_fd),
            Some(commands_stdout.as_fd()),
            Some(commands_stderr.as_fd()),
        ])?;

        let shared = Arc::new(Shared {
            command: launched,
            killed_at: OnceLock::new(),
            timed_out: AtomicBool::new(false),
        });
        let timer = timeout.map(|timeout| start_timer(timeout, Arc::downgrade(&shared)));
        Ok(Self {
            connection,
            shared,
            stdin: InputPipe::default(),
            stdout,
            stderr,
            tail,
            exit: None,
            max_output,
            _timer: timer,
        })
    }

    /// Returns a handle by which another thread can kill the command.
    pub fn killer(&self) -> Killer {
        Killer(Arc::downgrade(&self.shared))
    }

    /// Waits for more output. Returns `None` once the command has ended and all has been read.
    pub fn next_chunk(&mut self) -> Option<Chunk> {
        loop {
            if self.exit.is_none() {
                self.wait_for_activity();
            }
            if let Some(bytes) = self.stdout.read() {
                self.tail.append(&bytes);
                return Some(Chunk::Stdout(bytes));
            }
            if let Some(bytes) = self.stderr.read() {
                self.tail.append(&bytes);
                return Some(Chunk::Stderr(bytes));
            }
            if self.exit.is_some() {
                return None;
            }
        }
    }

    /// Reads the rest of the output, until the command ends.
    pub fn wait(mut self) -> PipedOutput {
        let mut stdout = BoundedBuffer::new(self.max_output);
        let mut stderr = BoundedBuffer::new(self.max_output);
        while let Some(chunk) = self.next_chunk() {
            chunk.push_to(&mut stdout, &mut stderr);
        }
        let Exit { status, error } = self.exit.clone().unwrap_or_else(Exit::killed);
        let tally = self.connection.finish_command(status);
        let timed_out =
            self.shared.timed_out.load(Ordering::Relaxed) && status == Exit::killed().status;
        PipedOutput::new(JobEnd { status, error, timed_out, tally }, stdout, stderr)
    }

    /// Waits until a pipe is ready or the command has ended, and writes what input it can.
    fn wait_for_activity(&mut self) {
        let mut polled = vec![PollFd::new(&self.shared.command, PollFlags::IN)];
        polled.extend(self.stdout.poll_fd());
        polled.extend(self.stderr.poll_fd());
        polled.extend(self.stdin.poll_fd());
        let _ = poll(&mut polled, Some(&POLL_TIMEOUT));

        let has_report = !polled[0].revents().is_empty();
        if has_report {
            self.exit = self.shared.command.receive_exit();
        }
        let killed_at = self.shared.killed_at.get();
        if self.exit.is_none() && killed_at.is_some_and(|time| time.elapsed() > KILL_TIMEOUT) {
            self.exit = Some(Exit::killed());
        }
        if self.exit.is_some() {
            self.stdout.end_after_buffered();
            self.stderr.end_after_buffered();
        }
        self.stdin.write();
    }
}

impl Drop for PipedProcess {
    fn drop(&mut self) {
        if self.exit.is_none() {
            self.shared.kill();
        }
    }
}

/// Kills the process after `timeout`, unless the result has been dropped by then.
fn start_timer(timeout: Duration, process: Weak<Shared>) -> mpsc::Sender<()> {
    let (timer, cancelled) = mpsc::channel();
    std::thread::spawn(move || {
        if cancelled.recv_timeout(timeout) == Err(mpsc::RecvTimeoutError::Timeout)
            && let Some(process) = process.upgrade()
        {
            process.timed_out.store(true, Ordering::Relaxed);
            process.kill();
        }
    });
    timer
}

fn notes(tally: &Tally) -> Vec<String> {
    let mut notes = Vec::new();
    for (refused, _) in tally.refused.values().take(MAX_REFUSAL_NOTES) {
        notes.push(format!("refused: {}", refused.describe(0)));
    }
    for (limit, value) in &tally.limits {
        notes.push(format!("the sandbox hit its {limit} limit of {value}"));
    }
    if tally.has_failure {
        // A missing program needs no note, since the command's own message says as much.
        let certain = tally
            .obstacles
            .iter()
            .filter(|each| each.certain && each.kind != ObstacleKind::Program);
        notes.extend(
            certain.take(MAX_REFUSAL_NOTES).map(|each| format!("denied: {}", each.describe())),
        );
    }
    notes
}
