//! What every step of a sandbox's start needs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use common::text::count;
use jail::Channel;
use workspace::UserConfig;

use crate::{
    protocol::{LaunchPlan, Request, Response, Update},
    remote::Remote,
    store::ProjectContext,
};

/// Why a file is left out when its secrets cannot be masked.
pub(super) const HOLDS_A_SECRET: &str =
    "it holds a secret; `files.reveal` lets it in, and `cofferdam explain` lists all such files";

/// The supervisor's end of a connection to a client.
pub(crate) type Client = Channel<Response, Request>;

/// A start that is under way.
pub(super) struct Startup<'a> {
    pub context: &'a ProjectContext,
    pub plan: &'a LaunchPlan,
    /// The client that asked for the start.
    pub client: &'a Client,
    /// Set if the jail is on another machine.
    pub remote: Option<Arc<Remote>>,
    /// The user's git settings.
    pub git: UserConfig,
    /// The sandbox's further projects.
    pub others: Vec<ProjectContext>,
    /// The way from the first project to this one. It is empty but for the steps in a further project.
    pub prefix: PathBuf,
}

impl Startup<'_> {
    /// Sends the client something to tell the user.
    pub(super) fn notify(&self, notice: String) {
        let _ = self.client.send(&Response::Update(Update::Notice(notice)));
    }

    /// Tells the user, in one line, that these paths are not in the sandbox.
    pub(super) fn notify_left_out(&self, paths: &[&Path], reason: &str) {
        let subject = match paths {
            [] => return,
            [only] => self.prefix.join(only).display().to_string(),
            [first, others @ ..] => {
                let first = self.prefix.join(first);
                format!("{} (and {})", first.display(), count(others.len(), "other"))
            }
        };
        self.notify(format!("{subject} is left out of the sandbox: {reason}"));
    }
}
