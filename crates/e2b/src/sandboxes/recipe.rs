//! What a sandbox is made from. A template or a snapshot passes it on.

use policy::ImageName;
use serde::{Deserialize, Serialize};

/// The template that adds nothing to the server's policy, unless the user has defined it.
pub(crate) const BASE_TEMPLATE: &str = "base";

/// A sandbox's system, size and defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Recipe {
    /// The template of the server's own whose layer of config it gets.
    pub base: String,
    /// Its image, which cannot change once it has started.
    pub image: Option<ImageName>,
    /// Whether it has a writable system, in which `sudo` works.
    pub has_sudo: bool,
    /// The client's limit on memory, in MiB.
    pub memory_mb: Option<u64>,
    /// The client's limit on CPUs.
    pub cpus: Option<u32>,
    /// The user of a command that names none.
    pub user: Option<String>,
    /// The folder of a command that names none, and from which paths start.
    pub folder: Option<String>,
    /// A command that is started in the background whenever the sandbox starts.
    pub start_command: Option<String>,
    /// A command that is repeated then, until it succeeds.
    pub ready_command: Option<String>,
}

impl Recipe {
    pub(crate) fn on_base(base: &str) -> Self {
        Self { base: base.to_owned(), ..Self::default() }
    }
}
