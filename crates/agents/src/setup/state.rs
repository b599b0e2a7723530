//! What has been worked out for an agent so far.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use common::{Error, Result};
use policy::{Config, CredentialConfig, Policy, Rule, Variable};

use super::{
    origin::CredentialOrigin,
    rules::{add_new_rules, is_unencrypted},
};
use crate::{
    context::HostContext,
    host::{HostFiles, ValueLocation, program},
    profile::{Profile, Settings},
};

/// A profile, and what it comes to on this host.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub profile: Profile,
    pub host: HostFiles,
    /// Where the agent is installed, if it is.
    pub program_path: Option<PathBuf>,
    /// The policy without the profile.
    pub user_policy: Policy,
    /// The profile's part of the policy.
    pub layer: Config,
    /// Where each of the layer's credentials comes from, by its name.
    pub origins: BTreeMap<String, CredentialOrigin>,
    /// The first API key that was found.
    pub first_key: Option<ApiKey>,
    /// Headers in the agent's settings that must hold a placeholder inside.
    pub masked_headers: Vec<MaskedHeader>,
    /// Settings that are cut out of the sandbox's copy.
    pub removed: Vec<ValueLocation>,
    /// What the user should be told.
    pub notices: Vec<String>,
    /// Why the cloud that the agent is set to use cannot be used. It stops a new sandbox.
    pub cloud_error: Option<Error>,
    /// Why some other login cannot be used. It matters only if the agent has no model without it.
    pub login_error: Option<Error>,
    /// An item that the agent needs, and that the user must first unlock.
    pub locked_item: Option<keyring::Item>,
}

/// An API key, which the agent uses if it has no stored login.
#[derive(Clone, Debug)]
pub(crate) struct ApiKey {
    /// The name of its credential.
    pub credential: String,
    /// The settings that make the agent use it.
    pub settings: Settings,
}

/// A header for an MCP server that carries a credential.
#[derive(Clone, Debug)]
pub(crate) struct MaskedHeader {
    pub location: ValueLocation,
    /// The text before the placeholder, such as `Bearer `.
    pub prefix: String,
    /// The name of the credential.
    pub credential: String,
}

/// A secret that the agent needs, and the requests that may carry it.
pub(super) struct NewCredential<'a> {
    /// What to call it, unless its variable gives it a name.
    pub name: &'a str,
    pub origin: CredentialOrigin,
    pub rules: &'a [Rule],
    /// A header that may carry it, besides the usual ones.
    pub header: Option<&'a str>,
}

impl Setup {
    pub(super) fn new(context: &HostContext, profile: Profile, user_policy: Policy) -> Self {
        let mut layer = profile.policy.clone();
        // Real tasks need system packages, so every agent has `sudo` unless it is turned off.
        layer.system.sudo.get_or_insert(true);
        Self {
            host: HostFiles::new(context, &profile),
            program_path: program::find(context, &profile.program),
            layer,
            profile,
            user_policy,
            origins: BTreeMap::new(),
            first_key: None,
            masked_headers: Vec::new(),
            removed: Vec::new(),
            notices: Vec::new(),
            cloud_error: None,
            login_error: None,
            locked_item: None,
        }
    }

    /// Adds a credential to the layer, and returns its name. If the user's config already has that
    /// credential, theirs stands, and this returns `None`.
    pub(super) fn register(&mut self, credential: NewCredential<'_>) -> Result<Option<String>> {
        let NewCredential { name, origin, rules, header } = credential;
        let variable = origin.variable();
        let name = match &variable {
            Some(variable) => variable.to_string(),
            None => self.name_of_key(&origin).unwrap_or_else(|| self.unused_name(name)),
        };
        if self.user_has_credential(&name, variable.as_ref()) {
            return Ok(None);
        }
        if is_unencrypted(rules) {
            let cause =
                format!("the credential {name} would be sent over plain HTTP, to {}", rules[0]);
            return Err(Error::new(cause).hint("use an https:// URL"));
        }
        let config = CredentialConfig {
            env: variable,
            file: origin.file().and_then(|file| self.host.path(file).to_str()?.parse().ok()),
            header: header.and_then(|header| header.parse().ok()),
            origin: origin.describe(&self.host),
            ..Default::default()
        };
        let key = name.parse().map_err(Error::new)?;
        let config = self.layer.credentials.entry(key).or_insert(config);
        add_new_rules(&mut config.allow, rules);
        self.origins.entry(name.clone()).or_insert(origin);
        Ok(Some(name))
    }

    /// Returns the settings of a credential that has been registered.
    pub(super) fn credential_mut(&mut self, name: &str) -> Option<&mut CredentialConfig> {
        self.layer.credentials.get_mut(&name.parse::<Variable>().ok()?)
    }

    /// Returns the name of the credential that a key already has, if two APIs share it.
    fn name_of_key(&self, origin: &CredentialOrigin) -> Option<String> {
        let CredentialOrigin::Key(location) = origin else { return None };
        let is_same = |other: &CredentialOrigin| matches!(other, CredentialOrigin::Key(other) if other == location);
        self.origins.iter().find(|(_, other)| is_same(other)).map(|(name, _)| name.clone())
    }

    /// Returns a valid name like `wanted` that no credential has yet.
    fn unused_name(&self, wanted: &str) -> String {
        let plain = wanted.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let mut name = plain.clone();
        let mut number = 1;
        while self.user_has_credential(&name, None) || self.origins.contains_key(&name) {
            number += 1;
            name = format!("{plain}-{number}");
        }
        name
    }

    fn user_has_credential(&self, name: &str, variable: Option<&Variable>) -> bool {
        self.user_policy.credentials.iter().any(|(own_name, config)| {
            own_name.as_str() == name || variable.is_some() && config.env.as_ref() == variable
        })
    }

    /// Lets the sandbox read a program, and all that was installed with it.
    pub(super) fn show_program(&mut self, path: &Path) {
        self.show(&workspace::installation(path));
        self.show(path);
    }

    /// Lets the sandbox read a path, unless it is on another machine, where the path means nothing.
    pub(super) fn show(&mut self, path: &Path) {
        if self.user_policy.on.is_remote() {
            return;
        }
        if let Some(path) = path.to_str().and_then(|path| path.parse().ok()) {
            self.layer.files.read.push(path);
        }
    }
}
