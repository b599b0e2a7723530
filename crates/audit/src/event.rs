//! The events in a log. Their names and fields are a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    details::{Limit, Package, Question, Refused, Side, Step},
    obstacle::Obstacle,
};

/// Something that a sandbox did, or that was done to it.
///
/// Its text may come from the sandbox, so it must be escaped before it is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The sandbox was started.
    Started {
        /// Its name.
        sandbox: String,
        /// Its settings, in the form of a config.
        policy: serde_json::Value,
        /// For each limit, whether the kernel enforces it or it is only watched.
        enforcement: BTreeMap<Limit, String>,
        /// The digest of its image's manifest, if its root is an image that was fetched.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        image_digest: Option<String>,
        /// The organisation's bounds that it is under, each as a line of config.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        bounds: Vec<String>,
    },
    /// The sandbox began with the result of a set-up command, or of a step of its image.
    Step(Step),
    /// A command was started inside.
    Command {
        /// The program and its arguments.
        arguments: Vec<String>,
    },
    /// A command ended.
    Exited {
        /// Its exit status.
        status: u8,
    },
    /// The gateway connected to a server.
    Connected {
        /// The host that the sandbox asked for.
        host: String,
        /// The server's port.
        port: u16,
        /// The address that was dialled.
        address: String,
    },
    /// A program on the host connected to a published port.
    Visited {
        /// The port inside the sandbox.
        port: u16,
    },
    /// An HTTP request was sent on.
    Request {
        /// The server's host.
        host: String,
        /// The server's port.
        port: u16,
        /// The request's method.
        method: String,
        /// The request's path, without its query.
        path: String,
        /// The name of the credential that was added to it, if any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        credential: Option<String>,
    },
    /// A read of a public site was charged to the budget of `--web`, and is about to be sent.
    WebRead {
        /// The site's host.
        host: String,
        /// How many bytes of the sandbox's choosing it carries.
        bytes: u64,
        /// How many the sandbox has sent in its whole life, these included.
        total: u64,
    },
    /// A look-up, a connection or a request was refused.
    Refused(Refused),
    /// A secret or a placeholder was on its way to a host where it does not belong.
    Leak {
        /// That host, as a [`host_label`](crate::host_label).
        host: String,
        /// The name of the secret.
        name: String,
        /// Whether it was the real value, and not its placeholder.
        real: bool,
        /// Whether it was sent on. A real value never is.
        sent: bool,
        /// The process that sent it, if that is known.
        process: Option<String>,
    },
    /// A client broke off its TLS handshake on seeing the sandbox's certificate.
    Distrusted {
        /// The host that it wanted.
        host: String,
        /// The port that it wanted.
        port: u16,
    },
    /// A git push was passed on to the remote, which may still turn it down.
    Pushed {
        /// The remote.
        remote: String,
        /// The branch or tag.
        reference: String,
        /// Its object id before the push.
        old: String,
        /// Its object id after the push.
        new: String,
    },
    /// A package's archive was vetted and handed to the sandbox.
    Package {
        /// What is known of it.
        package: Package,
    },
    /// The manifest or index of an image was handed to the sandbox.
    Pulled {
        /// The image's registry and repository.
        image: String,
        /// The tag that it was asked for by, if any.
        tag: Option<String>,
        /// The digest of the manifest or index.
        digest: String,
    },
    /// Some releases were left out of a package's metadata.
    Withheld {
        /// The package.
        package: String,
        /// How many releases were left out.
        releases: usize,
        /// Why the newest of them was.
        reason: String,
        /// The option or setting that would allow it, if any would.
        remedy: Option<String>,
    },
    /// A call of a remote MCP server's tool, or a request that offers one of the vendor's, was let through.
    Tool {
        /// The server's name, or `vendor`.
        server: String,
        /// The tool's name.
        tool: String,
    },
    /// A credential got a new value, because the old one ran out.
    Renewed {
        /// The credential's name.
        credential: String,
    },
    /// The user was told something while the sandbox ran.
    Notice {
        /// What they were told.
        text: String,
    },
    /// A request or an action began to wait for a person's answer.
    Asked(Question),
    /// A question was answered.
    Answered {
        /// The question's id.
        id: String,
        /// Whether the answer was yes.
        approved: bool,
        /// Who answered: `user`, `rule`, `timeout` or `withdrawal`.
        by: String,
    },
    /// Settings were added to the running sandbox.
    Allowed {
        /// Each of them as a line of config.
        settings: Vec<String>,
    },
    /// A connection was allowed, but the server could not be reached.
    Unreachable {
        /// The server's host.
        host: String,
        /// The server's port.
        port: u16,
        /// What went wrong.
        reason: String,
    },
    /// The sandbox ran into one of its limits.
    LimitHit {
        /// Which limit.
        limit: Limit,
        /// What the limit is set to.
        value: String,
    },
    /// A system call was refused, or a command that failed named something that it is not shown.
    Obstacle(Obstacle),
    /// Some events were counted and not written, because the log had grown too large for their kind.
    Flooded {
        /// How many there were.
        events: u64,
    },
    /// The sandbox stopped.
    Stopped,
    /// Changes were applied to the host.
    Applied {
        /// How many files changed.
        files: usize,
        /// The id of the change set.
        id: String,
    },
    /// The last apply was undone.
    Undone,
    /// The host's changes were brought into the sandbox.
    Synced {
        /// How many files changed.
        files: usize,
    },
    /// Live mode carried some files or commits across.
    Crossed {
        /// Where they went.
        to: Side,
        /// How many files changed.
        files: usize,
        /// The paths of the first 20.
        paths: Vec<String>,
        /// The ids of the commits. For those that went into the sandbox, only of each branch's newest.
        commits: Vec<String>,
    },
    /// A checkpoint was made.
    Checkpointed {
        /// The checkpoint's name.
        name: String,
    },
    /// The sandbox was taken back to a checkpoint.
    Rewound {
        /// The checkpoint's name.
        name: String,
    },
    /// The sandbox was made as a copy of another.
    Forked {
        /// What it was copied from.
        from: String,
    },
    /// The sandbox was discarded.
    Discarded,
}

impl Event {
    /// The size of the log, in mebibytes, above which this event is counted and not written. It is
    /// `None` for an event that is always written, which the sandbox cannot cause at will.
    ///
    /// Routine events reach their limit first, so that a flood of them hides nothing that matters.
    pub(crate) fn max_log_mebibytes(&self) -> Option<u64> {
        match self {
            Self::Connected { .. }
            | Self::Request { credential: None, .. }
            | Self::WebRead { .. }
            | Self::Visited { .. }
            | Self::Obstacle(_)
            | Self::Distrusted { .. }
            | Self::Unreachable { .. } => Some(32),
            Self::Refused(_) | Self::Asked(_) | Self::Answered { approved: false, .. } => Some(40),
            Self::Request { .. }
            | Self::Withheld { .. }
            | Self::Tool { .. }
            | Self::Crossed { .. }
            | Self::Notice { .. }
            | Self::Renewed { .. } => Some(48),
            Self::Leak { .. } | Self::Pushed { .. } | Self::Package { .. } => Some(56),
            _ => None,
        }
    }
}
