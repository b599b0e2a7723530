//! Takes events from the supervisor's threads, into the log, the summary and the clients' inboxes.
//! Secrets go to none of them.

use std::{
    collections::{BTreeMap, VecDeque},
    os::fd::OwnedFd,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use audit::{Event, Limit, Tally};
use common::{Context, Result, locked};
use gateway::Vault;
use policy::Limits;
use runtime::Denial;
use serde_json::Value;

use super::subscribers::Subscribers;
use crate::{protocol::Notice, store::OpenLog, why::tallied::is_obstacle};

/// How many obstacles a `why` from inside is told of, and for how long.
const MAX_RECENT_OBSTACLES: usize = 50;
const RECENT: Duration = Duration::from_secs(600);

/// Logs and counts a sandbox's events. Its clones share one log.
#[derive(Clone)]
pub(super) struct Recorder {
    records: Arc<Mutex<Records>>,
    /// Knows the secrets to take out of each event.
    vault: Arc<Vault>,
}

struct Records {
    log: OpenLog,
    /// Counts the events of the whole run.
    total: Tally,
    /// Has a tally for each command that is running.
    by_command: BTreeMap<TallyId, Tally>,
    /// The latest events that tell of an obstacle, with their times.
    obstacles: VecDeque<(Instant, Event)>,
    subscribers: Subscribers,
}

impl Records {
    fn note_obstacle(&mut self, event: &Event) {
        if matches!(event, Event::Allowed { .. }) {
            // The new rule may cover these, and any that it does not will be refused again.
            self.obstacles.retain(|(_, earlier)| !matches!(earlier, Event::Refused(_)));
        }
        if is_obstacle(event) {
            if self.obstacles.len() == MAX_RECENT_OBSTACLES {
                self.obstacles.pop_front();
            }
            self.obstacles.push_back((Instant::now(), event.clone()));
        }
    }
}

/// Identifies the tally of one command.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TallyId(u64);

impl Recorder {
    pub(super) fn new(log: OpenLog, vault: Arc<Vault>) -> Self {
        let records = Records {
            log,
            total: Tally::default(),
            by_command: BTreeMap::new(),
            obstacles: VecDeque::new(),
            subscribers: Subscribers::default(),
        };
        Self { records: Arc::new(Mutex::new(records)), vault }
    }

    /// Counts an event and logs it. It is counted even if the log cannot be written.
    pub(super) fn record(&self, event: Event) -> Result<()> {
        let event = redact_event(event, &self.vault).cannot("write the log")?;
        let mut records = locked(&self.records);
        for tally in records.by_command.values_mut() {
            tally.add(&event);
        }
        records.total.add(&event);
        records.note_obstacle(&event);
        records.subscribers.observe(&event);
        records.log.append(&event)
    }

    /// Returns text with a placeholder in the place of each secret.
    pub(super) fn redact(&self, text: &str) -> String {
        self.vault.redact(text)
    }

    /// Writes a byte to a client's socket whenever the questions or the notices change.
    pub(super) fn subscribe(&self, socket: OwnedFd) {
        locked(&self.records).subscribers.add(socket);
    }

    /// Wakes the subscribers, for a change that came after its event.
    pub(super) fn wake_subscribers(&self) {
        locked(&self.records).subscribers.wake();
    }

    /// Returns the latest notices, oldest first.
    pub(super) fn notices(&self) -> Vec<Notice> {
        locked(&self.records).subscribers.notices.clone().into()
    }

    /// Records that the sandbox has hit one of its `limits`.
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

    /// Logs something that the walls have denied. On a full disk the summary still has it.
    pub(super) fn denied(&self, denial: Denial, limits: &Limits) {
        match denial {
            Denial::Limit(limit) => self.limit_hit(limit, limits),
            Denial::Other(obstacle) => {
                let _ = self.record(Event::Obstacle(obstacle));
            }
        }
    }

    /// Starts a tally of the events from now on.
    pub(super) fn open_tally(&self) -> TallyId {
        let tallies = &mut locked(&self.records).by_command;
        let id = TallyId(tallies.last_key_value().map_or(0, |(last, _)| last.0 + 1));
        tallies.insert(id, Tally::default());
        id
    }

    /// Ends a tally, and returns it.
    pub(super) fn close_tally(&self, id: TallyId) -> Tally {
        locked(&self.records).by_command.remove(&id).unwrap_or_default()
    }

    /// Returns a tally of the obstacles of the last few minutes.
    pub(super) fn recent_obstacles(&self) -> Tally {
        let mut tally = Tally::default();
        for (time, event) in &locked(&self.records).obstacles {
            if time.elapsed() < RECENT {
                tally.add(event);
            }
        }
        tally
    }

    /// Returns the tally of the whole run so far.
    pub(super) fn total(&self) -> Tally {
        locked(&self.records).total.clone()
    }
}

fn redact_event(mut event: Event, vault: &Vault) -> serde_json::Result<Event> {
    match &mut event {
        // This is the most frequent by far, and the leak guard has seen the rest of it.
        Event::Request { path, .. } => *path = vault.redact(path),
        // Its packages were redacted when it ran, and may be hundreds.
        Event::Step(step) => step.title = vault.redact(&step.title),
        Event::Connected { .. } | Event::Visited { .. } | Event::LimitHit { .. } => {}
        _ => {
            let mut value = serde_json::to_value(event)?;
            redact_strings(&mut value, vault);
            event = serde_json::from_value(value)?;
        }
    }
    Ok(event)
}

fn redact_strings(value: &mut Value, vault: &Vault) {
    match value {
        Value::String(text) => *text = vault.redact(text),
        Value::Array(items) => {
            for item in items {
                redact_strings(item, vault);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                // The tag must stay as it is, for the event to be read back.
                if key != "event" {
                    redact_strings(field, vault);
                }
            }
        }
        _ => {}
    }
}
