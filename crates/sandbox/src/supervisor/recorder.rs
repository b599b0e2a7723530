//! Takes events from the supervisor's threads, into the log and the summary.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use audit::{Event, Limit, Log, Tally};
use common::Result;
use policy::Limits;

#[derive(Clone)]
pub(super) struct Recorder(Arc<Mutex<Records>>);

struct Records {
    log: Log,
    whole: Tally,
    /// One for each command that is running.
    partial: BTreeMap<u64, Tally>,
}

impl Recorder {
    pub(super) fn new(log: Log) -> Self {
        Self(Arc::new(Mutex::new(Records {
            log,
            whole: Tally::default(),
            partial: BTreeMap::new(),
        })))
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn record(&self, event: Event) -> Result<()> {
        let Records { log, whole, partial } = &mut *self.records();
        partial.values_mut().chain([whole]).for_each(|tally| tally.add(&event));
        log.append(&event)
    }

    /// Starts a tally of the events from now on.
    pub(super) fn open_tally(&self) -> u64 {
        let partial = &mut self.records().partial;
        let key = partial.last_key_value().map_or(0, |(last, _)| last + 1);
        partial.insert(key, Tally::default());
        key
    }

    pub(super) fn close_tally(&self, key: Option<u64>) -> Tally {
        key.and_then(|key| self.records().partial.remove(&key)).unwrap_or_default()
    }

    pub(super) fn limit_hit(&self, limit: Limit, limits: &Limits) {
        let value = match limit {
            Limit::Memory => limits.memory.rounded(),
            Limit::Cpus => limits.cpus.to_string(),
            Limit::Processes => limits.processes.to_string(),
            Limit::Disk => limits.disk.rounded(),
            Limit::Time => limits.time.to_string(),
        };
        // On a full disk the summary still has it.
        let _ = self.record(Event::LimitHit { limit, value });
    }

    pub(super) fn tally(&self) -> Tally {
        self.records().whole.clone()
    }
}
