//! A sandbox's jobs, by number.

use std::{
    collections::BTreeMap,
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::{Arc, Mutex, mpsc},
    thread,
};

use common::{Context, Error, Result, locked};
use jail::{Channel, OutputTail, PreparedCommand};
use rustix::net::{SendFlags, send};

use super::keeper::{self, Arrivals, Client, Links};
use crate::protocol::{JobId, JobInfo, JobRole, Request, Response};

/// How many background jobs can still be joined after their end.
const MAX_ENDED_JOBS: usize = 16;

/// A job whose command has been prepared, and waits for its streams.
pub(in crate::supervisor) struct NewJob {
    pub info: JobInfo,
    pub prepared: PreparedCommand,
    /// The file for the end of its output.
    pub tail: OutputTail,
    /// The channel on which to report its end to the main loop.
    pub supervisor: Channel<Request, Response>,
    /// The starting client's channels: one to steer, and one to read.
    pub channels: [OwnedFd; 2],
}

/// The jobs that are running, and the latest background ones that have ended.
#[derive(Default)]
pub(in crate::supervisor) struct JobTable {
    entries: BTreeMap<JobId, Entry>,
    last_id: JobId,
}

/// The main loop's side of a job's [`Links`].
struct Entry {
    info: Arc<Mutex<JobInfo>>,
    arrivals: mpsc::Sender<Client>,
    wakeups: UnixStream,
}

impl JobTable {
    /// Returns a number that no job has had.
    pub(in crate::supervisor) fn next_id(&mut self) -> JobId {
        self.last_id += 1;
        self.last_id
    }

    /// Starts a job's thread, which starts its command.
    pub(in crate::supervisor) fn start(&mut self, job: NewJob) -> Result<()> {
        self.forget_old_jobs();
        let NewJob { info, prepared, tail, supervisor, channels: [steering, reading] } = job;
        let id = info.id;
        let clients = vec![
            Client::new(steering.into(), JobRole::Steer, false),
            Client::new(reading.into(), JobRole::ReadFromStart, !info.options.is_background),
        ];
        let info = Arc::new(Mutex::new(info));
        let (sender, receiver) = mpsc::channel();
        let (wakeups, keepers_end) = UnixStream::pair().cannot("create a socket")?;
        let links = Links {
            info: info.clone(),
            supervisor: Some(supervisor),
            tail,
            arrivals: Some(Arrivals { clients: receiver, wakeups: keepers_end }),
        };
        let thread = thread::Builder::new().name("job".into());
        thread.spawn(move || keeper::run(prepared, clients, links)).cannot("start a thread")?;
        self.entries.insert(id, Entry { info, arrivals: sender, wakeups });
        Ok(())
    }

    /// Passes a client's channel on to a job.
    pub(in crate::supervisor) fn join(
        &mut self,
        id: JobId,
        role: JobRole,
        channel: OwnedFd,
    ) -> Result<()> {
        self.forget_old_jobs();
        let entry = self.entries.get(&id).ok_or_else(|| {
            Error::new(format!("the sandbox has no process numbered {id}"))
                .hint("`cofferdam attach --list` shows those that it has")
        })?;
        // If the job is ending just now, the client finds its channel closed.
        let _ = entry.arrivals.send(Client::new(channel.into(), role, false));
        let _ = send(&entry.wakeups, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
        Ok(())
    }

    /// Lists the jobs, oldest first.
    pub(in crate::supervisor) fn list(&mut self) -> Vec<JobInfo> {
        self.forget_old_jobs();
        let jobs = self.entries.values().map(|entry| locked(&entry.info).clone());
        jobs.filter(|job| !job.options.is_unlisted).collect()
    }

    fn forget_old_jobs(&mut self) {
        let mut ended = Vec::new();
        self.entries.retain(|id, entry| {
            let info = locked(&entry.info);
            if info.status.is_some() && info.options.is_background {
                ended.push(*id);
            }
            info.status.is_none() || info.options.is_background
        });
        for id in ended.iter().rev().skip(MAX_ENDED_JOBS) {
            self.entries.remove(id);
        }
    }
}
