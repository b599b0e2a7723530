//! What a sandbox remembers of its dev container. The fields' names are part of the stored format.

use std::path::PathBuf;

use devcontainer::{ForwardedPort, Hook, Probe, Stage};
use serde::{Deserialize, Serialize};

/// How a sandbox's dev container is run. It is settled when the sandbox is made, so a later change to
/// `devcontainer.json` reaches only new sandboxes. All of it is untrusted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DevContainer {
    /// Its `devcontainer.json`, relative to the project.
    pub file: String,
    /// Where its life-cycle commands run, relative to the project.
    #[serde(with = "common::raw_path")]
    pub folder: PathBuf,
    /// Its life-cycle commands, in the order in which they run.
    pub hooks: Vec<Hook>,
    /// How many of those that run only once have succeeded.
    pub hooks_done: usize,
    /// The last stage that the user's command waits for, if the file names one.
    pub wait_for: Option<Stage>,
    /// Whether its life-cycle commands expect to be root.
    pub is_remote_user_root: bool,
    /// Whether its features' entrypoints expect to be root.
    pub is_container_user_root: bool,
    /// How the variables of the user's shell are found.
    pub probe: Probe,
    /// The ports that it wants published.
    pub ports: Vec<ForwardedPort>,
    /// What the user was warned of while it was built, for the log of the new sandbox.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl DevContainer {
    /// Returns the life-cycle commands that the next start must run.
    pub fn pending_hooks(&self) -> Vec<&Hook> {
        let mut to_skip = self.hooks_done;
        let mut pending = Vec::new();
        for hook in &self.hooks {
            if hook.stage.runs_once() && to_skip > 0 {
                to_skip -= 1;
            } else {
                pending.push(hook);
            }
        }
        pending
    }
}
