//! The `[system]` table of the config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::vm::VmConfig;
use crate::values::text_setting::{checked_string, text_setting};

checked_string!(
    /// The name of a container image, as a config gives it.
    ImageName as "Image",
    "an image: its name in a registry, oci:PATH or docker-archive:PATH",
    |text: &str| !text.contains(char::is_control)
);

checked_string!(
    /// A program of the host, as a config names it.
    ProgramName as "Program",
    "a program: its name, or a path that begins with / or ~/",
    |text: &str| !text.contains(char::is_control)
        && (!text.contains('/') || text.starts_with('/') || text.starts_with("~/"))
);

/// Which system a sandbox runs on, and what it may do to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [system] table")]
pub struct SystemConfig {
    /// Whether the system folders are a private, writable copy, in which `sudo` works. Default: only in a dev container or a virtual machine.
    pub sudo: Option<bool>,
    /// The image whose files take the place of the host's system folders.
    pub image: Option<ImageName>,
    /// Whether the system is the one that the project's `devcontainer.json` describes. `image` overrides its image. Default: false.
    pub devcontainer: Option<bool>,
    /// Which dev container, if there are several: the name of its folder in `.devcontainer`, or its file's path from the project's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devcontainer_config: Option<String>,
    /// Shell commands that run once, in a sandbox. Later sandboxes start from their result.
    pub setup: Vec<String>,
    /// Programs of the host that an image is lent, with their interpreters and libraries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<ProgramName>,
    /// Whether the sandbox may use the host's GPUs. Default: false.
    pub gpu: Option<bool>,
    /// Whether programs such as `perf` may use performance counters, on the sandbox's own processes. Default: false.
    pub perf: Option<bool>,
}

impl SystemConfig {
    /// Whether `sudo` works. It does by default in a dev container and in a virtual machine.
    pub(crate) fn has_sudo_beside(&self, vm: &VmConfig) -> bool {
        self.sudo.unwrap_or(self.uses_devcontainer() || vm.is_enabled())
    }

    /// Whether the project's dev container is used.
    pub fn uses_devcontainer(&self) -> bool {
        self.devcontainer == Some(true)
    }

    /// Whether an image takes the place of the host's system folders.
    pub fn has_image(&self) -> bool {
        self.image.is_some() || self.uses_devcontainer()
    }

    /// Whether the host's GPUs may be used.
    pub fn has_gpu(&self) -> bool {
        self.gpu == Some(true)
    }

    /// Whether performance counters may be used.
    pub fn allows_perf(&self) -> bool {
        self.perf == Some(true)
    }

    /// Whether it sets nothing.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds a later layer: its commands are appended, and its single values replace these.
    pub(crate) fn add(&mut self, layer: Self) {
        self.sudo = layer.sudo.or(self.sudo);
        self.image = layer.image.or(self.image.take());
        self.devcontainer = layer.devcontainer.or(self.devcontainer);
        self.devcontainer_config = layer.devcontainer_config.or(self.devcontainer_config.take());
        self.setup.extend(layer.setup);
        self.programs.extend(layer.programs);
        self.gpu = layer.gpu.or(self.gpu);
        self.perf = layer.perf.or(self.perf);
    }
}
