//! Starts a sandbox from a program that may have threads, or connects to one that is running.

use engine::{
    client::Connection,
    launch::{self, Settings, Target},
    protocol::{Started, Update},
    store::ProjectContext,
};

use crate::error::Result;

/// The connection that keeps a sandbox up, and by which it is stopped.
pub(crate) struct Owner {
    pub connection: Connection,
    pub started: Started,
    /// What the user should know of the start.
    pub notices: Vec<String>,
    /// Whether the sandbox goes on when the connection is dropped.
    pub is_detached: bool,
}

impl Owner {
    /// Starts a sandbox, and returns when every wall is up.
    pub(crate) fn start(
        context: &ProjectContext,
        target: Target,
        settings: Settings,
        is_detached: bool,
    ) -> Result<Self> {
        let mut notices = Vec::new();
        let on_update = |update| {
            if let Update::Notice(notice) = update {
                notices.push(notice);
            }
        };
        let (connection, started) =
            launch::start_in_helper(context, target, settings, is_detached, on_update)?;
        Ok(Self { connection, started, notices, is_detached })
    }

    /// Takes a connection to a sandbox that something else has started.
    pub(crate) fn join(mut connection: Connection) -> Result<Self> {
        let started = connection.describe()?;
        Ok(Self { connection, started, notices: Vec::new(), is_detached: true })
    }
}
