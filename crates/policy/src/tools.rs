//! `[tools]`: the tools of remote MCP servers, and those that a model's vendor runs.

use std::collections::BTreeMap;

use common::text::shell_word;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Refusal, Rule, Tools, Variable, matches_name};

/// Stands for the model's vendor in place of a server's name.
pub const VENDOR: &str = "vendor";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [tools] table")]
pub struct ToolsConfig {
    /// Tools that may be called. A remote MCP server is off until a rule names it.
    pub allow: Vec<Tools>,
    /// Held until a person answers, even if they are allowed.
    pub ask: Vec<Tools>,
    /// Allowed, and not asked about. `approve --always` adds to it.
    pub approved: Vec<Tools>,
    /// Never called, whatever allows them.
    pub deny: Vec<Tools>,
    /// Remote MCP servers' URLs, by name. A profile adds those in the agent's own settings.
    pub servers: BTreeMap<Variable, Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToolVerdict {
    Allow,
    /// With the refusal if nobody answers.
    Ask(Refusal),
    Refuse(Refusal),
}

impl Tools {
    /// A server's name alone stands for all its tools.
    fn halves(&self) -> (&str, &str) {
        self.as_str().split_once('/').unwrap_or((self.as_str(), "*"))
    }

    fn cover(&self, server: &str, tool: &str) -> bool {
        self.halves().0 == server && matches_name(self.halves().1, tool)
    }

    /// A server may ignore case and spaces, so a rule that closes does too.
    fn close(&self, server: &str, tool: &str) -> bool {
        let (own, pattern) = self.halves();
        own == server && matches_name(&pattern.to_lowercase(), &tool.trim().to_lowercase())
    }
}

impl ToolsConfig {
    pub fn is_on(&self, server: &str) -> bool {
        self.allow
            .iter()
            .chain(&self.ask)
            .chain(&self.approved)
            .any(|rule| rule.halves().0 == server)
    }

    /// Whether no call to this server could be refused.
    pub fn allows_all_of(&self, server: &str) -> bool {
        self.allow.iter().any(|rule| rule.halves() == (server, "*"))
            && self.deny.iter().chain(&self.ask).all(|rule| rule.halves().0 != server)
    }

    /// In the order of network rules: `deny`, `approved`, `ask`, `allow`.
    pub fn check(&self, server: &str, tool: &str) -> ToolVerdict {
        let name = format!("{server}/{tool}");
        // The sandbox chose the name, so a `*` in it must not become a rule.
        let advised = |refusal: Refusal, key: &str| match tool.contains('*')
            || name.parse::<Tools>().is_err()
        {
            true => refusal,
            false if key == "tools.allow" => {
                refusal.unless_listed(key, &name).or_flag(format!("--tool {}", shell_word(&name)))
            }
            false => refusal.unless_listed(key, &name),
        };
        if let Some(rule) = self.deny.iter().find(|rule| rule.close(server, tool)) {
            ToolVerdict::Refuse(Refusal::new(format!(
                "the deny rule `{rule}` covers the tool {name}"
            )))
        } else if self.approved.iter().any(|rule| rule.cover(server, tool)) {
            ToolVerdict::Allow
        } else if self.ask.iter().any(|rule| rule.close(server, tool)) {
            let reason =
                format!("the tool {name} needs approval, and nobody answered in `cofferdam watch`");
            ToolVerdict::Ask(advised(Refusal::new(reason), "tools.approved"))
        } else if self.allow.iter().any(|rule| rule.cover(server, tool)) {
            ToolVerdict::Allow
        } else {
            let why = if server == VENDOR {
                ", which runs at the model's vendor and could reach any host"
            } else {
                ""
            };
            ToolVerdict::Refuse(advised(
                Refusal::new(format!("no rule allows the tool {name}{why}")),
                "tools.allow",
            ))
        }
    }

    /// The requests that reach the servers that are on, each with its server's name.
    pub fn endpoints(&self) -> Vec<(String, Rule)> {
        let on = self.servers.iter().filter(|(name, _)| self.is_on(name.as_str()));
        on.map(|(name, url)| (name.to_string(), url.as_endpoint())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deny_wins_then_approved_then_ask_and_the_rest_is_refused() {
        let tools: ToolsConfig = toml::from_str(
            "allow = ['tracker', 'docs/get_*']\nask = ['tracker/create_*']\napproved = ['tracker/create_label']\ndeny = ['tracker/delete_*']",
        )
        .unwrap();
        let verdict = |server, tool| match tools.check(server, tool) {
            ToolVerdict::Allow => "allow".to_owned(),
            ToolVerdict::Ask(refusal) => format!("ask {:?}", refusal.advice().is_some()),
            ToolVerdict::Refuse(refusal) => {
                format!("refuse {}", refusal.advice().unwrap_or("for good"))
            }
        };
        assert_eq!(verdict("tracker", "list"), "allow");
        assert_eq!(verdict("tracker", "create_label"), "allow");
        assert_eq!(verdict("tracker", "create_issue"), "ask true");
        assert_eq!(verdict("tracker", "create_*"), "ask false");
        assert_eq!(verdict("tracker", " Delete_issue"), "refuse for good");
        assert_eq!(verdict("docs", "put_page"), "refuse --tool docs/put_page");
        assert_eq!(verdict(VENDOR, "web_fetch"), "refuse --tool vendor/web_fetch");
        assert!(tools.is_on("docs") && !tools.is_on("mail") && !tools.allows_all_of("tracker"));
    }
}
