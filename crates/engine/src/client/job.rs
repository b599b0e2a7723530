//! A command whose streams the supervisor holds, as its clients see it.

use std::{
    os::fd::{AsFd, OwnedFd},
    path::Path,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use common::{Context, Error, Result, bounded::BoundedBuffer, locked};
use jail::{Channel, Exit};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{Errno, retry_on_intr},
};

use super::{
    connection::Connection,
    piped::{Chunk, PipedCommand, PipedOutput},
};
use crate::protocol::{
    JobEnd, JobId, JobInfo, JobOptions, JobRequest, JobResponse, JobRole, OutputStream, Request,
    WindowSize,
};

/// A job's terminal may be shown on any other, so it claims to be the most common kind.
const TERMINAL_KIND: &str = "xterm-256color";
/// How often a write that the command does not take checks that the command is still there.
const WRITE_CHECK_INTERVAL: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

type JobChannel = Channel<JobRequest, JobResponse>;

/// Steers a job. Its clones can be used from any thread.
#[derive(Clone)]
pub struct JobHandle(Arc<Mutex<JobChannel>>);

impl JobHandle {
    /// Opens a handle on a job of the sandbox.
    pub fn open(connection: &mut Connection, id: JobId) -> Result<Self> {
        Ok(Self::new(join(connection, id, JobRole::Steer)?))
    }

    fn new(channel: JobChannel) -> Self {
        Self(Arc::new(Mutex::new(channel)))
    }

    /// Writes to the command's input, and waits until it has taken all of `bytes`.
    pub fn write(&self, mut bytes: &[u8]) -> Result<()> {
        loop {
            // No copy of the descriptor is kept, since that would keep the input from being closed.
            let (_, mut descriptors) = self.call(JobRequest::Input)?;
            let input = descriptors.pop().ok_or_else(out_of_reach)?;
            loop {
                match rustix::io::write(&input, bytes) {
                    Ok(written) if written == bytes.len() => return Ok(()),
                    Ok(written) => bytes = &bytes[written..],
                    Err(Errno::AGAIN | Errno::INTR) if has_room_soon(&input) => {}
                    Err(Errno::AGAIN | Errno::INTR) => break,
                    Err(errno) => return Err(Error::os("write to the process", errno)),
                }
            }
        }
    }

    /// Ends the command's input. A terminal is sent Ctrl-D.
    pub fn close_input(&self) -> Result<()> {
        self.call(JobRequest::CloseInput).map(drop)
    }

    /// Signals the command's process group.
    pub fn signal(&self, number: i32) -> Result<()> {
        self.call(JobRequest::Signal(number)).map(drop)
    }

    /// Changes the size of the command's terminal.
    pub fn resize(&self, size: WindowSize) -> Result<()> {
        self.call(JobRequest::Resize(size)).map(drop)
    }

    /// Kills the command, and every process that it has started. Does nothing once it has ended.
    pub fn kill(&self) {
        let _ = self.call(JobRequest::Kill);
    }

    fn call(&self, request: JobRequest) -> Result<(JobResponse, Vec<OwnedFd>)> {
        call(&locked(&self.0), request)
    }
}

/// Reads a job's output. Dropping it kills the job, if it started that and not in the background.
pub struct Job {
    /// What was known of the job when it was started or joined.
    pub info: JobInfo,
    /// Steers the job.
    pub handle: JobHandle,
    channel: JobChannel,
    /// The supervisor says on this how the sandbox ended, if it does so first.
    connection: Connection,
    /// Whether the next piece of output has been asked for.
    has_asked: bool,
    has_missed_output: bool,
    end: Option<JobEnd>,
}

impl Job {
    /// Starts a command, and returns once it is running or has failed to start.
    pub fn start(
        mut connection: Connection,
        working_folder: &Path,
        mut command: PipedCommand,
        mut options: JobOptions,
    ) -> Result<Self> {
        let input = command.input.take();
        options.has_input |= input.is_some();
        options.timeout = command.timeout;
        let mut invocation = command.into_invocation(&connection, working_folder)?;
        if options.terminal.is_some() {
            invocation.terminal_variables.push(("TERM".into(), TERMINAL_KIND.into()));
        }
        let (steering, steerings_end) = JobChannel::pair().cannot("create a socket")?;
        let (reading, readings_end) = JobChannel::pair().cannot("create a socket")?;
        let request = Request::StartJob(invocation, options);
        connection.expect_acceptance(&request, &[steerings_end.as_fd(), readings_end.as_fd()])?;
        drop((steerings_end, readings_end));

        let job = Self::new(connection, JobHandle::new(steering), reading)?;
        if let Some(input) = input {
            let handle = job.handle.clone();
            // A command need not read all of its input.
            let feed = move || handle.write(&input).and_then(|()| handle.close_input());
            thread::Builder::new().spawn(feed).cannot("start a thread")?;
        }
        Ok(job)
    }

    /// Joins a job that is running, or a background one that has ended. `role` says where to read from.
    pub fn join(mut connection: Connection, id: JobId, role: JobRole) -> Result<Self> {
        let handle = JobHandle::open(&mut connection, id)?;
        let channel = join(&mut connection, id, role)?;
        Self::new(connection, handle, channel)
    }

    fn new(connection: Connection, handle: JobHandle, channel: JobChannel) -> Result<Self> {
        let (JobResponse::Info(info), _) = call(&channel, JobRequest::Describe)? else {
            return Err(out_of_reach());
        };
        Ok(Self {
            info: *info,
            handle,
            channel,
            connection,
            has_asked: false,
            has_missed_output: false,
            end: None,
        })
    }

    /// Waits at most `timeout` for output or the end, and says whether either has come.
    pub fn wait_for_output(&mut self, timeout: Duration) -> bool {
        if self.end.is_some() {
            return true;
        }
        self.ask();
        let mut polled = [PollFd::new(&self.channel, PollFlags::IN)];
        let timeout = Timespec::try_from(timeout).ok();
        retry_on_intr(|| poll(&mut polled, timeout.as_ref())) != Ok(0)
    }

    /// Waits for more output. Returns `None` once the command has ended and all has been read.
    pub fn next_chunk(&mut self) -> Option<Chunk> {
        if self.end.is_some() {
            return None;
        }
        self.ask();
        self.has_asked = false;
        match self.channel.receive().ok().flatten() {
            Some((JobResponse::Output { stream, bytes, follows_gap }, _)) => {
                self.has_missed_output |= follows_gap;
                return Some(match stream {
                    OutputStream::Stdout => Chunk::Stdout(bytes.0),
                    OutputStream::Stderr => Chunk::Stderr(bytes.0),
                });
            }
            Some((JobResponse::Ended(end), _)) => self.end = Some(*end),
            _ => self.end = Some(self.end_with_sandbox()),
        }
        None
    }

    /// Returns how the command ended, once [`next_chunk`](Self::next_chunk) has returned `None`.
    pub fn into_end(mut self) -> JobEnd {
        self.end.take().unwrap_or_else(|| self.end_with_sandbox())
    }

    /// Reads the rest of the output, and keeps at most `max_output` bytes of each stream.
    pub fn wait(mut self, max_output: usize) -> PipedOutput {
        let mut stdout = BoundedBuffer::new(max_output);
        let mut stderr = BoundedBuffer::new(max_output);
        while let Some(chunk) = self.next_chunk() {
            chunk.push_to(&mut stdout, &mut stderr);
        }
        let has_missed_output = self.has_missed_output;
        let mut output = PipedOutput::new(self.into_end(), stdout, stderr);
        output.truncated |= has_missed_output;
        output
    }

    fn ask(&mut self) {
        if !self.has_asked {
            // If this fails, the channel is closed, which reading it shows.
            let _ = self.channel.send(&JobRequest::Next);
            self.has_asked = true;
        }
    }

    fn end_with_sandbox(&mut self) -> JobEnd {
        let tally = self.connection.final_tally();
        JobEnd { status: Exit::killed().status, error: None, timed_out: false, tally }
    }
}

fn join(connection: &mut Connection, id: JobId, role: JobRole) -> Result<JobChannel> {
    let (channel, jobs_end) = JobChannel::pair().cannot("create a socket")?;
    connection.expect_acceptance(&Request::JoinJob(id, role), &[jobs_end.as_fd()])?;
    Ok(channel)
}

fn call(channel: &JobChannel, request: JobRequest) -> Result<(JobResponse, Vec<OwnedFd>)> {
    let _ = channel.send(&request);
    match channel.receive().ok().flatten() {
        Some((JobResponse::Failed(error), _)) => Err(error),
        Some(response) => Ok(response),
        None => Err(out_of_reach()),
    }
}

fn has_room_soon(input: &OwnedFd) -> bool {
    let mut polled = [PollFd::new(input, PollFlags::OUT)];
    let _ = poll(&mut polled, Some(&WRITE_CHECK_INTERVAL));
    polled[0].revents().contains(PollFlags::OUT)
}

fn out_of_reach() -> Error {
    Error::new("the process has ended").hint("its sandbox may have stopped; see `cofferdam ls`")
}
