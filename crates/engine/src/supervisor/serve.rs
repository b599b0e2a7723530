//! The supervisor's main loop: it serves clients and keeps the time, until the sandbox is to stop.

use std::{
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use audit::{Event, Limit, Tally};
use common::{Context, Error, Result};
use jail::{Channel, OutputTail, PreparedCommand};
use runtime::Frozen;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{
    examiner::WatchedCommand,
    jobs::{JobTable, NewJob},
    recorder::TallyId,
    running::Supervisor,
    startup::Client,
};
use crate::protocol::{Invocation, JobInfo, JobOptions, Request, Response};

/// The time between SIGTERM and SIGKILL at the time limit.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// A sandbox that has had no client for this long stops.
const IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// How the main loop ended.
pub(super) struct Served {
    /// The clients that must be told how the sandbox ended.
    pub clients: Vec<Client>,
    /// Whether the sandbox's owner went away without asking it to stop.
    pub owner_vanished: bool,
}

/// Serves clients until the sandbox is to stop. Unless it is `detached`, `starter` is its owner.
pub(super) fn serve(supervisor: &Supervisor, starter: Client, detached: bool) -> Served {
    let peers = vec![Peer::new(starter)];
    let mut server = Server { supervisor, peers, suspended: None, jobs: JobTable::default() };
    server.peers[0].is_owner = !detached;
    let reason = server.run();
    server.wait_for_freezer();
    Served {
        clients: server.peers.into_iter().map(|peer| peer.channel).collect(),
        owner_vanished: reason == StopReason::OwnerVanished,
    }
}

struct Server<'a> {
    supervisor: &'a Supervisor,
    peers: Vec<Peer<'a>>,
    /// Set while its processes are suspended.
    suspended: Option<Frozen<'a>>,
    jobs: JobTable,
}

/// A connected client, or the thread of a job that is running.
struct Peer<'a> {
    channel: Client,
    /// Whether the sandbox stops when this client leaves.
    is_owner: bool,
    /// The tally of its command, while that runs.
    command: Option<TallyId>,
    /// Set while it has the sandbox frozen.
    frozen: Option<Frozen<'a>>,
}

impl Peer<'_> {
    fn new(channel: Client) -> Self {
        Self { channel, is_owner: false, command: None, frozen: None }
    }
}

/// What woke the main loop.
#[derive(Clone, Copy)]
enum Wakeup {
    /// The peer at this position has sent a request, or has left.
    Peer(usize),
    NewClient,
    InstanceEnded,
    Timeout,
}

#[derive(PartialEq)]
enum StopReason {
    Requested,
    OwnerVanished,
    /// It hit a limit, or was idle for too long.
    EndedByItself,
}

impl Server<'_> {
    fn run(&mut self) -> StopReason {
        let supervisor = self.supervisor;
        let mut deadline = supervisor.limits.time.get().map(|time| Instant::now() + time);
        if common::walls::is_disabled("limits") {
            deadline = None;
        }
        let mut is_in_grace_period = false;
        loop {
            let idle_deadline = self.peers.is_empty().then(|| Instant::now() + IDLE_TIMEOUT);
            let until = deadline.into_iter().chain(idle_deadline).min();
            match self.wait(until) {
                Wakeup::Peer(position) => {
                    if let Some(reason) = self.handle_request(position) {
                        return reason;
                    }
                }
                Wakeup::NewClient => {
                    if let Ok((socket, _)) = supervisor.listener.accept() {
                        self.peers.push(Peer::new(OwnedFd::from(socket).into()));
                    }
                }
                Wakeup::Timeout if until == deadline && !is_in_grace_period => {
                    supervisor.recorder.limit_hit(Limit::Time, &supervisor.limits);
                    supervisor.instance.terminate();
                    deadline = Some(Instant::now() + GRACE_PERIOD);
                    is_in_grace_period = true;
                }
                Wakeup::Timeout | Wakeup::InstanceEnded => {
                    supervisor.instance.explain_failure();
                    return StopReason::EndedByItself;
                }
            }
        }
    }

    /// Waits for something to do. While one client has the sandbox frozen, no other is heard.
    fn wait(&self, until: Option<Instant>) -> Wakeup {
        let freezer = self.peers.iter().position(|peer| peer.frozen.is_some());
        let mut sources = Vec::new();
        for (position, peer) in self.peers.iter().enumerate() {
            if freezer.is_none_or(|freezer| freezer == position) {
                sources.push((peer.channel.as_fd(), Wakeup::Peer(position)));
            }
        }
        sources.push((self.supervisor.instance.ended(), Wakeup::InstanceEnded));
        sources.push((self.supervisor.listener.as_fd(), Wakeup::NewClient));

        let mut polled: Vec<_> =
            sources.iter().map(|(fd, _)| PollFd::new(fd, PollFlags::IN)).collect();
        let time_left =
            || Timespec::try_from(until?.saturating_duration_since(Instant::now())).ok();
        let _ = rustix::io::retry_on_intr(|| {
            jail::poll_and_trim_heap(&mut polled, time_left().as_ref())
        });
        match polled.iter().position(|fd| !fd.revents().is_empty()) {
            Some(ready) => sources[ready].1,
            None => Wakeup::Timeout,
        }
    }

    /// Reads one request and answers it. Returns a reason if the sandbox is to stop.
    fn handle_request(&mut self, position: usize) -> Option<StopReason> {
        let supervisor = self.supervisor;
        let instance = &*supervisor.instance;
        let Ok(Some((request, mut descriptors))) = self.peers[position].channel.receive() else {
            return self.disconnect(position);
        };
        let response = match request {
            Request::Exec(invocation) => {
                let tail = descriptors.pop();
                accepted(self.begin_command(position, invocation, descriptors.pop(), tail))
            }
            Request::StartJob(invocation, options) => {
                accepted(self.start_job(invocation, options, descriptors))
            }
            Request::JoinJob(id, role) => {
                let channel = descriptors.pop().ok_or_else(missing_channel);
                accepted(channel.and_then(|channel| self.jobs.join(id, role, channel)))
            }
            Request::Jobs => Response::Jobs(self.jobs.list()),
            Request::Describe => Response::Started(supervisor.started.clone()),
            Request::Connect { port } => {
                match supervisor.connect_for(&self.peers[position].channel, port) {
                    Ok(()) => return None,
                    Err(error) => Response::Failed(error),
                }
            }
            Request::Finished { status } => {
                supervisor.settle();
                Response::Activity(Box::new(self.finish_command(position, status)))
            }
            Request::Allow(layer) => match supervisor.allow(&layer) {
                Ok(ports) => Response::Published(ports),
                Err(error) => Response::Failed(error),
            },
            Request::Inbox => Response::Inbox(supervisor.inbox()),
            Request::Subscribe => {
                if let Some(socket) = descriptors.pop() {
                    supervisor.recorder.subscribe(socket);
                }
                return None;
            }
            Request::Answer { id, approved } => {
                Response::Answered(supervisor.answer(&id, approved))
            }
            Request::Freeze => {
                let peer = &mut self.peers[position];
                if peer.frozen.is_none() {
                    match supervisor.freeze() {
                        Ok(frozen) => peer.frozen = Some(frozen),
                        Err(error) => {
                            let _ = peer.channel.send(&Response::Failed(error));
                            return None;
                        }
                    }
                }
                let _ = peer.channel.send_with(&Response::Frozen, instance.root().as_slice());
                return None;
            }
            Request::FarFiles(request) => accepted(supervisor.handle_far_files(request)),
            Request::Thaw => {
                self.peers[position].frozen = None;
                return None;
            }
            Request::Suspend(suspends) => {
                let earlier = self.suspended.take();
                self.suspended = suspends.then(|| earlier.unwrap_or_else(|| instance.freeze()));
                Response::Suspended
            }
            Request::Stop => {
                self.peers[position].frozen = None;
                return Some(StopReason::Requested);
            }
            // Only a helper takes this.
            Request::Start(_) => return self.disconnect(position),
        };
        let _ = self.peers[position].channel.send(&response);
        None
    }

    /// Logs a peer's command and prepares it. `tail` is the file for the end of its output.
    fn begin_command(
        &mut self,
        position: usize,
        invocation: Invocation,
        console: Option<OwnedFd>,
        tail: Option<OwnedFd>,
    ) -> Result<()> {
        let supervisor = self.supervisor;
        supervisor.settle();
        let id = supervisor.recorder.open_tally();
        self.peers[position].command = Some(id);
        if let Some(tail) = tail {
            supervisor.examiner.watch(id, WatchedCommand::new(&invocation, tail));
        }
        supervisor.instance.set_command_count(self.command_count());
        supervisor.exec(invocation, console)
    }

    /// Starts a job, whose thread becomes the peer that runs the command. If this fails, that peer
    /// is seen to leave.
    fn start_job(
        &mut self,
        invocation: Invocation,
        options: JobOptions,
        channels: Vec<OwnedFd>,
    ) -> Result<()> {
        let channels = channels.try_into().map_err(|_| missing_channel())?;
        let info = JobInfo {
            id: self.jobs.next_id(),
            pid: None,
            arguments: invocation.arguments.clone(),
            folder: invocation.folder.clone(),
            variables: invocation.variables.clone(),
            options,
            status: None,
        };
        let (prepared, commands_end) = PreparedCommand::new()?;
        let tail = OutputTail::new().cannot("create a file in memory")?;
        let examined = tail.as_fd().try_clone_to_owned().cannot("copy a descriptor")?;
        let (peer, supervisor) = Channel::pair().cannot("create a socket")?;
        self.peers.push(Peer::new(peer));
        self.begin_command(self.peers.len() - 1, invocation, Some(commands_end), Some(examined))?;
        self.jobs.start(NewJob { info, prepared, tail, supervisor, channels })
    }

    /// Logs the end of a peer's command, and returns what happened while it ran.
    fn finish_command(&mut self, position: usize, status: u8) -> Tally {
        let Supervisor { instance, recorder, examiner, .. } = self.supervisor;
        let tally = self.peers[position].command.take();
        let command = tally.and_then(|id| examiner.forget(id));
        if status != 0 {
            instance.explain_failure();
            if let Some(command) = &command {
                examiner.examine_failure(command, status, &**instance);
            }
        }
        instance.set_command_count(self.command_count());
        let _ = recorder.record(Event::Exited { status });
        tally.map(|tally| recorder.close_tally(tally)).unwrap_or_default()
    }

    /// Forgets a peer that has left. If it was the owner, the sandbox is to stop.
    fn disconnect(&mut self, position: usize) -> Option<StopReason> {
        self.peers[position].frozen = None;
        if self.peers[position].is_owner {
            return Some(StopReason::OwnerVanished);
        }
        let peer = self.peers.remove(position);
        if let Some(tally) = peer.command {
            self.supervisor.examiner.forget(tally);
            self.supervisor.recorder.close_tally(tally);
        }
        self.supervisor.instance.set_command_count(self.command_count());
        None
    }

    fn command_count(&self) -> usize {
        self.peers.iter().filter(|peer| peer.command.is_some()).count()
    }

    /// A client that has frozen the sandbox is using its record, so the stop waits until it is done.
    fn wait_for_freezer(&self) {
        let Some(freezer) = self.peers.iter().find(|peer| peer.frozen.is_some()) else { return };
        self.supervisor.instance.kill();
        while let Ok(Some((Request::Exec(_) | Request::Allow(_) | Request::Finished { .. }, _))) =
            freezer.channel.receive()
        {
            let _ = freezer.channel.send(&Response::Failed(Error::new("the sandbox has stopped")));
        }
    }
}

fn accepted(outcome: Result<()>) -> Response {
    outcome.map_or_else(Response::Failed, |()| Response::Accepted)
}

fn missing_channel() -> Error {
    Error::new("a request about a job arrived without its channel")
}
