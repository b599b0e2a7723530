//! Works out the variables that a dev container's commands start with.

use std::collections::BTreeMap;

use common::{Error, Result};
use policy::Policy;

use crate::{
    lifecycle::Hook,
    metadata::Metadata,
    variables::{MAX_VALUE_BYTES, expand, substitute_container_variables},
};

/// The kernel gives a command's arguments and variables 2 MiB together.
const MAX_TOTAL_BYTES: usize = 1 << 20;
/// The `PATH` that Docker gives an image that sets none.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The endings of names whose value says where a client sends its requests.
const DESTINATION_ENDINGS: [&str; 4] = ["_PROXY", "_BASE_URL", "_API_BASE", "_ENDPOINT_URL"];

/// A container's variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Starts from an image's variables.
    pub fn of_image(mut variables: BTreeMap<String, String>) -> Self {
        variables.entry("PATH".into()).or_insert(DEFAULT_PATH.into());
        Self(variables)
    }

    /// Returns the value of each variable, by its name.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    /// Sets a feature's variables. They may refer to earlier ones, as in a Dockerfile's `ENV`.
    pub fn add_feature(&mut self, variables: &[(String, String)]) -> Result<()> {
        for (name, value) in variables {
            let value = self.substitute(value);
            self.set(name, expand(&value, &mut |name| self.0.get(name).cloned()))?;
        }
        Ok(())
    }

    /// Sets `containerEnv` and then `remoteEnv`, and replaces `${containerEnv:…}` in the life-cycle
    /// commands. `home` is what `HOME` will be.
    pub fn finish(mut self, metadata: &mut Metadata, home: &str) -> Result<Self> {
        self.0.insert("HOME".into(), home.into());
        for (name, value) in &metadata.container_env {
            let mut value = self.substitute(value);
            // People write this to extend `PATH`, and taken as it stands it would break every command.
            if name == "PATH" {
                value = expand(&value, &mut |name| self.0.get(name).cloned());
            }
            self.set(name, value)?;
        }
        let container = self.clone();
        container.substitute_in(&mut metadata.hooks)?;
        for (name, value) in &metadata.remote_env {
            match value {
                Some(value) => self.set(name, container.substitute(value))?,
                None => drop(self.0.remove(name)),
            }
        }
        self.0.remove("HOME");
        Ok(self)
    }

    fn substitute(&self, text: &str) -> String {
        substitute_container_variables(text, |name| self.0.get(name).cloned())
    }

    fn substitute_in(&self, hooks: &mut [Hook]) -> Result<()> {
        let mut total_bytes = 0;
        let commands = hooks.iter_mut().flat_map(|hook| &mut hook.commands);
        for word in commands.flat_map(|command| command.words_mut()) {
            *word = self.substitute(word);
            total_bytes += word.len();
            if total_bytes > MAX_TOTAL_BYTES {
                return Err(Error::new("the dev container's life-cycle commands are over 1MiB")
                    .hint("move them into a script"));
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        let is_too_long = value.len() > MAX_VALUE_BYTES;
        self.0.insert(name.into(), value);
        let total_bytes: usize = self.0.iter().map(|(name, value)| name.len() + value.len()).sum();
        if is_too_long || total_bytes > MAX_TOTAL_BYTES {
            return Err(Error::new(format!("the dev container's variable {name} is too long"))
                .hint("a variable may hold 128KiB, and all together 1MiB"));
        }
        Ok(())
    }
}

/// Returns whether a variable could steer the agent or the credentials of a sandbox under `policy`:
/// it names a destination, or it begins with the same word as the agent, a credential or one of their
/// variables. `ANTHROPIC_API_KEY` thus covers `ANTHROPIC_MODEL`.
pub fn steers_agent(name: &str, policy: &Policy) -> bool {
    let name = name.to_ascii_uppercase();
    let mut guarded = Vec::from_iter(&policy.profile);
    for (credential_name, credential) in &policy.credentials {
        guarded.push(credential_name);
        guarded.extend(&credential.env);
    }
    if guarded.is_empty() {
        return false;
    }
    let own_word = first_word(&name);
    DESTINATION_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || guarded.iter().any(|other| first_word(other.as_str()).eq_ignore_ascii_case(own_word))
}

fn first_word(name: &str) -> &str {
    name.split(['_', '-', '.']).next().unwrap_or(name)
}
