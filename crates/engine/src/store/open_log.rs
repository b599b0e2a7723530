//! A sandbox's log, open for writing.

use std::{fs::File, path::Path};

use audit::{Event, Log};
use common::Result;

use super::outbox::{COLLECTOR, Outbox};

/// A log that is open for appending. If it has a collector, that is sent what is appended.
pub(crate) struct OpenLog {
    log: Log,
    _place_in_outbox: Option<File>,
}

impl OpenLog {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let log = Log::open(path)?;
        let has_collector = path.with_extension(COLLECTOR).exists();
        let place = has_collector.then(|| Outbox::of_log(path).add(path)).transpose()?;
        Ok(Self { log, _place_in_outbox: place })
    }

    pub(crate) fn append(&mut self, event: &Event) -> Result<()> {
        self.log.append(event)
    }
}
