//! Sums up a sandbox's events for its closing summary, in bounded memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use common::Result;
use serde::{Deserialize, Serialize};

use crate::{
    details::{Limit, Package, Refused, host_label},
    event::Event,
    obstacle::Obstacle,
    reader::Reader,
};

/// Once a collection of a tally has this many entries, further events of its kind are ignored.
const MAX_ENTRIES: usize = 1000;
const MAX_PACKAGES: usize = 20_000;

/// What became of some secrets or placeholders that were on their way to one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Leaked {
    /// Whether they were real values, and not placeholders.
    pub real: bool,
    /// Whether they were sent on.
    pub sent: bool,
    /// The host that they were for.
    pub host: String,
}

/// The sum of a sandbox's events. Each host in it is a [`host_label`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// The hosts that were reached.
    pub reached: BTreeSet<String>,
    /// For each host and reason, the first refusal and how many there were in all.
    pub refused: BTreeMap<(String, String), (Refused, usize)>,
    /// For each host that was allowed but could not be reached, the last reason.
    pub unreachable: BTreeMap<String, String>,
    /// The hosts for which a client did not trust the sandbox's certificate.
    pub distrusted: BTreeSet<String>,
    /// For each credential and host, how many requests carried it.
    pub credentials: BTreeMap<(String, String), usize>,
    /// For each kind of leak, the names of the secrets.
    pub leaks: BTreeMap<Leaked, BTreeSet<String>>,
    /// For each `server/tool`, how many calls there were.
    pub tools: BTreeMap<String, usize>,
    /// Each remote and branch or tag that was pushed to.
    pub pushed: BTreeSet<(String, String)>,
    /// The releases that were downloaded, by label and hash.
    pub packages: BTreeMap<(String, String), Package>,
    /// For each package with releases that were left out, the reason and the remedy.
    pub withheld: BTreeMap<String, (String, Option<String>)>,
    /// The limits that were hit, each with its value.
    pub limits: BTreeMap<Limit, String>,
    /// The files, programs, ports and system calls that commands could not have.
    pub obstacles: BTreeSet<Obstacle>,
    /// Whether a command has ended with a status other than 0.
    pub has_failure: bool,
    /// What the user was told, in order and without repeats.
    pub notices: Vec<String>,
    /// How many bytes were charged to the budget of `--web`.
    pub web_bytes: u64,
}

impl Tally {
    /// Sums up the whole log at `path`, with the packages of the steps that the sandbox began with.
    pub fn from_log(path: &Path) -> Result<Self> {
        let mut tally = Self::default();
        let mut reader = Reader::open(path)?;
        while let Some(entry) = reader.next_entry()? {
            tally.add(&entry.event);
            // These are in the sandbox, though no run of it has fetched them.
            if let Event::Step(step) = entry.event {
                for package in step.packages {
                    tally.add(&Event::Package { package });
                }
            }
        }
        Ok(tally)
    }

    /// Counts one more event.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Connected { host, port, .. } if self.reached.len() < MAX_ENTRIES => {
                self.reached.insert(host_label(host, Some(*port)));
            }
            Event::Request { host, port, credential, .. } => {
                self.forget_refused_look_up(host);
                let host = host_label(host, Some(*port));
                if let Some(name) = credential
                    && self.credentials.len() < MAX_ENTRIES
                {
                    *self.credentials.entry((name.clone(), host.clone())).or_default() += 1;
                }
                if self.reached.len() < MAX_ENTRIES {
                    self.reached.insert(host);
                }
            }
            Event::Refused(refused) if self.refused.len() < MAX_ENTRIES => {
                self.forget_refused_look_up(&refused.host);
                let key = (host_label(&refused.host, refused.port), refused.reason.clone());
                let (_, count) = self.refused.entry(key).or_insert_with(|| (refused.clone(), 0));
                *count += 1;
            }
            Event::Leak { host, name, real, sent, .. } if self.leaks.len() < MAX_ENTRIES => {
                let leak = Leaked { real: *real, sent: *sent, host: host.clone() };
                self.leaks.entry(leak).or_default().insert(name.clone());
            }
            Event::Distrusted { host, port } if self.distrusted.len() < MAX_ENTRIES => {
                self.distrusted.insert(host_label(host, Some(*port)));
            }
            Event::Pushed { remote, reference, .. } if self.pushed.len() < MAX_ENTRIES => {
                self.pushed.insert((remote.clone(), reference.clone()));
            }
            Event::Unreachable { host, port, reason } if self.unreachable.len() < MAX_ENTRIES => {
                self.unreachable.insert(host_label(host, Some(*port)), reason.clone());
            }
            Event::Package { package } if self.packages.len() < MAX_PACKAGES => {
                self.forget_refused_look_up(package.host());
                self.packages
                    .entry((package.label(), package.hash.clone()))
                    .or_insert_with(|| package.clone());
            }
            Event::Withheld { package, reason, remedy, .. }
                if self.withheld.len() < MAX_ENTRIES =>
            {
                self.withheld.insert(package.clone(), (reason.clone(), remedy.clone()));
            }
            Event::Tool { server, tool } if self.tools.len() < MAX_ENTRIES => {
                *self.tools.entry(format!("{server}/{tool}")).or_default() += 1;
            }
            Event::WebRead { bytes, .. } => self.web_bytes = self.web_bytes.saturating_add(*bytes),
            Event::LimitHit { limit, value } => {
                self.limits.insert(*limit, value.clone());
            }
            Event::Obstacle(obstacle) if self.obstacles.len() < MAX_ENTRIES => {
                self.obstacles.insert(obstacle.clone());
            }
            Event::Exited { status: 1.. } => self.has_failure = true,
            Event::Notice { text }
                if self.notices.len() < MAX_ENTRIES && !self.notices.contains(text) =>
            {
                self.notices.push(text.clone());
            }
            _ => {}
        }
    }

    /// Drops a refused look-up of `host`, since what came of a later connection says more.
    fn forget_refused_look_up(&mut self, host: &str) {
        self.refused.retain(|_, (earlier, _)| earlier.port.is_some() || earlier.host != host);
    }
}
