//! The types within events. Their fields are a stored format.

use std::fmt;

use common::text::shortened;
use serde::{Deserialize, Serialize};

/// How much of a refused request is shown in a message, in characters.
const MAX_TARGET_CHARACTERS: usize = 120;

/// A host as messages name it: `name`, or `name:port` for a port other than 80 and 443.
pub fn host_label(host: &str, port: Option<u16>) -> String {
    match port {
        None | Some(80 | 443) => host.to_owned(),
        Some(port) => format!("{host}:{port}"),
    }
}

/// One of the two places between which live mode carries changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The user's own project.
    Host,
    /// The sandbox's copy of it.
    Sandbox,
}

/// One of a sandbox's resource limits. It prints as the name of its option and of its config key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// How much memory it may use.
    Memory,
    /// How many CPUs it may keep busy.
    Cpus,
    /// How many processes and threads it may have.
    Processes,
    /// How much it may write.
    Disk,
    /// How long it may run.
    Time,
}

impl fmt::Display for Limit {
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

/// A look-up, a connection or a request that was refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    /// The host that it was for.
    pub host: String,
    /// The port that it was for, or `None` for a look-up of the host's name.
    pub port: Option<u16>,
    /// Whether the request came over TLS.
    pub tls: bool,
    /// The method and the path, if it was an HTTP request.
    pub request: Option<(String, String)>,
    /// Why it was refused.
    pub reason: String,
    /// What a person would most likely type to allow it: an option, or else `setting`.
    pub remedy: Option<String>,
    /// The narrowest line of config that allows it, if any does.
    pub setting: Option<String>,
    /// Whether `--web` would allow it too.
    #[serde(default)]
    pub web_would_allow: bool,
    /// The process that sent it, if that is known.
    pub process: Option<String>,
}

impl Refused {
    /// One line with the target, how many `others` there were like it, the reason and the remedy. The
    /// text is not escaped.
    pub fn describe(&self, others: usize) -> String {
        let mut line = shortened(&self.target(), MAX_TARGET_CHARACTERS);
        if others > 0 {
            line += &format!(" (and {others} more)");
        }
        line += &format!(": {}", self.reason);
        if let Some(remedy) = &self.remedy {
            line += &format!("; allow it with {remedy}");
        }
        if self.web_would_allow {
            line += " or --web";
        }
        line
    }

    /// What was refused, such as `GET example.com/path` or `example.com:22`.
    pub fn target(&self) -> String {
        let host = host_label(&self.host, self.port);
        match &self.request {
            Some((method, path)) => format!("{method} {host}{path}"),
            None => host,
        }
    }
}

/// A release of a package that a sandbox downloaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    /// The package system that it belongs to.
    pub ecosystem: String,
    /// The package's name.
    pub name: String,
    /// The release's version.
    pub version: String,
    /// Where its archive came from, without any query.
    pub url: String,
    /// When it was published, in RFC 3339. With `None`, the registry gave no date, so its age was not checked.
    pub published: Option<String>,
    /// The hash of its archive, as `algorithm:hex`.
    pub hash: String,
    /// Whether the registry stated that same hash.
    pub verified: bool,
    /// Whether it runs scripts of its own when it is installed.
    pub install_scripts: bool,
    /// The ids of the advisories that affect it. With `None`, no advisories were loaded to check it against.
    pub advisories: Option<Vec<String>>,
    /// Whether the project depended on it, at any version, when the sandbox was made.
    pub existing: bool,
    /// Whether its archive came from the download cache.
    pub cached: bool,
}

impl Package {
    /// The host in the archive's URL.
    pub fn host(&self) -> &str {
        // `https://host` splits into `https`, two empty parts and the host.
        self.url.split(['/', ':']).nth(3).unwrap_or_default()
    }

    /// The release as `ecosystem:name@version`.
    pub fn label(&self) -> String {
        format!("{}:{}@{}", self.ecosystem, self.name, self.version)
    }
}

/// A command that ran earlier, in a sandbox of its own, and whose result a sandbox's system has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Where it comes from, and the start of its text.
    pub title: String,
    /// The sandbox that it ran in, whose log has all that it did.
    pub sandbox: String,
    /// The releases that it downloaded.
    pub packages: Vec<Package>,
}

/// A request or an action that waits for a person's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The id by which it is approved or denied.
    pub id: String,
    /// The whole request line, or the action in words.
    pub request: String,
    /// The process that sent it, if that is known.
    pub process: Option<String>,
    /// The line of config that is added if the person approves for more than this once. It is empty
    /// if no setting could stand for the answer.
    pub setting: String,
}

impl Question {
    /// Whether it can be approved for more than this once.
    pub fn can_last(&self) -> bool {
        !self.setting.is_empty()
    }
}
