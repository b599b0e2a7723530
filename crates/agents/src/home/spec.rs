//! What the engine provides for writing an agent's files.

use std::collections::BTreeMap;

use common::{env::Environment, name::Name};
use secrets::{KnownSecret, Placeholders, Secret};
use workspace::SandboxHome;

use crate::reviewed::{ReviewRules, ReviewedFiles};

/// The sandbox whose home is to get an agent's files.
pub struct HomeSpec<'a> {
    /// The sandbox's home.
    pub home: &'a SandboxHome,
    /// The sandbox's name.
    pub sandbox: &'a Name,
    /// Whether `sudo` works in it.
    pub has_sudo: bool,
    /// Makes the sandbox's placeholders.
    pub placeholders: Placeholders,
    /// The real value of each credential, by its name.
    pub credential_values: &'a BTreeMap<String, Secret>,
    /// The variables that hold the credentials' placeholders.
    pub placeholder_variables: &'a Environment,
    /// The user's global ignore patterns for git.
    pub git_ignores: &'a [u8],
    /// The secrets of the sandbox's other files.
    pub other_secrets: &'a [KnownSecret],
    /// The rules of the sandbox's last run.
    pub earlier_rules: &'a ReviewRules,
    /// The agent's files as that run left them.
    pub earlier_files: &'a ReviewedFiles,
}

impl HomeSpec<'_> {
    /// Returns the placeholder of a credential, unless it has no value.
    pub(super) fn placeholder(&self, credential: &str) -> Option<String> {
        self.credential_values.get(credential).map(|value| self.placeholders.for_secret(value))
    }
}
