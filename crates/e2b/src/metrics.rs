//! Counts what the server does, and writes that in Prometheus's text format.

use std::{collections::BTreeMap, fmt::Display, sync::Mutex, time::Duration};

use common::locked;

/// The upper bounds of the histogram of starts, in seconds.
const START_BUCKETS: [f64; 8] = [0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 30.0];

/// The server's counters. No label holds text from a client, so their number is bounded.
#[derive(Default)]
pub(crate) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    /// By kind of route and status.
    requests: BTreeMap<(&'static str, u16), u64>,
    /// By reason.
    removed: BTreeMap<&'static str, u64>,
    starts: u64,
    start_seconds: f64,
    starts_within: [u64; START_BUCKETS.len()],
}

/// How many sandboxes there are now, and may be.
pub(crate) struct Census {
    pub running: usize,
    pub paused: usize,
    pub limit: usize,
}

impl Metrics {
    pub(crate) fn count_request(&self, route: &'static str, status: u16) {
        *locked(&self.0).requests.entry((route, status)).or_default() += 1;
    }

    pub(crate) fn count_removal(&self, reason: &'static str) {
        *locked(&self.0).removed.entry(reason).or_default() += 1;
    }

    pub(crate) fn count_start(&self, took: Duration) {
        let mut counts = locked(&self.0);
        counts.starts += 1;
        counts.start_seconds += took.as_secs_f64();
        for (count, bound) in counts.starts_within.iter_mut().zip(START_BUCKETS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
    }

    pub(crate) fn to_text(&self, census: &Census) -> String {
        let counts = locked(&self.0);
        let mut page = Page::default();
        page.begin("sandboxes", "gauge", "Sandboxes, by state.");
        page.sample(r#"{state="running"}"#, census.running);
        page.sample(r#"{state="paused"}"#, census.paused);
        page.begin("sandboxes_limit", "gauge", "The most sandboxes that there may be.");
        page.sample("", census.limit);
        page.begin("sandboxes_removed_total", "counter", "Sandboxes that were removed, by reason.");
        for (reason, count) in &counts.removed {
            page.sample(&format!(r#"{{reason="{reason}"}}"#), count);
        }
        page.begin("requests_total", "counter", "Requests, by kind of route and status.");
        for ((route, status), count) in &counts.requests {
            page.sample(&format!(r#"{{route="{route}",status="{status}"}}"#), count);
        }
        page.begin("sandbox_start_seconds", "histogram", "How long sandboxes took to start.");
        for (bound, count) in START_BUCKETS.iter().zip(counts.starts_within) {
            page.sample(&format!(r#"_bucket{{le="{bound}"}}"#), count);
        }
        page.sample(r#"_bucket{le="+Inf"}"#, counts.starts);
        page.sample("_sum", counts.start_seconds);
        page.sample("_count", counts.starts);
        page.text
    }
}

#[derive(Default)]
struct Page {
    text: String,
    /// The name of the metric that is being written.
    metric: String,
}

impl Page {
    fn begin(&mut self, name: &str, kind: &str, help: &str) {
        self.metric = format!("cofferdam_{name}");
        self.text += &format!("# HELP {0} {help}\n# TYPE {0} {kind}\n", self.metric);
    }

    fn sample(&mut self, suffix: &str, value: impl Display) {
        self.text += &format!("{}{suffix} {value}\n", self.metric);
    }
}
