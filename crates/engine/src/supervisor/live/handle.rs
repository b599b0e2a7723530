//! The supervisor's handle to the live thread.

use std::{
    cell::Cell,
    sync::mpsc::{self, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use common::{Context, Error, Result, time::now_millis};

use super::{
    mailbox::{Mailer, Message, mailbox},
    project::{LiveProject, Services},
    run::Run,
};
use crate::{
    protocol::Crossed,
    store::{Group, LiveRun},
};

/// A command waits no longer than this for files to cross, so that the limits are still kept.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(60);

/// A live run that is under way.
pub(in crate::supervisor) struct Live {
    mailer: Mailer,
    thread: JoinHandle<Crossed>,
    is_paused: Cell<bool>,
}

/// Keeps anything from crossing until it is dropped.
pub(in crate::supervisor) struct Pause<'a> {
    is_paused: &'a Cell<bool>,
    _resume: Sender<()>,
}

impl Live {
    /// Starts to carry changes for each of a sandbox's projects. Fails if they cannot be watched.
    pub(in crate::supervisor) fn start(group: Group, services: Services) -> Result<Self> {
        if let Some(remote) = &services.remote {
            remote.open_files()?;
            remote.follow_changes()?;
        }
        let (mailer, mailbox) = mailbox().cannot("start live mode")?;
        let (report, started) = mpsc::channel();
        let own_mailer = mailer.clone();
        let main = move || {
            let run = LiveRun::new(&group, now_millis());
            let open = |(position, member)| {
                LiveProject::open(member, position, &run, &services, own_mailer.clone())
            };
            let projects: Result<Vec<_>> =
                group.members.into_iter().enumerate().map(open).collect();
            let _ = report.send(projects.as_ref().map(drop).map_err(Error::clone));
            projects.map(|projects| Run::new(projects, mailbox).serve()).unwrap_or_default()
        };
        let thread = thread::Builder::new().name("cofferdam-live".into()).spawn(main);
        let thread = thread.cannot("start live mode")?;
        started.recv().map_err(|_| Error::new("live mode has failed to start"))??;
        Ok(Self { mailer, thread, is_paused: Cell::new(false) })
    }

    /// Returns once all that either side has changed so far has crossed, or waits for the user.
    pub(in crate::supervisor) fn settle(&self) {
        if !self.is_paused.get() {
            let (done, finished) = mpsc::channel();
            self.mailer.send(Message::Settle { done });
            let _ = finished.recv_timeout(SETTLE_TIMEOUT);
        }
    }

    /// Settles, and then leaves the sandbox's record and files to the caller.
    pub(in crate::supervisor) fn pause(&self) -> Pause<'_> {
        let (done, finished) = mpsc::channel();
        let (resume, resumed) = mpsc::channel();
        self.mailer.send(Message::Pause { done, resume: resumed });
        let _ = finished.recv();
        self.is_paused.set(true);
        Pause { is_paused: &self.is_paused, _resume: resume }
    }

    /// Carries what is left, and returns what has reached the host in the whole run. Call it before
    /// the sandbox's processes are killed: a file that one of them was writing would look finished.
    pub(in crate::supervisor) fn stop(self) -> Crossed {
        self.mailer.send(Message::Stop);
        self.thread.join().unwrap_or_default()
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.is_paused.set(false);
    }
}
