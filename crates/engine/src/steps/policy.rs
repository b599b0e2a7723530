//! Narrows the user's policy to what a step may do.
//!
//! Later sandboxes start from a step's result, whatever their own flags. So a step gets nothing that
//! one of them might lack and that it could leave behind: no credential, variable, shared folder,
//! revealed secret or further project.

use common::{Context, Result};
use policy::{Config, DefaultAction, NetworkConfig, Policy, VmConfig};
use secrets::MaskingVersion;

use crate::{
    config::{default_policy, policy_without_profile},
    host::{packages::Registries, visibility::hidden_entries},
    store::ProjectContext,
};

/// What a step's sandbox may do.
#[derive(Clone)]
pub(crate) struct StepPolicy {
    pub(super) policy: Policy,
    pub(super) registries: Registries,
}

impl StepPolicy {
    /// Derives it from the `policy` of the sandbox that is starting, and the command line's `settings`.
    pub(crate) fn new(
        context: &ProjectContext,
        settings: &[Config],
        policy: &Policy,
        registries: &Registries,
    ) -> Result<Self> {
        // An agent's profile opens its vendor's hosts, which are for the agent alone.
        let users = match policy.profile {
            Some(_) => policy_without_profile(context, settings)?,
            None => policy.clone(),
        };
        // It starts from the defaults, so that a setting which is not named here is off.
        let mut narrowed = default_policy(context)?;
        narrowed.hide = hidden_entries(context, &users);
        narrowed.secrets = users.secrets;
        narrowed.network = NetworkConfig { publish: Vec::new(), ..users.network };
        narrowed.packages = policy.packages.clone();
        narrowed.limits = policy.limits;
        narrowed.audit = policy.audit.clone();
        narrowed.system.sudo = Some(true);
        // A step gets the wall of the virtual machine too, but no Docker engine.
        let enabled = policy.vm.is_enabled().then_some(true);
        narrowed.vm = VmConfig { enabled, docker: None, ..policy.vm.clone() };
        Ok(Self { policy: narrowed, registries: registries.clone() })
    }

    /// Returns the same with no network at all.
    pub(super) fn offline(&self) -> Self {
        let mut policy = self.policy.clone();
        policy.network = NetworkConfig::default();
        policy.packages.enabled = Some(false);
        Self { policy, registries: Registries::default() }
    }

    /// Says whether a request could have to wait for the user's approval.
    pub(super) fn may_ask(&self) -> bool {
        let network = &self.policy.network;
        !network.ask.is_empty() || network.unknown == Some(DefaultAction::Ask)
    }

    /// Describes what is hidden and masked, for the key of a step that sees the host's files.
    pub(super) fn visibility(&self) -> Result<Vec<u8>> {
        let Policy { hide, secrets, .. } = &self.policy;
        serde_json::to_vec(&(hide, secrets, MaskingVersion::CURRENT)).cannot("write the settings")
    }

    /// Describes what can be reached, for the key of a result that depends on a refusal.
    pub(super) fn reach(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&(&self.policy.network, &self.policy.packages))
            .cannot("write the settings")
    }
}
