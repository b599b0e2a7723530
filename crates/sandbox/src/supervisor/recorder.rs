//! Takes events from the supervisor's threads, into the log and the summary.

use std::sync::{Arc, Mutex, PoisonError};

use audit::{Event, Limit, Log, Tally};
use common::Result;
use policy::Limits;

#[derive(Clone)]
pub(super) struct Recorder(Arc<Mutex<(Log, Tally)>>);

impl Recorder {
    pub(super) fn new(log: Log) -> Self {
        Self(Arc::new(Mutex::new((log, Tally::default()))))
    }

    pub(super) fn record(&self, event: Event) -> Result<()> {
        let (log, tally) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tally.add(&event);
        log.append(&event)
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
        self.0.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }
}
