//! A sandbox that is up: runs its client's commands and keeps the time, until it is to stop.

use std::{
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use audit::{Event, Limit};
use common::{Error, Result};
use gateway::Gateway;
use jail::{Command, Jail, Watchdog};
use policy::Limits;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Client, recorder::Recorder, settle};
use crate::{
    Sandbox, Site, Started, Summary,
    environment::Environment,
    protocol::{Invocation, News, Order},
    store::Claim,
};

/// Between SIGTERM and SIGKILL at the time limit.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Up {
    pub started: Started,
    pub sandbox: Sandbox,
    pub claim: Claim,
    pub jail: Arc<Jail>,
    pub gateway: Gateway,
    pub watchdog: Watchdog,
    pub recorder: Recorder,
    pub environment: Environment,
    pub limits: Limits,
    pub user_ignores: Vec<u8>,
}

impl Up {
    /// Returns true if the client went away without a word.
    pub(super) fn serve(&self, client: &Client) -> bool {
        let mut deadline = self.limits.time.get().map(|time| Instant::now() + time);
        let mut out_of_time = false;
        loop {
            let wait = deadline.and_then(|deadline| {
                Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok()
            });
            let mut polled = [client.as_fd(), self.jail.ended()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            match poll(&mut polled, wait.as_ref()) {
                Ok(0) if !out_of_time => {
                    self.recorder.limit_hit(Limit::Time, &self.limits);
                    self.jail.terminate();
                    (deadline, out_of_time) = (Some(Instant::now() + GRACE), true);
                    continue;
                }
                Err(rustix::io::Errno::INTR) => continue,
                _ if polled[0].revents().is_empty() => {
                    self.watchdog.explain_failure();
                    return false;
                }
                _ => {}
            }
            match client.receive() {
                Ok(Some((Order::Exec(invocation), session))) => {
                    let _ = client.send(
                        &self
                            .exec(invocation, session)
                            .map_or_else(News::Failed, |()| News::Accepted),
                    );
                }
                Ok(Some((Order::Finished { status }, _))) => self.finished(status),
                Ok(Some((Order::Stop, _))) => return false,
                Ok(None) | Err(_) => return true,
            }
        }
    }

    fn exec(&self, invocation: Invocation, mut session: Vec<OwnedFd>) -> Result<()> {
        let Invocation { arguments, folder, terminal_variables, open_files } = invocation;
        let session =
            session.pop().ok_or_else(|| Error::new("a command arrived without its console"))?;
        let words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        self.recorder.record(Event::Command { arguments: words.collect() })?;
        let mut environment = Environment::from_iter(terminal_variables);
        environment.extend(self.environment.clone());
        environment.insert("PWD".into(), folder.clone().into());
        self.watchdog.set_commands(1);
        self.jail.start(
            Command {
                arguments,
                environment: environment.into_iter().collect(),
                folder,
                open_files,
            },
            session.as_fd(),
        )
    }

    fn finished(&self, status: u8) {
        if status != 0 {
            self.watchdog.explain_failure();
        }
        self.watchdog.set_commands(0);
        let _ = self.recorder.record(Event::Exited { status });
    }

    pub(super) fn shut_down(self, site: &Site) -> Result<Summary> {
        // The network closes first; init unmounts while the changes are counted.
        drop(self.gateway);
        self.jail.kill();
        let _ = self.recorder.record(Event::Stopped);
        let summary = settle::settle(site, self.sandbox, self.claim, &self.user_ignores)?;
        site.clear_up_after_crashes();
        site.state.prune_logs();
        Ok(Summary { tally: self.recorder.tally(), ..summary })
    }
}
