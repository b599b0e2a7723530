//! Applies a sandbox's network rules.
//!
//! Nothing passes that is beyond the organisation's bounds. Within them, the first list that covers
//! something decides: `deny`, then `approved`, then `ask`, then those that
//! allow. If none does, `network.web` may cover a read, and else `network.unknown` decides.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    address,
    verdict::{Basis, Grant, Verdict},
};
use crate::{
    bounds::file::Bounds,
    config::{
        network::DefaultAction,
        tools::{ToolsConfig, VENDOR},
    },
    refusal::{BOUNDS_FILE, Refusal},
    rule::{host::Host, network_rule::Rule, request::Request},
    values::units::Budget,
};

/// All the rules that bear on a sandbox's network traffic.
#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    /// What is allowed: `network.allow`, each credential's `allow`, and `endpoints`.
    pub allow: Vec<Rule>,
    /// What a person is asked about.
    pub ask: Vec<Rule>,
    /// What is allowed without asking, even if `ask` covers it.
    pub approved: Vec<Rule>,
    /// What is always refused.
    pub deny: Vec<Rule>,
    /// The only hosts that any rule may allow, if there is such a list.
    pub only: Option<Vec<Rule>>,
    /// What is allowed, with its TLS left unopened.
    pub tunnel: Vec<Rule>,
    /// What is allowed as the API of the agent's model.
    pub model: Vec<Rule>,
    /// Whether a public site that no rule covers may be read.
    pub web: bool,
    /// How many bytes such reads may carry out before a person is asked.
    pub web_budget: Budget,
    /// What happens to traffic that no rule covers.
    pub unknown: DefaultAction,
    /// The rules for calls of tools.
    pub tools: ToolsConfig,
    /// For each remote MCP server that is on, its name and the rule for requests to it.
    pub endpoints: Vec<(String, Rule)>,
    /// The organisation's bounds, which no rule and no approval lifts.
    pub bounds: Arc<Bounds>,
}

/// What is known of a connection whose requests the gateway does not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// It is TLS, which a `tunnel` rule can allow.
    Tls,
    /// It is some other protocol, or has not shown which yet.
    Other,
}

impl NetworkRules {
    /// Checks whether anything at all on this host, or on one `port` of it, might be allowed.
    pub fn check_host(&self, host: &Host, port: Option<u16>) -> Result<(), Refusal> {
        self.check_denied(host, port)?;
        let covers = |rule: &Rule| match port {
            Some(port) => rule.reaches(host, port),
            None => rule.covers_host(host),
        };
        let may_be_read = self.web && is_website(host, port.unwrap_or(443));
        if may_be_read
            || self.unknown == DefaultAction::Ask
            || self.rules_that_may_allow().any(covers)
        {
            return Ok(());
        }
        let rule = Rule::exact(host, port.unwrap_or(443), None);
        Err(not_allowed().with_allow_rule(&rule, &rule))
    }

    /// Fails if a `deny` rule or the bounds rule out all of this host and port, or with no `port` all
    /// of this host.
    pub fn check_denied(&self, host: &Host, port: Option<u16>) -> Result<(), Refusal> {
        self.bounds.check_host(host, port)?;
        self.check_listed(host)?;
        self.check_deny_rules(host, port)
    }

    /// Fails if `network.only` leaves this host out.
    pub fn check_listed(&self, host: &Host) -> Result<(), Refusal> {
        match &self.only {
            Some(only) if !only.iter().any(|rule| rule.covers_host(host)) => {
                Err(Refusal::new("`network.only` does not list it"))
            }
            _ => Ok(()),
        }
    }

    /// Fails if a `deny` rule covers all of this host and port. Unlike the bounds, which list names,
    /// these also judge each address that is dialled.
    pub fn check_deny_rules(&self, host: &Host, port: Option<u16>) -> Result<(), Refusal> {
        let covers = |rule: &&Rule| rule.restricts_host(host, port) && rule.covers_all_requests();
        match self.deny.iter().find(covers) {
            Some(rule) => Err(self.denied_by(rule)),
            None => Ok(()),
        }
    }

    /// Fails if a `deny` rule or the bounds rule out this request.
    pub fn check_request_denied(
        &self,
        host: &Host,
        port: u16,
        request: &Request,
    ) -> Result<(), Refusal> {
        self.bounds.check_request(host, port, request)?;
        self.check_listed(host)?;
        match self.deny.iter().find(|rule| rule.restricts(host, port, request)) {
            Some(rule) => Err(self.denied_by(rule)),
            None => Ok(()),
        }
    }

    /// Returns the permission to read a public site, if `network.web` covers this request. It covers
    /// only what no rule does, so that each rule keeps its meaning. The request must then be written
    /// afresh and charged to the budget.
    pub fn web_grant(&self, host: &Host, port: u16, request: &Request) -> Option<Grant> {
        if !self.web || !self.is_unlisted_read(host, port, request) {
            return None;
        }
        Some(Grant { host: host.clone(), port, basis: Basis::AnyHost })
    }

    /// Whether a request only reads a website, and no rule covers it.
    fn is_unlisted_read(&self, host: &Host, port: u16, request: &Request) -> bool {
        let mut restricting = self.deny.iter().chain(&self.ask);
        let mut allowing = self.allow_rules().chain(&self.approved);
        request.only_reads()
            && self.bounds.check_request(host, port, request).is_ok()
            && self.check_listed(host).is_ok()
            && is_website(host, port)
            && !restricting.any(|rule| rule.restricts(host, port, request))
            && !allowing.any(|rule| rule.allows(host, port, request))
    }

    /// Decides on an HTTP request, leaving [`Self::web_grant`] aside.
    pub fn check_request(&self, host: &Host, port: u16, request: &Request) -> Verdict {
        self.check_request_with(host, port, request, None)
    }

    /// Decides on an HTTP request that the rule `extra` allows. Like any rule that allows, `extra`
    /// yields to `deny` and `ask`.
    pub fn check_request_with(
        &self,
        host: &Host,
        port: u16,
        request: &Request,
        extra: Option<&Rule>,
    ) -> Verdict {
        if let Err(refusal) = self.check_request_denied(host, port, request) {
            return Verdict::Refuse(refusal);
        }
        let allows = |rule: &&Rule| rule.allows(host, port, request);
        if let Some(rule) = most_specific(self.approved.iter().filter(allows)) {
            return Verdict::allow(rule, host, port);
        }

        let for_host = || Rule::exact(host, port, None);
        let for_request = || Rule::exact(host, port, Some(request));
        let allow_rule = most_specific(self.allow_rules().filter(allows).chain(extra));
        // An `ask` rule holds back what is allowed on any port, but itself opens only the ports that
        // it would as an `allow` rule.
        let asks = |rule: &&Rule| {
            rule.restricts(host, port, request)
                && (allow_rule.is_some() || rule.reaches(host, port))
        };
        if let Some(rule) = self.ask.iter().find(asks) {
            let rule_to_keep = if rule.covers_all_requests() { for_host() } else { for_request() };
            let grant = grant_after_asking(rule, allow_rule, host, port);
            return Verdict::Ask { grant, ask_rule: Some(rule.clone()), rule_to_keep };
        }
        if let Some(rule) = allow_rule {
            return Verdict::allow(rule, host, port);
        }

        // A user who has allowed only some requests to a host is not offered all of it.
        let is_partly_allowed = self.rules_that_may_allow().any(|rule| rule.reaches(host, port));
        let suggested = if is_partly_allowed { for_request() } else { for_host() };
        match self.unknown {
            DefaultAction::Ask => Verdict::ask_about_unknown(host, port, suggested),
            DefaultAction::Deny => {
                let mut refusal = not_allowed().with_allow_rule(&suggested, &for_request());
                if !self.web
                    && self.bounds.allows_web()
                    && self.is_unlisted_read(host, port, request)
                {
                    refusal = refusal.with_web_option();
                }
                Verdict::Refuse(refusal)
            }
        }
    }

    /// Decides on a connection whose bytes are passed on unread: a tunnel, or a protocol other than HTTP.
    pub fn check_stream(&self, host: &Host, port: u16, kind: StreamKind) -> Verdict {
        let within_bounds = self.bounds.check_stream(host, port, kind == StreamKind::Tls);
        if let Err(refusal) = within_bounds.and_then(|()| self.check_listed(host)) {
            return Verdict::Refuse(refusal);
        }
        let restricts = |rule: &&Rule| rule.restricts_host(host, Some(port));
        match self.deny.iter().find(restricts) {
            Some(rule) if rule.covers_all_requests() => {
                return Verdict::Refuse(self.denied_by(rule));
            }
            Some(rule) => return Verdict::Refuse(cannot_check(rule).with_deny_rule(rule)),
            None => {}
        }
        let allows = |rule: &&Rule| rule.covers_any_protocol() && rule.reaches(host, port);
        if let Some(rule) = most_specific(self.approved.iter().filter(allows)) {
            return Verdict::allow(rule, host, port);
        }

        let suggested = Rule::any_protocol(host, port);
        let tunnels =
            self.tunnel.iter().filter(|rule| kind == StreamKind::Tls && rule.reaches(host, port));
        let allow_rule = most_specific(self.allow_rules().filter(allows).chain(tunnels));
        let asks = |rule: &&Rule| restricts(rule) && (allow_rule.is_some() || allows(rule));
        if let Some(rule) = self.ask.iter().find(asks) {
            if !rule.covers_all_requests() {
                return Verdict::Refuse(cannot_check(rule));
            }
            let grant = grant_after_asking(rule, allow_rule, host, port);
            return Verdict::Ask { grant, ask_rule: Some(rule.clone()), rule_to_keep: suggested };
        }
        if let Some(rule) = allow_rule {
            return Verdict::allow(rule, host, port);
        }

        if self.unknown == DefaultAction::Ask {
            return Verdict::ask_about_unknown(host, port, suggested);
        }
        let refusal = if self.expects_http(host, port) {
            Refusal::new("it speaks neither HTTP nor TLS")
        } else {
            not_allowed()
        };
        Verdict::Refuse(refusal.with_allow_rule(&suggested, &suggested))
    }

    /// Permission for a request of the gateway's own, to a URL from a server's reply.
    ///
    /// Unless a rule allows that request, only a public address may be dialled. An `ask` rule does not
    /// count, since nobody is asked.
    pub fn grant_for_link(&self, host: &Host, port: u16, request: &Request) -> Grant {
        let rules = self.allow_rules().chain(&self.approved).filter(|rule| !rule.is_for_any_host());
        match most_specific(rules.filter(|rule| rule.allows(host, port, request))) {
            Some(rule) => Grant::by_rule(rule, host, port),
            None => Grant { host: host.clone(), port, basis: Basis::Link },
        }
    }

    /// The server whose tools a request might call: an MCP server's name, or [`VENDOR`].
    pub fn tool_server(&self, host: &Host, port: u16, request: &Request) -> Option<&str> {
        let is_endpoint = |rule: &Rule| rule.reaches(host, port) && rule.may_cover(request);
        if let Some((name, _)) = self.endpoints.iter().find(|(_, rule)| is_endpoint(rule)) {
            return Some(name);
        }
        let is_model = self.model.iter().any(|rule| rule.reaches(host, port));
        is_model.then_some(VENDOR)
    }

    /// The ports of the host's loopback that have a model or an MCP server. Requests to them are judged.
    pub fn local_ports(&self) -> BTreeSet<u16> {
        let rules = self.model.iter().chain(self.endpoints.iter().map(|(_, rule)| rule));
        rules.filter(|rule| rule.is_loopback()).filter_map(Rule::stated_port).collect()
    }

    /// Whether a rule covers this host by its name or its domain, and not merely as any host.
    pub fn names_host(&self, host: &Host) -> bool {
        self.rules_that_may_allow().any(|rule| !rule.is_for_any_host() && rule.covers_host(host))
    }

    /// Whether a rule names the host's loopback. Without one, no name may lead there.
    pub fn names_loopback(&self) -> bool {
        self.rules_that_may_allow().any(Rule::is_loopback)
    }

    /// Every port on which a rule may allow something outside the loopback, and always 80 and 443.
    pub fn ports(&self) -> BTreeSet<u16> {
        let rules = self.rules_that_may_allow().filter(|rule| !rule.is_loopback());
        rules.filter_map(Rule::stated_port).chain([80, 443]).collect()
    }

    /// Whether TLS to this host and port is left unopened.
    pub fn tunnels(&self, host: &Host, port: u16) -> bool {
        self.tunnel.iter().any(|rule| rule.reaches(host, port))
    }

    /// Whether some rule for this host and port is about HTTP.
    pub fn expects_http(&self, host: &Host, port: u16) -> bool {
        let allows_http = |rule: &Rule| !rule.covers_any_protocol() && rule.reaches(host, port);
        let denies_some_requests =
            |rule: &Rule| !rule.covers_all_requests() && rule.restricts_host(host, Some(port));
        self.rules_that_may_allow().any(allows_http) || self.deny.iter().any(denies_some_requests)
    }

    fn denied_by(&self, rule: &Rule) -> Refusal {
        if self.bounds.denies_by(rule) {
            return Refusal::new(format!("the deny rule `{rule}` of {BOUNDS_FILE} covers it"));
        }
        Refusal::new(format!("the deny rule `{rule}` covers it")).with_deny_rule(rule)
    }

    /// The rules that allow something, unless `deny` or `ask` covers it too.
    pub(super) fn allow_rules(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(&self.model).chain(&self.tunnel)
    }

    /// Every rule by which something may get through, if only with a person's approval.
    pub(super) fn rules_that_may_allow(&self) -> impl Iterator<Item = &Rule> {
        self.allow_rules().chain(&self.approved).chain(&self.ask)
    }
}

/// Whether a host and port may be those of a public website.
fn is_website(host: &Host, port: u16) -> bool {
    matches!(port, 80 | 443) && address::may_be_public(host)
}

/// The permission that a person's yes gives. A yes names the host, unless the rules for it are only
/// `*`: a question does not show that a name leads to a private address.
fn grant_after_asking(ask_rule: &Rule, allow_rule: Option<&Rule>, host: &Host, port: u16) -> Grant {
    if ask_rule.is_for_any_host() {
        Grant::by_rule(allow_rule.unwrap_or(ask_rule), host, port)
    } else {
        Grant::named(host.clone(), port)
    }
}

/// The first of `rules` that names its host exactly, or else its domain, or else the first. Only an
/// exact name may have a private address.
fn most_specific<'a>(rules: impl Iterator<Item = &'a Rule>) -> Option<&'a Rule> {
    rules.min_by_key(|rule| (rule.is_wildcard(), rule.is_for_any_host()))
}

fn not_allowed() -> Refusal {
    Refusal::new("no rule allows it")
}

/// The refusal of an unread connection, because `rule` restricts some of the requests that it could carry.
fn cannot_check(rule: &Rule) -> Refusal {
    Refusal::new(format!("the rule `{rule}` cannot be checked on a connection that is not opened"))
}
