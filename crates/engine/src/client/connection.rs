//! A client's connection to a sandbox's supervisor.

use std::{
    env,
    ffi::OsString,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
};

use audit::{Question, Tally};
use common::{Context, Error, Result};
use jail::{Channel, Console, Exit, Overlay, SavedTerminal};
use policy::Config;
use runtime::rootfs::TERMINAL_VARIABLES;
use rustix::process::{Pid, WaitOptions, waitpid};

use crate::{
    protocol::{
        self, FarFiles, InboxContents, Invocation, JobInfo, LaunchPlan, PublishedPort, Request,
        Response, Started, Summary, Update,
    },
    store::{Name, ProjectContext},
    supervisor::{self, clean_up_after_crashes},
};

/// A connection to a running sandbox.
///
/// Unless the sandbox is detached, it stops when the connection that started it is dropped.
pub struct Connection {
    context: ProjectContext,
    channel: Channel<Request, Response>,
    /// The supervisor's process, if it is our child.
    supervisor: Option<Pid>,
    /// This process's limit on open files before it was raised. Commands get that one.
    open_file_limit: Option<u64>,
    /// Set once the sandbox has stopped, whether by itself or at any client's request.
    summary: Option<Summary>,
}

impl Connection {
    /// Wraps a socket whose other end is, or is about to be, a supervisor's.
    pub(crate) fn new(context: &ProjectContext, channel: Channel<Request, Response>) -> Self {
        Self {
            context: context.clone(),
            channel,
            supervisor: None,
            open_file_limit: jail::raise_open_file_limit(),
            summary: None,
        }
    }

    /// Connects to a sandbox, from any of its projects. Returns `None` unless it is running.
    pub fn connect(context: &ProjectContext, name: &Name) -> Option<Self> {
        let connect_in_first_project = |_| {
            let first = context.state.first_of(name);
            protocol::connect(&context.state.linked(&first).sandbox_folder(&first.name))
        };
        let folder = context.state.sandbox_folder(name);
        let socket = protocol::connect(&folder).or_else(connect_in_first_project).ok()?;
        Some(Self::new(context, OwnedFd::from(socket).into()))
    }

    /// Forks a supervisor, and waits until its sandbox is up. This process must have one thread.
    pub(crate) fn start(
        context: &ProjectContext,
        plan: LaunchPlan,
        on_update: impl FnMut(Update),
    ) -> Result<(Self, Started)> {
        let (channel, supervisors_end) = Channel::pair().cannot("create a socket")?;
        let mut connection = Self::new(context, channel);
        connection.open_file_limit = plan.open_file_limit.or(connection.open_file_limit);
        let terminal = if plan.detached { None } else { SavedTerminal::capture() };
        let supervisor = supervisor::fork(context, plan, supervisors_end.into(), terminal)?;
        connection.supervisor = Some(supervisor);
        connection.wait_until_started(on_update)
    }

    /// Passes on the supervisor's updates until the sandbox is up, or has failed to start.
    pub(crate) fn wait_until_started(
        mut self,
        mut on_update: impl FnMut(Update),
    ) -> Result<(Self, Started)> {
        let error = loop {
            match self.receive() {
                Some(Response::Update(update)) => on_update(update),
                Some(Response::Started(started)) => return Ok((self, started)),
                Some(Response::Failed(error)) => break error,
                Some(Response::Ended(_)) => break stopped_before_ready(),
                _ => break supervisor_killed(),
            }
        };
        self.reap_supervisor()?;
        Err(error)
    }

    /// Runs a command in the working folder, on this process's own streams and terminal. Returns
    /// how it ended, and what the sandbox reached and was refused meanwhile.
    pub fn exec(&mut self, arguments: Vec<OsString>) -> Result<(Exit, Tally)> {
        self.exec_under(None, arguments)
    }

    /// Works like [`exec`](Self::exec), with an overlay on the terminal if there is one.
    pub fn exec_under(
        &mut self,
        overlay: Option<Box<dyn Overlay>>,
        arguments: Vec<OsString>,
    ) -> Result<(Exit, Tally)> {
        let folder = self.context.folder.clone();
        self.exec_with(arguments, &folder, |console| console.attach_with(overlay))
    }

    /// Works like [`exec`](Self::exec), but `run` gives the command its streams and waits for it.
    pub(crate) fn exec_with(
        &mut self,
        arguments: Vec<OsString>,
        folder: &Path,
        run: impl FnOnce(Console) -> Result<Exit>,
    ) -> Result<(Exit, Tally)> {
        let mut invocation = self.invocation(arguments, folder);
        invocation.terminal_variables = TERMINAL_VARIABLES
            .iter()
            .filter_map(|name| Some((name.into(), env::var_os(name)?)))
            .collect();
        let console = self.begin_command(invocation)?;
        let exit = run(console)?;
        let tally = self.finish_command(exit.status);
        Ok((exit, tally))
    }

    /// Describes a command that has no variables of its own.
    pub(super) fn invocation(&self, arguments: Vec<OsString>, folder: &Path) -> Invocation {
        Invocation {
            arguments,
            folder: folder.to_owned(),
            terminal_variables: Vec::new(),
            variables: Vec::new(),
            open_files: self.open_file_limit,
        }
    }

    /// Has the supervisor prepare a command, which starts when the console gives it its streams.
    pub(super) fn begin_command(&mut self, invocation: Invocation) -> Result<Console> {
        let (console, commands_end) = Console::new()?;
        let tail = console.output_tail();
        let descriptors = [commands_end.as_fd(), tail.as_fd()];
        self.expect_acceptance(&Request::Exec(invocation), &descriptors)?;
        Ok(console)
    }

    /// Sends a request that is answered with `Accepted`. Returns the descriptors that come with that.
    pub(super) fn expect_acceptance(
        &mut self,
        request: &Request,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<Vec<OwnedFd>> {
        let _ = self.channel.send_with(request, descriptors);
        match self.receive_with_descriptors() {
            Some((Response::Accepted, descriptors)) => Ok(descriptors),
            Some((Response::Failed(error), _)) => Err(error),
            _ if matches!(request, Request::Exec(_) | Request::StartJob(..)) => {
                Err(Error::new("the sandbox stopped before the command could start")
                    .hint("try again"))
            }
            _ => Err(stopped_meanwhile()),
        }
    }

    /// Lists the jobs that are running, and the latest background ones that have ended.
    pub fn jobs(&mut self) -> Result<Vec<JobInfo>> {
        match self.call(&Request::Jobs) {
            Some(Response::Jobs(jobs)) => Ok(jobs),
            _ => Err(stopped_meanwhile()),
        }
    }

    /// Returns what the client that started the sandbox was told.
    pub fn describe(&mut self) -> Result<Started> {
        match self.call(&Request::Describe) {
            Some(Response::Started(started)) => Ok(started),
            _ => Err(stopped_meanwhile()),
        }
    }

    /// Returns a socket that is connected to this port of the sandbox's loopback.
    pub fn connect_port(&mut self, port: u16) -> Result<OwnedFd> {
        self.expect_acceptance(&Request::Connect { port }, &[])?.pop().ok_or_else(stopped_meanwhile)
    }

    /// Returns what happened in the sandbox's whole run, if it has stopped.
    pub(super) fn final_tally(&mut self) -> Tally {
        // This changes nothing, and a supervisor that has gone has left its last response instead.
        self.call(&Request::Describe);
        self.summary.as_ref().map(|summary| summary.tally.clone()).unwrap_or_default()
    }

    /// Reports the command's status, and returns what happened while it ran.
    pub(super) fn finish_command(&mut self, status: u8) -> Tally {
        match self.call(&Request::Finished { status }) {
            Some(Response::Activity(tally)) => *tally,
            _ => self.summary.as_ref().map(|summary| summary.tally.clone()).unwrap_or_default(),
        }
    }

    /// Pauses every process, until this connection is dropped or thaws them. Returns the sandbox's
    /// root folder, or `None` if it has stopped.
    pub(crate) fn freeze(&mut self) -> Result<Option<OwnedFd>> {
        let _ = self.channel.send(&Request::Freeze);
        match self.receive_with_descriptors() {
            Some((Response::Frozen, mut descriptors)) => Ok(descriptors.pop()),
            Some((Response::Failed(error), _)) => Err(error),
            _ => Ok(None),
        }
    }

    /// Steers the copy of its files, if it is on another machine.
    pub(crate) fn far_files(&mut self, request: FarFiles) -> Result<()> {
        self.expect_acceptance(&Request::FarFiles(request), &[]).map(drop)
    }

    pub(crate) fn thaw(&self) {
        let _ = self.channel.send(&Request::Thaw);
    }

    /// Suspends every process, or with `false` lets them go on. Returns false if the sandbox has stopped.
    pub fn suspend(&mut self, suspends: bool) -> bool {
        matches!(self.call(&Request::Suspend(suspends)), Some(Response::Suspended))
    }

    /// Widens the running sandbox's policy. Returns the ports that this published.
    pub(crate) fn allow(&mut self, layer: &Config) -> Result<Vec<PublishedPort>> {
        let layer = serde_json::to_string(layer).cannot("write the settings")?;
        match self.call(&Request::Allow(layer)) {
            Some(Response::Published(ports)) => Ok(ports),
            Some(Response::Failed(error)) => Err(error),
            _ => Err(stopped_meanwhile()),
        }
    }

    /// Lists the sandbox's requests and actions that wait for approval.
    pub fn questions(&mut self) -> Vec<Question> {
        self.inbox().unwrap_or_default().waiting
    }

    /// Returns the sandbox's questions and notices, or `None` if it has stopped.
    pub(super) fn inbox(&mut self) -> Option<InboxContents> {
        match self.call(&Request::Inbox)? {
            Response::Inbox(contents) => Some(contents),
            _ => None,
        }
    }

    /// Has the supervisor write a byte to `socket` whenever its inbox changes.
    pub(super) fn subscribe(&self, socket: BorrowedFd<'_>) {
        let _ = self.channel.send_with(&Request::Subscribe, &[socket]);
    }

    /// Approves or denies a waiting request. Returns whether it was still waiting.
    pub fn answer(&mut self, id: &str, approved: bool) -> bool {
        let response = self.call(&Request::Answer { id: id.into(), approved });
        matches!(response, Some(Response::Answered(true)))
    }

    /// Ends every process, and returns when nothing of the sandbox is left but files.
    pub fn stop(mut self) -> Result<Summary> {
        let _ = self.channel.send(&Request::Stop);
        let mut failure = supervisor_killed();
        while self.summary.is_none() {
            match self.receive() {
                Some(Response::Failed(error)) => failure = error,
                Some(_) => {}
                None => break,
            }
        }
        match self.summary.take() {
            // Its supervisor is still deleting its files, and nobody need wait for that.
            Some(summary) if !summary.kept => Ok(summary),
            summary => {
                self.reap_supervisor()?;
                summary.ok_or(failure)
            }
        }
    }

    /// Sends a request and returns the response, or `None` if the supervisor has gone.
    fn call(&mut self, request: &Request) -> Option<Response> {
        // If this fails, the supervisor's last response may still be there to read.
        let _ = self.channel.send(request);
        self.receive()
    }

    fn receive(&mut self) -> Option<Response> {
        self.receive_with_descriptors().map(|(response, _)| response)
    }

    fn receive_with_descriptors(&mut self) -> Option<(Response, Vec<OwnedFd>)> {
        let (response, descriptors) = self.channel.receive().ok().flatten()?;
        if let Response::Ended(summary) = &response {
            self.summary = Some((**summary).clone());
        }
        Some((response, descriptors))
    }

    /// Waits for the supervisor to exit, if it is our child. If it was killed, this cleans up after
    /// it and fails.
    fn reap_supervisor(&self) -> Result<()> {
        let Some(pid) = self.supervisor else { return Ok(()) };
        let waited = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
        if let Ok(Some((_, status))) = waited
            && status.exit_status() != Some(0)
        {
            clean_up_after_crashes(&self.context);
            return Err(supervisor_killed());
        }
        Ok(())
    }
}

fn stopped_meanwhile() -> Error {
    Error::new("the sandbox stopped meanwhile").hint("try again")
}

fn stopped_before_ready() -> Error {
    Error::new("the sandbox stopped before its life-cycle commands had ended")
        .hint("`cofferdam log` shows whether it hit a limit")
}

fn supervisor_killed() -> Error {
    Error::new("the supervisor was killed, and every process in the sandbox with it")
        .hint("any work so far is kept; see `cofferdam ls`")
}
