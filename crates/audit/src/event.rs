//! The events. Their names and fields are a stored format.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Memory,
    Cpus,
    Processes,
    Disk,
    Time,
}

impl fmt::Display for Limit {
    /// The name of its flag and of its config key.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "memory",
            Self::Cpus => "cpus",
            Self::Processes => "processes",
            Self::Disk => "disk",
            Self::Time => "time",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The walls are up. `enforcement` says of each limit whether it is enforced or watched.
    Started {
        sandbox: String,
        policy: serde_json::Value,
        enforcement: BTreeMap<Limit, String>,
    },
    Command {
        arguments: Vec<String>,
    },
    Exited {
        status: u8,
    },
    Connected {
        host: String,
        port: u16,
        address: String,
    },
    /// A connection from the host to a published port.
    Visited {
        port: u16,
    },
    /// `port` is absent for a name look-up. `remedy` is the rule that would allow it.
    Refused {
        host: String,
        port: Option<u16>,
        reason: String,
        remedy: Option<String>,
    },
    /// Allowed, but the other end could not be reached.
    Unreachable {
        host: String,
        port: u16,
        reason: String,
    },
    LimitHit {
        limit: Limit,
        value: String,
    },
    /// Events that the sandbox caused after it had used up its share of the log.
    Flooded {
        events: u64,
    },
    Stopped,
    /// `id` is that of the change set.
    Applied {
        files: usize,
        id: String,
    },
    Undone,
    Synced {
        files: usize,
    },
    Checkpointed {
        name: String,
    },
    Rewound {
        name: String,
    },
    Forked {
        from: String,
    },
    Discarded,
}

impl Event {
    /// Whether the sandbox can cause this event as often as it likes.
    pub(crate) fn can_flood(&self) -> bool {
        matches!(
            self,
            Self::Connected { .. }
                | Self::Visited { .. }
                | Self::Refused { .. }
                | Self::Unreachable { .. }
        )
    }
}
