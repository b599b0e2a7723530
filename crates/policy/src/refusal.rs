//! Why something was refused, and what would allow it.

use std::fmt;

use common::text::shell_word;

use crate::rule::{host::Host, network_rule::Rule, request::Request};

/// The file that holds an organisation's bounds. Nothing can name another in its place.
pub const BOUNDS_FILE: &str = "/etc/cofferdam/policy.toml";

/// The answer "no" to a request, a connection, a push, a tool call or a package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Why it was refused, as a clause such as "no rule allows it".
    pub reason: String,
    /// What would allow it, if any setting would.
    pub remedy: Option<Box<Remedy>>,
    /// The rule of `network.deny` that it was refused by, if it was.
    pub deny_rule: Option<Box<Rule>>,
}

/// What a user can do to allow something that was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    /// What a person would most likely type: a command-line option, or else `setting`.
    pub advice: String,
    /// The narrowest line of config that allows it.
    pub setting: String,
    /// Whether `--web` would allow it too.
    pub web_would_allow: bool,
}

impl Refusal {
    /// A refusal that no setting would lift.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: None, deny_rule: None }
    }

    /// The refusal of `what` by the organisation's bounds.
    pub(crate) fn out_of_bounds(what: impl fmt::Display) -> Self {
        Self::new(format!("{BOUNDS_FILE} does not allow {what}"))
    }

    /// Says that `setting`, a line of config, would allow what was refused.
    #[must_use]
    pub fn with_setting(self, setting: impl Into<String>) -> Self {
        let setting = setting.into();
        let remedy = Remedy { advice: setting.clone(), setting, web_would_allow: false };
        Self { remedy: Some(Box::new(remedy)), ..self }
    }

    /// Says that adding `entry` to the config's list called `key` would allow what was refused.
    #[must_use]
    pub fn with_list_entry(self, key: &str, entry: &impl ToString) -> Self {
        // A JSON string is a TOML string too.
        let quoted = serde_json::Value::from(entry.to_string());
        self.with_setting(format!("{key} = [{quoted}]"))
    }

    /// Advises `flag`, a command-line option, in place of the setting that was given before.
    /// Without one, it does nothing.
    #[must_use]
    pub fn with_option(mut self, flag: impl Into<String>) -> Self {
        if let Some(remedy) = &mut self.remedy {
            remedy.advice = flag.into();
        }
        self
    }

    /// Says that a network rule would allow what was refused. `usual` is advised as an option, and
    /// `narrowest` is given as the setting.
    #[must_use]
    pub(crate) fn with_allow_rule(self, usual: &Rule, narrowest: &Rule) -> Self {
        let flag = format!("--allow {}", shell_word(&usual.to_string()));
        self.with_list_entry("network.allow", narrowest).with_option(flag)
    }

    /// Says that `--web` would allow what was refused, as well as the setting that was given before.
    #[must_use]
    pub(crate) fn with_web_option(mut self) -> Self {
        if let Some(remedy) = &mut self.remedy {
            remedy.web_would_allow = true;
        }
        self
    }

    /// Says that a rule for this one request would allow it.
    #[must_use]
    pub fn with_rule_for(self, host: &Host, port: u16, request: &Request) -> Self {
        let rule = Rule::exact(host, port, Some(request));
        self.with_allow_rule(&rule, &rule)
    }

    /// Whether `--web` would allow what was refused.
    pub fn web_would_allow(&self) -> bool {
        self.remedy.as_ref().is_some_and(|remedy| remedy.web_would_allow)
    }

    /// Records that `rule`, of `network.deny`, is the cause.
    #[must_use]
    pub(crate) fn with_deny_rule(self, rule: &Rule) -> Self {
        Self { deny_rule: Some(Box::new(rule.clone())), ..self }
    }

    /// The option or setting to advise, if any would allow what was refused.
    pub fn advice(&self) -> Option<&str> {
        self.remedy.as_ref().map(|remedy| &*remedy.advice)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}
