//! Empties the outbox: once for `log --export`, or as a process that runs while there is something in it.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use common::{Error, Result};
use gateway::session::Session;
use policy::CollectorUrl;

use super::batch::Batch;
use crate::store::{Collector, Outbox, UserDirs};

/// How often the logs are looked at.
const INTERVAL: Duration = Duration::from_secs(1);
/// The wait after a failure doubles up to this.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// How long the exporter goes on trying after the last sandbox has stopped.
const MAX_IDLE_TIME: Duration = Duration::from_mins(10);

/// The outcome of one attempt to send all logs.
#[derive(Default)]
pub struct Exported {
    /// How many events collectors took.
    pub events: usize,
    /// How many logs still have events to send.
    pub waiting_logs: usize,
    /// Why, for each collector or log that failed.
    pub failures: Vec<Error>,
}

/// Sends all that is waiting, in every project, and returns when each collector has taken it or failed.
pub fn export_logs(dirs: &UserDirs) -> Result<Exported> {
    Ok(Exporter::new(dirs.state())?.send_all())
}

/// Forks the exporter for a state folder, unless it has one. This process must have one thread.
pub(crate) fn run_as_exporter(state: PathBuf) {
    let Some(lock) = Outbox::new(&state).lock_as_exporter() else { return };
    let _ = jail::fork_detached(lock.into(), |lock| {
        let _ = rustix::thread::set_name(c"cofferdam-otlp");
        if let Ok(mut exporter) = Exporter::new(&state) {
            exporter.run(lock.into());
        }
    });
}

struct Exporter {
    outbox: Outbox,
    session: Session,
    /// The collectors that have failed, each with its time for the next attempt.
    retries: BTreeMap<CollectorUrl, Retry>,
    last_failed: Option<PathBuf>,
}

struct Retry {
    at: Instant,
    delay: Duration,
}

impl Exporter {
    fn new(state: &Path) -> Result<Self> {
        let session = Session::new(Vec::new(), Box::new(|_, _| Vec::new()))?;
        Ok(Self {
            outbox: Outbox::new(state),
            session,
            retries: BTreeMap::new(),
            last_failed: None,
        })
    }

    /// Sends until the outbox is empty, or has been stuck for long with no sandbox running.
    fn run(&mut self, mut lock: File) {
        let mut last_active = Instant::now();
        loop {
            let sent = self.send_all();
            let logs = self.outbox.logs();
            if sent.events > 0 || logs.iter().any(|log| self.outbox.lock_if_idle(log).is_none()) {
                last_active = Instant::now();
            }
            if logs.is_empty() || last_active.elapsed() > MAX_IDLE_TIME {
                // A writer that came just now has found the lock taken, and has started no exporter.
                drop(lock);
                if self.outbox.logs().iter().all(|log| logs.contains(log)) {
                    return;
                }
                let Some(again) = self.outbox.lock_as_exporter() else { return };
                lock = again;
                last_active = Instant::now();
            }
            thread::sleep(INTERVAL);
        }
    }

    fn send_all(&mut self) -> Exported {
        let mut exported = Exported::default();
        // A log that a collector keeps refusing must not always be ahead of the others.
        let mut logs = self.outbox.logs();
        logs.sort_by_key(|log| self.last_failed.as_ref() == Some(log));
        for log in logs {
            match self.send_log(&log, &mut exported.events) {
                Ok(true) => {}
                Ok(false) => exported.waiting_logs += 1,
                Err(error) => {
                    exported.waiting_logs += 1;
                    exported.failures.push(error);
                    self.last_failed = Some(log);
                }
            }
        }
        if let Some(failure) = exported.failures.first() {
            self.outbox.set_last_failure(Some(&failure.cause));
        } else if exported.waiting_logs == 0 {
            self.outbox.set_last_failure(None);
        }
        exported
    }

    /// Sends what one log has, and adds that to `events`. Returns false if its collector is not due.
    fn send_log(&mut self, log: &Path, events: &mut usize) -> Result<bool> {
        if let Some(collector) = Collector::load(log)? {
            if self.retries.get(&collector.url).is_some_and(|retry| retry.at > Instant::now()) {
                return Ok(false);
            }
            let before = *events;
            let outcome = self.send_batches(log, &collector, events);
            if *events > before {
                self.retries.remove(&collector.url);
            }
            outcome.inspect_err(|_| self.delay_retry(collector.url))?;
        }
        self.remove_if_done(log)?;
        Ok(true)
    }

    fn send_batches(&self, log: &Path, collector: &Collector, events: &mut usize) -> Result<()> {
        loop {
            let _lock = self.outbox.lock_for_sending()?;
            let Some(batch) = Batch::read(log, collector)? else { return Ok(()) };
            let is_last = batch.is_last;
            *events += batch.send(log, collector, &self.session)?;
            // A busy log always has a line more, and the others must get their turn.
            if is_last {
                return Ok(());
            }
        }
    }

    fn delay_retry(&mut self, url: CollectorUrl) {
        let last = self.retries.get(&url);
        let delay = last.map_or(INTERVAL, |last| (last.delay * 2).min(MAX_RETRY_DELAY));
        self.retries.insert(url, Retry { at: Instant::now() + delay, delay });
    }

    /// Takes a log out of the outbox if nobody has it open and all of it has been sent.
    fn remove_if_done(&self, log: &Path) -> Result<()> {
        let Some(lock) = self.outbox.lock_if_idle(log) else { return Ok(()) };
        let is_done = match Collector::load(log)? {
            Some(collector) => Batch::read(log, &collector)?.is_none(),
            None => true,
        };
        if is_done {
            self.outbox.remove(log, lock);
        }
        Ok(())
    }
}
