//! The `[vm]` table of the config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::paths::HostPath;

/// Whether a sandbox has a kernel of its own, in a virtual machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [vm] table")]
pub struct VmConfig {
    /// Whether commands run in a virtual machine. Default: only with `docker`.
    pub enabled: Option<bool>,
    /// Whether the virtual machine has a Docker engine. Default: false.
    pub docker: Option<bool>,
    /// The kernel to boot. Default: the distribution's.
    pub kernel: Option<HostPath>,
    /// Whether the processor is emulated in software, which needs no KVM and is many times slower. Default: false.
    pub emulate: Option<bool>,
}

impl VmConfig {
    /// Whether commands run in a virtual machine.
    pub fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(self.has_docker())
    }

    /// Whether a Docker engine is asked for.
    pub fn has_docker(&self) -> bool {
        self.docker == Some(true)
    }

    /// Whether the processor is emulated in software.
    pub fn is_emulated(&self) -> bool {
        self.emulate == Some(true)
    }

    /// Whether it sets nothing.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds a later layer, whose values replace these.
    pub(crate) fn add(&mut self, layer: Self) {
        self.enabled = layer.enabled.or(self.enabled);
        self.docker = layer.docker.or(self.docker);
        self.kernel = layer.kernel.or(self.kernel.take());
        self.emulate = layer.emulate.or(self.emulate);
    }
}
