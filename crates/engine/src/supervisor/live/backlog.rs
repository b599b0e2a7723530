//! What is still to cross in one direction.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, Instant},
};

use common::Error;
use workspace::PathSet;

/// In a backlog, this path stands for the repository's commits.
pub(super) const COMMITS: &str = ".git";

/// The waits, in milliseconds, before each further try. The kernel reports that a file is closed a
/// moment before it stops counting the writer, so even that needs a second look.
const RETRY_DELAYS: [u64; 5] = [20, 100, 400, 1000, 2000];

/// The paths of one side that may differ from the base.
#[derive(Default)]
pub(super) struct Backlog {
    /// The paths that have changed since the last round.
    pub changed: PathSet,
    /// The changes that wait for the user, each with the reason. Every crossing looks at them again,
    /// since they may flag other files, or have stopped being flagged.
    pub waiting: BTreeMap<PathBuf, String>,
    postponed: BTreeMap<PathBuf, Postponed>,
}

/// Why a path could not cross just now.
#[derive(Clone)]
pub(super) enum Delay {
    /// Some program is in the middle of writing it.
    Busy,
    Failed(Error),
}

impl From<Error> for Delay {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

struct Postponed {
    tries: usize,
    /// When to try again. With none, only an event or a command leads to another try.
    due: Option<Instant>,
    /// Whether it was given up on for an error. A failed try causes events itself, so only a change
    /// to the path counts as a reason for another.
    has_failed: bool,
}

impl Backlog {
    /// Returns the paths to look at now: those that have changed, and those that are due another try.
    pub(super) fn take_due(&mut self, now: Instant) -> PathSet {
        let mut paths = std::mem::take(&mut self.changed);
        let is_due = |postponed: &Postponed| postponed.due.is_some_and(|due| due <= now);
        paths.extend(
            self.postponed.iter().filter(|(_, postponed)| is_due(postponed)).map(|(path, _)| path),
        );
        paths
    }

    /// Returns when there is next something to look at.
    pub(super) fn next_due(&self) -> Option<Instant> {
        if !self.changed.is_empty() {
            return Some(Instant::now());
        }
        self.postponed.values().filter_map(|postponed| postponed.due).min()
    }

    /// Has the postponed paths among these tried again at once, since their writer may have gone.
    pub(super) fn wake(&mut self, paths: &PathSet) {
        for (path, postponed) in &self.postponed {
            if paths.contains(path) && postponed.due.is_none() && !postponed.has_failed {
                self.changed.insert(path);
            }
        }
    }

    /// Has every postponed path tried in the next round.
    pub(super) fn hurry(&mut self) {
        self.changed.extend(self.postponed.keys());
    }

    /// Notes that these paths have been `tried`, and which of them must be tried again. Returns the
    /// failures that it gives up on.
    pub(super) fn postpone(
        &mut self,
        tried: &PathSet,
        delayed: BTreeMap<PathBuf, Delay>,
        now: Instant,
    ) -> Vec<(PathBuf, Error)> {
        self.postponed.retain(|path, _| delayed.contains_key(path) || !tried.contains(path));
        let mut failures = Vec::new();
        for (path, delay) in delayed {
            let tries = self.postponed.remove(&path).map_or(0, |earlier| earlier.tries);
            let due = RETRY_DELAYS.get(tries).map(|delay| now + Duration::from_millis(*delay));
            let mut postponed = Postponed { tries: tries + 1, due, has_failed: false };
            if due.is_none() {
                postponed.tries = 0;
                if let Delay::Failed(error) = delay {
                    postponed.has_failed = true;
                    failures.push((path.clone(), error));
                }
            }
            self.postponed.insert(path, postponed);
        }
        failures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries `file` whenever it is due, with this outcome. Returns how many failures were reported.
    fn try_until_given_up(backlog: &mut Backlog, delay: &Delay) -> usize {
        backlog.changed.insert("file".as_ref());
        let mut failures = 0;
        while let Some(now) = backlog.next_due() {
            let tried = backlog.take_due(now);
            assert!(tried.contains("file".as_ref()));
            failures +=
                backlog.postpone(&tried, [("file".into(), delay.clone())].into(), now).len();
        }
        failures
    }

    #[test]
    fn a_file_that_stays_open_costs_nothing_until_its_next_event() {
        let mut backlog = Backlog::default();
        assert_eq!(try_until_given_up(&mut backlog, &Delay::Busy), 0);
        backlog.wake(&PathSet::everything());
        let tried = backlog.take_due(Instant::now());
        backlog.postpone(&tried, BTreeMap::new(), Instant::now());
        assert!(tried.contains("file".as_ref()));
        assert!(backlog.postponed.is_empty());
    }

    #[test]
    fn a_lasting_failure_is_reported_once_and_tried_again_only_for_a_command() {
        let mut backlog = Backlog::default();
        assert_eq!(try_until_given_up(&mut backlog, &Delay::Failed(Error::new("no"))), 1);
        backlog.wake(&PathSet::everything());
        assert!(backlog.next_due().is_none());
        backlog.hurry();
        assert!(backlog.next_due().is_some());
    }
}
