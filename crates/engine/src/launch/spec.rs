//! What a caller asks for when it starts a sandbox.

use common::Result;
use policy::Config;

use crate::{host::secrets::without_secrets, protocol::Target, store::ProjectState};

/// A sandbox to start, as the user describes it.
pub struct LaunchSpec {
    /// Which sandbox to start.
    pub target: Target,
    /// The caller's own layers of config, such as a policy file and flags.
    pub settings: Settings,
    /// Whether to remove the sandbox when it stops, whatever it holds.
    pub disposable: bool,
    /// Whether it stays up when the caller leaves. Otherwise it stops then, and its work is kept.
    pub detached: bool,
    /// What a new sandbox is for, as `ls` shows it.
    pub purpose: String,
}

/// A caller's layers of config, and how they combine with those that a kept sandbox has stored.
pub enum Settings {
    /// These go on top of the stored layers.
    Added(Vec<Config>),
    /// These take the place of the stored layers.
    Replaced(Vec<Config>),
}

impl Settings {
    /// Returns the layers that the caller asks for now, as against those that a kept sandbox was given
    /// earlier. If those have come to be out of bounds, it still starts, without them.
    pub(super) fn asked_now(&self, state: &ProjectState, target: &Target) -> Result<Vec<Config>> {
        let (Self::Added(layers) | Self::Replaced(layers)) = self;
        let mut asked = layers.clone();
        if let (Self::Replaced(_), Target::Existing(name)) = (self, target) {
            let stored = state.pick(Some(name))?.data.settings;
            asked.retain(|layer| !stored.contains(&without_secrets(layer.clone())));
        }
        Ok(asked)
    }

    /// Returns the sandbox's whole list of layers. One that is given again moves to the top.
    pub(super) fn resolve(self, state: &ProjectState, target: &Target) -> Result<Vec<Config>> {
        let added = match self {
            Self::Added(layers) => layers,
            Self::Replaced(layers) => return Ok(layers),
        };
        let mut layers = match target {
            Target::New(_) => Vec::new(),
            Target::Existing(name) => state.pick(Some(name))?.data.settings,
        };
        for layer in added {
            layers.retain(|earlier| *earlier != layer);
            layers.push(layer);
        }
        Ok(layers)
    }
}

/// Puts back the values of secret variables, which `stored` layers lack, from the `given` layers
/// that they were made from.
pub fn restore_secrets(stored: &[Config], given: &[Config]) -> Vec<Config> {
    let restore = |layer: &Config| {
        let original = given.iter().rfind(|given| without_secrets((*given).clone()) == *layer);
        original.unwrap_or(layer).clone()
    };
    stored.iter().map(restore).collect()
}
