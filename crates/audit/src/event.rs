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
    /// An HTTP request that was sent on. The path has no query.
    Request {
        host: String,
        port: u16,
        method: String,
        path: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        credential: Option<String>,
    },
    Refused(Refused),
    /// A real secret, which is never sent, or a placeholder, on its way to where it does not belong.
    Leak {
        host: String,
        name: String,
        real: bool,
        sent: bool,
        process: Option<String>,
    },
    /// A client broke off its handshake on seeing the sandbox's certificate.
    Distrusted {
        host: String,
        port: u16,
    },
    /// Passed on to the remote, which may still turn it down.
    Pushed {
        remote: String,
        reference: String,
        old: String,
        new: String,
    },
    /// An archive that was vetted and handed over.
    Package {
        package: Package,
    },
    /// Releases left out of a package's metadata. The reason is that of the newest.
    Withheld {
        package: String,
        releases: usize,
        reason: String,
        remedy: Option<String>,
    },
    /// A call of a remote MCP server's tool, or a request that offers one of the vendor's, that passed.
    Tool {
        server: String,
        tool: String,
    },
    /// It has a new value, since the old one ran out.
    Renewed {
        credential: String,
    },
    Asked(Question),
    /// `by` is `user`, `rule` or `timeout`.
    Answered {
        id: String,
        approved: bool,
        by: String,
    },
    /// Settings added after the start, each as a line of config.
    Allowed {
        settings: Vec<String>,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    pub host: String,
    /// Absent for a name look-up.
    pub port: Option<u16>,
    /// Whether the request came over TLS.
    pub tls: bool,
    /// The method and the path.
    pub request: Option<(String, String)>,
    pub reason: String,
    /// A flag, or else `setting`.
    pub remedy: Option<String>,
    /// The narrowest line of config that allows it.
    pub setting: Option<String>,
    pub process: Option<String>,
}

impl Refused {
    /// With how many `others` there were like it. The text is not escaped.
    pub fn in_words(&self, others: usize) -> String {
        let mut target = self.target();
        if let Some((end, _)) = target.char_indices().nth(120) {
            target.replace_range(end.., "…");
        }
        let others = if others > 0 { format!(" (and {others} more)") } else { String::new() };
        let remedy = self
            .remedy
            .as_ref()
            .map(|remedy| format!("; allow it with {remedy}"))
            .unwrap_or_default();
        format!("{target}{others}: {}{remedy}", self.reason)
    }

    pub fn target(&self) -> String {
        let place = place(&self.host, self.port);
        self.request
            .as_ref()
            .map_or(place.clone(), |(method, path)| format!("{method} {place}{path}"))
    }
}

/// `name`, or `name:port` for a port other than 80 and 443.
pub fn place(host: &str, port: Option<u16>) -> String {
    match port {
        None | Some(80 | 443) => host.to_owned(),
        Some(port) => format!("{host}:{port}"),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub ecosystem: String,
    pub name: String,
    pub version: String,
    /// Where it came from, with no query.
    pub url: String,
    /// RFC 3339. Absent if the registry gives no date, so that its age was not checked.
    pub published: Option<String>,
    /// `algorithm:hex`.
    pub hash: String,
    /// Whether the registry gave that hash.
    pub verified: bool,
    pub install_scripts: bool,
    /// Absent if no OSV records were loaded, so that this was not checked.
    pub advisories: Option<Vec<String>>,
    /// Whether the project depended on it, at any version, when the sandbox was made.
    pub existing: bool,
    pub cached: bool,
}

impl Package {
    pub fn host(&self) -> &str {
        self.url.split(['/', ':']).nth(3).unwrap_or_default()
    }

    pub fn label(&self) -> String {
        format!("{}:{}@{}", self.ecosystem, self.name, self.version)
    }
}

/// A request that waits for a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    /// The whole request line.
    pub request: String,
    pub process: Option<String>,
    /// The line of config that an approval for longer than this once adds.
    pub setting: String,
}

impl Event {
    /// For an event that the sandbox can cause at will: how much of the log it may fill. Routine
    /// ones give out first, so that a flood of them hides nothing that matters.
    pub(crate) fn shares(&self) -> Option<u64> {
        match self {
            Self::Connected { .. }
            | Self::Request { credential: None, .. }
            | Self::Visited { .. }
            | Self::Distrusted { .. }
            | Self::Unreachable { .. } => Some(4),
            Self::Refused(_) | Self::Asked(_) | Self::Answered { approved: false, .. } => Some(5),
            Self::Request { .. }
            | Self::Withheld { .. }
            | Self::Tool { .. }
            | Self::Renewed { .. } => Some(6),
            Self::Leak { .. } | Self::Pushed { .. } | Self::Package { .. } => Some(7),
            _ => None,
        }
    }
}
