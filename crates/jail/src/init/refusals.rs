//! Decides which of the calls that the filter refuses are reported to the supervisor.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::calls::{Call, Rule};
use crate::denial::{CallRefusal, RefusedCall};

/// A call is reported at most this often, so a loop of them cannot flood the log.
const REPORT_INTERVAL: Duration = Duration::from_secs(60);

/// When each refused call was last reported, by its name.
#[derive(Default)]
pub(super) struct ReportedCalls(BTreeMap<&'static str, Instant>);

impl ReportedCalls {
    /// Notes that a call has been refused. Returns a report, unless one was made a short while ago.
    pub(super) fn note(&mut self, call: &Call) -> Option<RefusedCall> {
        let last_report = self.0.get(call.name);
        if last_report.is_some_and(|time| time.elapsed() < REPORT_INTERVAL) {
            return None;
        }
        self.0.insert(call.name, Instant::now());
        let refusal = match call.rule {
            Rule::Namespaces => CallRefusal::NewNamespace,
            Rule::PerfEvent => CallRefusal::PerformanceCounters,
            _ => CallRefusal::Forbidden,
        };
        Some(RefusedCall { name: call.name.to_owned(), refusal })
    }

    /// Forgets the reports, so that a new command is told of a call that an earlier one has tried.
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_reported_once_for_each_command() {
        let mount = Call::all().find(|call| call.name == "mount").unwrap();
        let mut reported = ReportedCalls::default();
        assert_eq!(reported.note(mount).unwrap().refusal, CallRefusal::Forbidden);
        assert!(reported.note(mount).is_none());
        reported.clear();
        assert_eq!(reported.note(mount).unwrap().name, "mount");
    }
}
