//! The `[network]` table of the config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    list::add_new,
    rule::network_rule::Rule,
    values::{
        ports::{Port, PublishedPort},
        units::{Budget, TimeLimit},
    },
};

const DEFAULT_WEB_BUDGET: Budget = Budget(128 << 10);

/// What a sandbox may reach on the network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [network] table")]
pub struct NetworkConfig {
    /// What may be reached. A host with no port means HTTP and TLS on ports 80 and 443.
    pub allow: Vec<Rule>,
    /// What is never reached, whatever allows it. A host with no port means every port.
    pub deny: Vec<Rule>,
    /// The only hosts that may be reached, on any port. It allows nothing itself, and a later layer can only shorten it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<Rule>>,
    /// What waits until a person answers, even if it is allowed.
    pub ask: Vec<Rule>,
    /// What is allowed without asking, even if `ask` covers it. `approve --always` adds to this list.
    pub approved: Vec<Rule>,
    /// What is allowed with its TLS left unopened, for programs that pin a certificate or present their own.
    pub tunnel: Vec<Rule>,
    /// What is allowed as the API of the agent's model. Placeholders that are sent there are not reported as leaks.
    pub model: Vec<Rule>,
    /// Whether any public site may be read, with no body, cookie or credential. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web: Option<bool>,
    /// How many bytes of URLs `web` may send in a sandbox's whole life, before a person is asked. Default: 128KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_budget: Option<Budget>,
    /// What happens to a request that no rule covers. Default: deny.
    pub unknown: Option<DefaultAction>,
    /// How long a question waits before the answer is no. Default: 2m.
    pub ask_timeout: Option<TimeLimit>,
    /// Ports inside the sandbox that programs on the host can reach at `localhost`.
    pub publish: Vec<PublishedPort>,
    /// Ports of the host's `localhost` that the sandbox can reach at its own `localhost`.
    pub reach: Vec<Port>,
}

/// What happens to a request that no rule covers: it is refused, or a person is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Unknown")]
#[allow(
    missing_docs,
    reason = "comments on the variants would turn the schema's `enum` into a `oneOf`"
)]
pub enum DefaultAction {
    #[default]
    Deny,
    Ask,
}

impl NetworkConfig {
    /// Adds a later layer: its lists are appended, and its single values replace these.
    pub(crate) fn add(&mut self, layer: Self) {
        add_new(&mut self.allow, layer.allow);
        add_new(&mut self.deny, layer.deny);
        self.only = match (self.only.take(), layer.only) {
            (Some(earlier), Some(later)) => Some(hosts_in_both(&earlier, &later)),
            (earlier, later) => earlier.or(later),
        };
        add_new(&mut self.ask, layer.ask);
        add_new(&mut self.approved, layer.approved);
        add_new(&mut self.tunnel, layer.tunnel);
        add_new(&mut self.model, layer.model);
        self.web = layer.web.or(self.web);
        self.web_budget = layer.web_budget.or(self.web_budget);
        self.unknown = layer.unknown.or(self.unknown);
        self.ask_timeout = layer.ask_timeout.or(self.ask_timeout);
        // A later layer may publish the same port inside at another port of the host.
        self.publish.retain(|old| layer.publish.iter().all(|new| new.inside != old.inside));
        add_new(&mut self.publish, layer.publish);
        add_new(&mut self.reach, layer.reach);
    }

    /// Says whether any public site may be read.
    pub fn reads_web(&self) -> bool {
        self.web == Some(true)
    }

    /// Returns how many bytes the reads of public sites may carry out.
    pub fn web_budget(&self) -> Budget {
        self.web_budget.unwrap_or(DEFAULT_WEB_BUDGET)
    }
}

/// Returns the rules for the hosts that both lists cover.
fn hosts_in_both(first: &[Rule], second: &[Rule]) -> Vec<Rule> {
    let mut both = Vec::new();
    for (rules, others) in [(first, second), (second, first)] {
        let is_covered = |rule: &&Rule| others.iter().any(|other| other.covers_hosts_of(rule));
        add_new(&mut both, rules.iter().filter(is_covered).cloned().collect::<Vec<_>>());
    }
    both
}
