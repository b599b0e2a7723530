//! Events summed up for the closing summary, in bounded memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use common::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{Event, Limit};

const MOST_HOSTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    pub reason: String,
    pub remedy: Option<String>,
}

/// Hosts are keyed as `name`, or `name:port` for a port other than 80 and 443.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub reached: BTreeSet<String>,
    pub refused: BTreeMap<String, Refused>,
    pub unreachable: BTreeMap<String, String>,
    pub limits: BTreeMap<Limit, String>,
}

impl Tally {
    pub fn of_log(path: &Path) -> Result<Self> {
        let mut tally = Self::default();
        for line in BufReader::new(File::open(path).cannot_at("read", path)?).split(b'\n') {
            tally.add(
                &serde_json::from_slice(&line.cannot_at("read", path)?)
                    .cannot_at("understand", path)?,
            );
        }
        Ok(tally)
    }

    pub fn add(&mut self, event: &Event) {
        let key = |host: &String, port: Option<u16>| match port {
            None | Some(80 | 443) => host.clone(),
            Some(port) => format!("{host}:{port}"),
        };
        match event {
            Event::Connected { host, port, .. } if self.reached.len() < MOST_HOSTS => {
                self.reached.insert(key(host, Some(*port)));
            }
            Event::Refused { host, port, reason, remedy } if self.refused.len() < MOST_HOSTS => {
                let refused = Refused { reason: reason.clone(), remedy: remedy.clone() };
                self.refused.insert(key(host, *port), refused);
            }
            Event::Unreachable { host, port, reason } if self.unreachable.len() < MOST_HOSTS => {
                self.unreachable.insert(key(host, Some(*port)), reason.clone());
            }
            Event::LimitHit { limit, value } => {
                self.limits.insert(*limit, value.clone());
            }
            _ => {}
        }
    }
}
