//! The thread that looks after one job. It reads the output, serves the clients and keeps the time.
//!
//! The command's monitor is inside the walls and may never answer, so the supervisor's main loop leaves
//! all talk with it to this thread.

use std::{
    io::Read,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::{Arc, Mutex, mpsc},
    time::{Duration, Instant},
};

use audit::Tally;
use common::{Error, Result, locked};
use jail::{Channel, Exit, OutputTail, PreparedCommand, Progress, TrackedCommand};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::Signal,
};

use super::{
    history::{History, Position},
    streams::Streams,
};
use crate::protocol::{
    Bytes, JobEnd, JobInfo, JobRequest, JobResponse, JobRole, KILL_TIMEOUT, Request, Response,
    TIMED_OUT_STATUS,
};

/// A job stops waiting for a reader that has asked for nothing for this long, unless that is its owner.
const READER_TIMEOUT: Duration = Duration::from_secs(5);

/// One channel from a client.
pub(super) struct Client {
    channel: Channel<JobResponse, JobRequest>,
    role: JobRole,
    /// Whether the job is killed when this client leaves, and waits for it without limit.
    is_owner: bool,
    /// How far it has read.
    position: Position,
    /// The request that cannot be answered yet.
    request: Option<JobRequest>,
    last_answered: Instant,
}

impl Client {
    pub(super) fn new(
        channel: Channel<JobResponse, JobRequest>,
        role: JobRole,
        is_owner: bool,
    ) -> Self {
        Self { channel, role, is_owner, position: 0, request: None, last_answered: Instant::now() }
    }

    /// Says whether the output that it has not read must be kept for it.
    fn is_waited_for(&self) -> bool {
        let is_active = self.request.is_some() || self.last_answered.elapsed() < READER_TIMEOUT;
        self.role != JobRole::Steer && (self.is_owner || is_active)
    }
}

/// What ties a job to the rest of the supervisor.
pub(super) struct Links {
    pub info: Arc<Mutex<JobInfo>>,
    /// The keeper reports the command's end on this, as any client of the supervisor would.
    pub supervisor: Option<Channel<Request, Response>>,
    /// The end of the output, in which the supervisor looks for the cause of a failure.
    pub tail: OutputTail,
    /// `None` once the job can no longer be joined.
    pub arrivals: Option<Arrivals>,
}

/// The clients that join a job.
pub(super) struct Arrivals {
    pub clients: mpsc::Receiver<Client>,
    /// It gets a byte with each, and closes when the job is forgotten.
    pub wakeups: UnixStream,
}

struct Keeper {
    links: Links,
    clients: Vec<Client>,
    /// `None` once it has ended.
    command: Option<TrackedCommand>,
    streams: Streams,
    history: History,
    /// When the command is to be killed, or once that is done, when to stop waiting for its end.
    deadline: Option<Instant>,
    is_killed: bool,
    timed_out: bool,
    end: Option<JobEnd>,
}

/// Runs a job. Returns when nobody can ask about it any more, and nothing inside can write to it.
pub(super) fn run(prepared: PreparedCommand, clients: Vec<Client>, links: Links) {
    let options = locked(&links.info).options.clone();
    let mut keeper = Keeper {
        links,
        clients,
        command: None,
        streams: Streams::default(),
        history: History::default(),
        deadline: options.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        is_killed: false,
        timed_out: false,
        end: None,
    };
    match Streams::launch(prepared, &options) {
        Ok((streams, command)) => {
            keeper.streams = streams;
            keeper.command = Some(command);
        }
        Err(exit) => keeper.finish(exit),
    }
    while keeper.wait_and_handle_events() {
        keeper.answer_clients();
    }
}

impl Keeper {
    /// Returns false if there is nothing left to wait for.
    fn wait_and_handle_events(&mut self) -> bool {
        let readers = self.clients.iter().filter(|client| client.is_waited_for());
        let needed = readers.map(|client| client.position).min();
        self.history.make_room(needed.unwrap_or(Position::MAX));
        if self.links.arrivals.is_none() && self.clients.is_empty() && self.end.is_some() {
            self.history = History::default();
        }
        let has_room = !self.history.is_full() || self.end.is_some();

        let mut sources: Vec<_> =
            self.clients.iter().map(|client| client.channel.as_fd()).collect();
        sources.extend(self.command.as_ref().map(AsFd::as_fd));
        sources.extend(self.links.arrivals.as_ref().map(|arrivals| arrivals.wakeups.as_fd()));
        sources.extend(self.streams.outputs().filter(|_| has_room));
        if sources.is_empty() {
            return false;
        }
        let mut polled: Vec<_> = sources.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        let until_deadline =
            self.deadline.map(|time| time.saturating_duration_since(Instant::now()));
        let timeout =
            until_deadline.into_iter().chain((!has_room).then_some(READER_TIMEOUT / 5)).min();
        let _ = poll(&mut polled, timeout.and_then(|time| Timespec::try_from(time).ok()).as_ref());

        let ready: Vec<_> = polled.iter().map(|source| !source.revents().is_empty()).collect();
        let (from_clients, others) = ready.split_at(self.clients.len());
        let mut others = others.iter().copied();
        let has_report = self.command.is_some() && others.next() == Some(true);
        let has_arrival = self.links.arrivals.is_some() && others.next() == Some(true);
        let has_output = others.any(|is_ready| is_ready);

        self.receive_requests(from_clients);
        if has_arrival {
            self.admit_clients();
        }
        if has_output {
            self.read_output();
        }
        if has_report {
            self.receive_report();
        }
        self.check_deadline();
        true
    }

    fn receive_requests(&mut self, ready: &[bool]) {
        let mut ready = ready.iter();
        let mut has_lost_owner = false;
        self.clients.retain_mut(|client| {
            if ready.next() != Some(&true) {
                return true;
            }
            client.request = client.channel.receive().ok().flatten().map(|(request, _)| request);
            has_lost_owner |= client.is_owner && client.request.is_none();
            client.request.is_some()
        });
        if has_lost_owner {
            self.kill();
        }
    }

    fn admit_clients(&mut self) {
        let Some(arrivals) = &mut self.links.arrivals else { return };
        let is_forgotten = matches!(arrivals.wakeups.read(&mut [0; 64]), Ok(0));
        for mut client in arrivals.clients.try_iter() {
            if client.role == JobRole::ReadFromNow {
                client.position = self.history.end();
            }
            self.clients.push(client);
        }
        if is_forgotten {
            self.links.arrivals = None;
        }
    }

    /// What the command's children write after its end is thrown away. It is still read, since
    /// closing the pipes would kill them.
    fn read_output(&mut self) {
        self.streams.read(|stream, bytes| {
            if self.end.is_none() {
                self.links.tail.append(&bytes);
                self.history.push(stream, bytes);
            }
        });
    }

    fn receive_report(&mut self) {
        match self.command.as_ref().map(TrackedCommand::receive) {
            Some(Progress::Started(pid)) => locked(&self.links.info).pid = Some(pid),
            Some(Progress::Ended(exit)) => self.finish(exit),
            Some(Progress::Stopped) | None => {}
        }
    }

    fn check_deadline(&mut self) {
        if self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            return;
        }
        if self.is_killed {
            self.finish(Exit::killed());
        } else {
            self.timed_out = true;
            self.kill();
        }
    }

    fn kill(&mut self) {
        if let Some(command) = self.command.as_ref().filter(|_| !self.is_killed) {
            command.kill();
            self.is_killed = true;
            self.deadline = Some(Instant::now() + KILL_TIMEOUT);
        }
    }

    fn finish(&mut self, Exit { status, error }: Exit) {
        self.command = None;
        self.deadline = None;
        self.streams.finish(|stream, bytes| {
            self.links.tail.append(&bytes);
            self.history.push(stream, bytes);
        });
        let timed_out = self.timed_out && status == Exit::killed().status;
        let mut info = locked(&self.links.info);
        info.status = Some(if timed_out { TIMED_OUT_STATUS } else { status });
        if !info.options.is_background {
            self.links.arrivals = None;
        }
        drop(info);
        let tally = self.report_end(status).unwrap_or_default();
        self.end = Some(JobEnd { status, error, timed_out, tally });
    }

    /// Has the supervisor log the end, and returns what happened while the command ran.
    fn report_end(&mut self, status: u8) -> Option<Tally> {
        let supervisor = self.links.supervisor.take()?;
        let _ = supervisor.send(&Request::Finished { status });
        match supervisor.receive().ok()?? {
            (Response::Activity(tally), _) => Some(*tally),
            (Response::Ended(summary), _) => Some(summary.tally),
            _ => None,
        }
    }

    fn answer_clients(&mut self) {
        let mut clients = std::mem::take(&mut self.clients);
        for client in &mut clients {
            let Some(request) = client.request else { continue };
            let response = match request {
                JobRequest::Describe => self.describe(),
                JobRequest::Next => self.next_output(client),
                _ => Some(
                    self.steer(request).map_or_else(JobResponse::Failed, |()| JobResponse::Done),
                ),
            };
            let Some(response) = response else { continue };
            let input = self.streams.input().ok().filter(|_| matches!(request, JobRequest::Input));
            // A client that has gone is noticed in the next round.
            let _ = client.channel.send_with(&response, input.as_slice());
            client.request = None;
            client.last_answered = Instant::now();
        }
        self.clients = clients;
    }

    fn describe(&self) -> Option<JobResponse> {
        let info = locked(&self.links.info);
        let is_known = info.pid.is_some() || self.end.is_some();
        is_known.then(|| JobResponse::Info(Box::new(info.clone())))
    }

    fn next_output(&self, client: &mut Client) -> Option<JobResponse> {
        let Some(piece) = self.history.read(client.position) else {
            return Some(JobResponse::Ended(Box::new(self.end.clone()?)));
        };
        let follows_gap = piece.start > client.position;
        client.position = piece.end();
        Some(JobResponse::Output { stream: piece.stream, bytes: Bytes(piece.bytes), follows_gap })
    }

    fn steer(&mut self, request: JobRequest) -> Result<()> {
        let command = self.command.as_ref().ok_or_else(|| Error::new("the process has ended"));
        match request {
            JobRequest::Input => command.and(self.streams.input()).map(drop),
            JobRequest::CloseInput if command.is_ok() => self.streams.close_input(),
            JobRequest::Resize(size) => command.and_then(|_| self.streams.resize(size)),
            JobRequest::Signal(number) => {
                let signal = Signal::from_named_raw(number).ok_or_else(|| {
                    Error::new(format!("{number} is not a signal")).hint("give one from 1 to 31")
                })?;
                command.map(|command| command.signal(signal))
            }
            JobRequest::Kill => {
                self.kill();
                Ok(())
            }
            JobRequest::CloseInput | JobRequest::Describe | JobRequest::Next => Ok(()),
        }
    }
}
