//! The settings that lend a sandbox the user's authority: `[credentials]` and `[git]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Branches, HostPath, Refusal, Rule, TimeLimit, Variable, matches_name};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [credentials.NAME] table")]
pub struct CredentialConfig {
    /// Holds a placeholder inside. With no other source, the value is that of the host's variable.
    pub env: Option<Variable>,
    /// A file that holds the value.
    pub file: Option<HostPath>,
    /// A command that prints the value. It runs on the host, in the home.
    pub command: Option<Vec<String>>,
    /// A .env file that holds the value, under the name in `env`.
    pub dotenv: Option<HostPath>,
    /// The only requests that carry it. They are allowed.
    pub allow: Vec<Rule>,
    /// A header that may carry it, besides Authorization and the usual API key headers.
    pub header: Option<Variable>,
    /// A query parameter that may carry it.
    pub query: Option<Variable>,
    /// AWS keys, used to sign outside: from the host's variables, or as `credential_process` JSON.
    pub aws: bool,
    /// How long a value is used before it is fetched again.
    pub refresh: Option<TimeLimit>,
}

impl CredentialConfig {
    /// What is wrong with it, and what to do.
    pub(crate) fn fault(&self) -> Option<(&'static str, &'static str)> {
        let sources = [self.file.is_some(), self.command.is_some(), self.dotenv.is_some()];
        Some(match self {
            _ if sources.iter().filter(|given| **given).count() > 1 => {
                ("has more than one source", "keep one of `file`, `command` and `dotenv`")
            }
            Self { env: None, aws: false, .. } => {
                ("has no `env`", "name the variable that holds its placeholder inside")
            }
            Self { env: Some(_), aws: true, .. } => {
                ("has `env` beside `aws`", "remove `env`; AWS has its own variables")
            }
            _ if self.command.as_ref().is_some_and(Vec::is_empty) => {
                ("has an empty `command`", "write it like [\"gh\", \"auth\", \"token\"]")
            }
            _ if self.allow.is_empty() => {
                ("has no `allow`", "list the hosts or requests that may carry it")
            }
            _ if self.allow.iter().any(|rule| rule.is_plain_http() && !rule.is_loopback()) => {
                ("allows an http:// URL", "a secret leaves this machine only over HTTPS")
            }
            _ => return None,
        })
    }

    pub fn source(&self) -> String {
        match self {
            Self { file: Some(path), .. } | Self { dotenv: Some(path), .. } => {
                format!("the file {path}")
            }
            Self { command: Some(words), .. } => format!("the command {}", words[0]),
            Self { env: Some(name), .. } => format!("the host's ${name}"),
            _ => "the host's AWS variables".into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [git] table")]
pub struct GitConfig {
    /// Fetch from the project's own remotes, with the host's credentials.
    pub fetch: Option<bool>,
    /// Branches that may be created and moved forward on those remotes.
    pub push: Vec<Branches>,
    /// Of those, and of `tags`, the ones that may be overwritten.
    pub force: Vec<Branches>,
    /// Of those, and of `tags`, the ones that may be deleted.
    pub delete: Vec<Branches>,
    /// Tags that may be created.
    pub tags: Vec<Branches>,
}

/// What a push does to one ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefChange {
    Create,
    Advance,
    Overwrite,
    Delete,
}

impl GitConfig {
    pub fn fetches(&self) -> bool {
        self.fetch == Some(true)
    }

    pub fn pushes(&self) -> bool {
        !(self.push.is_empty() && self.tags.is_empty())
    }

    pub fn check_push(&self, reference: &str, change: RefChange) -> Result<(), Refusal> {
        let (name, key, listed, is_tag) =
            match (reference.strip_prefix("refs/heads/"), reference.strip_prefix("refs/tags/")) {
                (Some(branch), _) => (branch, "git.push", &self.push, false),
                (_, Some(tag)) => (tag, "git.tags", &self.tags, true),
                _ => return Err(Refusal::new("only branches and tags can be pushed")),
            };
        let require = |list: &[Branches], key: &str, what: &str| match list
            .iter()
            .any(|pattern| matches_name(pattern.as_str(), name))
        {
            true => Ok(()),
            false => {
                Err(Refusal::new(format!("{name} may not be {what}")).unless_listed(key, &name))
            }
        };
        require(listed, key, "pushed")?;
        match change {
            RefChange::Delete => require(&self.delete, "git.delete", "deleted"),
            RefChange::Create => Ok(()),
            RefChange::Advance if !is_tag => Ok(()),
            RefChange::Advance | RefChange::Overwrite => {
                require(&self.force, "git.force", "overwritten")
            }
        }
    }
}
