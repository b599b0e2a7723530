//! The folders that a client watches. A model cannot be interrupted, so it asks for their changes.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Arc, Mutex},
    time::Duration,
};

use common::{locked, text::escape_path};
use sandbox::{Error, FileEventKind, Result, Sandbox, Watcher};

use super::replies::MAX_REPLY_BYTES;

const MAX_WATCHES: usize = 8;
/// Changes that come this soon after one another go into the same reply.
const QUIET_TIME: Duration = Duration::from_millis(100);
const MAX_EVENTS_IN_REPLY: usize = 1000;

/// A watched folder: its sandbox's name, and its path as the client wrote it.
type Key = (String, String);

/// One client's watched folders.
#[derive(Default)]
pub struct Watches(Mutex<BTreeMap<Key, Arc<Mutex<Watcher>>>>);

impl Watches {
    /// Starts to watch a folder, or else reports its changes, waiting up to `timeout` for the first.
    pub fn report(&self, sandbox: &Sandbox, path: &str, timeout: Duration) -> Result<String> {
        let mut watches = locked(&self.0);
        let is_full = watches.len() == MAX_WATCHES;
        let watcher = match watches.entry((sandbox.name().into(), path.into())) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(_) if is_full => {
                let cause = format!("{MAX_WATCHES} folders are watched, which is the limit");
                return Err(Error::new(cause).hint("stop watching one"));
            }
            Entry::Vacant(entry) => {
                entry.insert(Arc::new(Mutex::new(sandbox.watch(path, true)?)));
                return Ok("Watching. Call again for the changes.".into());
            }
        };
        drop(watches);
        let reply = describe_changes(&mut locked(&watcher), timeout);
        if reply.is_err() {
            self.stop(sandbox, path);
        }
        reply
    }

    /// Stops watching a folder.
    pub fn stop(&self, sandbox: &Sandbox, path: &str) {
        locked(&self.0).remove(&(sandbox.name().into(), path.into()));
    }
}

fn describe_changes(watcher: &mut Watcher, timeout: Duration) -> Result<String> {
    let mut reply = String::new();
    let mut timeout = timeout.max(QUIET_TIME);
    let mut last_event = None;
    for _ in 0..MAX_EVENTS_IN_REPLY {
        let Some(event) = watcher.next_event(Some(timeout))? else {
            return Ok(if reply.is_empty() { "No changes.".into() } else { reply });
        };
        timeout = QUIET_TIME;
        let verb = match event.kind {
            FileEventKind::Created => "created",
            FileEventKind::Removed => "removed",
            FileEventKind::Renamed => "moved away",
            _ => "changed",
        };
        if last_event.as_ref() != Some(&event) {
            reply += &format!("{verb} {}\n", escape_path(&event.path));
        }
        last_event = Some(event);
        if reply.len() > MAX_REPLY_BYTES / 2 {
            break;
        }
    }
    Ok(reply + "[there may be more]")
}
