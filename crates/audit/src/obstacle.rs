//! Something that a sandbox denied to a command, or hid from it. Its fields are a stored format.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What sort of thing a command could not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    /// More of a resource than its limit.
    Limit,
    /// A host, or one request to it.
    Host,
    /// Some releases of a package.
    Package,
    /// A port of the host's loopback.
    Port,
    /// A file or a folder.
    File,
    /// A program that was looked for on `PATH`.
    Program,
    /// A system call, or one use of it.
    SystemCall,
}

impl fmt::Display for ObstacleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Limit => "limit",
            Self::Host => "host",
            Self::Package => "package",
            Self::Port => "port",
            Self::File => "file",
            Self::Program => "program",
            Self::SystemCall => "system call",
        })
    }
}

/// One thing that a sandbox denied to a command, or hid from it. Its text is not escaped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Obstacle {
    /// What sort of thing it is.
    pub kind: ObstacleKind,
    /// The thing itself, such as a request, an absolute path or the name of a system call.
    pub subject: String,
    /// Why the command could not have it.
    pub reason: String,
    /// The option or setting that would allow it, if any would.
    pub remedy: Option<String>,
    /// Whether the command is known to have needed it. This is false for a file that the host may
    /// lack too.
    pub certain: bool,
}

impl Obstacle {
    /// Makes one that the command is known to have needed, and that nothing would allow.
    pub fn new(kind: ObstacleKind, subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { kind, subject: subject.into(), reason: reason.into(), remedy: None, certain: true }
    }

    /// Says what would allow it.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// Says that it may have had nothing to do with the failure.
    pub fn uncertain(self) -> Self {
        Self { certain: false, ..self }
    }

    /// One line with the kind, the subject, the reason and the remedy.
    pub fn describe(&self) -> String {
        let Self { kind, subject, reason, .. } = self;
        match &self.remedy {
            Some(remedy) => format!("{kind} {subject}: {reason}; allow it with {remedy}"),
            None => format!("{kind} {subject}: {reason}"),
        }
    }
}
