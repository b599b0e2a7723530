//! The `[kubernetes]` table of the config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::system::ImageName;
use crate::values::units::TimeLimit;

/// The pod of a sandbox that runs on a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [kubernetes] table")]
pub struct KubernetesConfig {
    /// The pod's image, which is the system that the sandbox sees. It has no default.
    pub image: Option<ImageName>,
    /// The pod's runtime class, such as one that gives it a virtual machine. Default: the cluster's.
    pub runtime_class: Option<String>,
    /// The storage class of its volume. Default: the cluster's.
    pub storage_class: Option<String>,
    /// Whether the pod is privileged, for a cluster whose pods cannot have user namespaces. Default: false.
    pub privileged: Option<bool>,
    /// How long the pod may take to start. Default: 5 minutes.
    pub start_timeout: Option<TimeLimit>,
}

impl KubernetesConfig {
    /// Whether it sets nothing.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds a later layer, whose values replace these.
    pub(crate) fn add(&mut self, layer: Self) {
        self.image = layer.image.or(self.image.take());
        self.runtime_class = layer.runtime_class.or(self.runtime_class.take());
        self.storage_class = layer.storage_class.or(self.storage_class.take());
        self.privileged = layer.privileged.or(self.privileged);
        self.start_timeout = layer.start_timeout.or(self.start_timeout);
    }
}
