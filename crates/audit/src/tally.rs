//! Events summed up for the closing summary, in bounded memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use common::Result;
use serde::{Deserialize, Serialize};

use crate::{Event, Limit, Package, Reader, Refused, place};

/// Of each kind.
const MOST: usize = 1000;
const MOST_PACKAGES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Leaked {
    pub real: bool,
    pub sent: bool,
    pub host: String,
}

/// Hosts are keyed by [`place`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub reached: BTreeSet<String>,
    /// By host and reason: the first, and how many there were.
    pub refused: BTreeMap<(String, String), (Refused, usize)>,
    pub unreachable: BTreeMap<String, String>,
    pub distrusted: BTreeSet<String>,
    /// By credential and host: how many requests.
    pub credentials: BTreeMap<(String, String), usize>,
    /// The names of the secrets.
    pub leaks: BTreeMap<Leaked, BTreeSet<String>>,
    /// By `server/tool`: how many calls.
    pub tools: BTreeMap<String, usize>,
    /// The remote and the ref.
    pub pushed: BTreeSet<(String, String)>,
    /// By label and hash.
    pub packages: BTreeMap<(String, String), Package>,
    /// By package: the reason and the remedy.
    pub withheld: BTreeMap<String, (String, Option<String>)>,
    pub limits: BTreeMap<Limit, String>,
}

impl Tally {
    pub fn of_log(path: &Path) -> Result<Self> {
        let (mut tally, mut reader) = (Self::default(), Reader::open(path)?);
        while let Some(entry) = reader.next_entry()? {
            tally.add(&entry.event);
        }
        Ok(tally)
    }

    /// What came of a connection says more than the look-up before it.
    fn forget_look_up(&mut self, host: &str) {
        self.refused.retain(|_, (earlier, _)| earlier.port.is_some() || earlier.host != host);
    }

    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Connected { host, port, .. } if self.reached.len() < MOST => {
                self.reached.insert(place(host, Some(*port)));
            }
            Event::Request { host, port, credential, .. } => {
                self.forget_look_up(host);
                let place = place(host, Some(*port));
                if let Some(name) = credential.as_ref().filter(|_| self.credentials.len() < MOST) {
                    *self.credentials.entry((name.clone(), place.clone())).or_default() += 1;
                }
                self.reached.extend((self.reached.len() < MOST).then_some(place));
            }
            Event::Refused(refused) if self.refused.len() < MOST => {
                self.forget_look_up(&refused.host);
                let key = (place(&refused.host, refused.port), refused.reason.clone());
                self.refused.entry(key).or_insert_with(|| (refused.clone(), 0)).1 += 1;
            }
            Event::Leak { host, name, real, sent, .. } if self.leaks.len() < MOST => {
                let leak = Leaked { real: *real, sent: *sent, host: host.clone() };
                self.leaks.entry(leak).or_default().insert(name.clone());
            }
            Event::Distrusted { host, port } if self.distrusted.len() < MOST => {
                self.distrusted.insert(place(host, Some(*port)));
            }
            Event::Pushed { remote, reference, .. } if self.pushed.len() < MOST => {
                self.pushed.insert((remote.clone(), reference.clone()));
            }
            Event::Unreachable { host, port, reason } if self.unreachable.len() < MOST => {
                self.unreachable.insert(place(host, Some(*port)), reason.clone());
            }
            Event::Package { package } if self.packages.len() < MOST_PACKAGES => {
                self.forget_look_up(package.host());
                self.packages
                    .entry((package.label(), package.hash.clone()))
                    .or_insert_with(|| package.clone());
            }
            Event::Withheld { package, reason, remedy, .. } if self.withheld.len() < MOST => {
                self.withheld.insert(package.clone(), (reason.clone(), remedy.clone()));
            }
            Event::Tool { server, tool } if self.tools.len() < MOST => {
                *self.tools.entry(format!("{server}/{tool}")).or_default() += 1
            }
            Event::LimitHit { limit, value } => {
                self.limits.insert(*limit, value.clone());
            }
            _ => {}
        }
    }
}
