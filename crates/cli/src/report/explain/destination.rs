//! Says why a request or a connection is allowed or refused.

use common::{Error, Result};
use ecosystems::{clients::is_for_package, protocol::ClientRequest};
use policy::{GitHubAccess, Grant, NetworkRules, Policy, Refusal, Request, Rule, StreamKind};

use super::{
    answer::{Answer, Verdict},
    github,
    host::Host,
    source::{RuleList, rule_source, setting_source},
};

/// The lists that can allow a request, in the order in which a rule is looked for in them.
const ALLOWING_LISTS: [RuleList; 5] =
    [RuleList::Approved, RuleList::Tunnel, RuleList::Model, RuleList::Allow, RuleList::Credentials];

/// The one place that the user asked about.
struct Destination {
    host: policy::Host,
    port: u16,
    /// The HTTP request, or `None` for a plain connection to a port.
    request: Option<Request>,
    /// Whether the request is sent without TLS.
    is_plain_http: bool,
}

impl Destination {
    fn parse(typed: &str) -> Result<Self> {
        let hint = "give a URL, 'METHOD URL', HOST:PORT, or a path that starts with ./";
        // Rules say nothing of a URL's query or fragment.
        let without_query = typed.split(['?', '#']).next().unwrap_or(typed);
        let rule: Rule = without_query.parse().map_err(|why: String| Error::new(why).hint(hint))?;
        let Some(policy::Destination { host, port, request }) = rule.destination() else {
            return Err(Error::new(format!("{rule} is more than one host")).hint(hint));
        };
        Ok(Self { host, port, request, is_plain_http: rule.is_plain_http() })
    }

    /// Says whether the gateway would pass its TLS on without looking inside.
    fn is_tunnelled(&self, rules: &NetworkRules) -> bool {
        !self.is_plain_http && rules.tunnels(&self.host, self.port)
    }

    /// Says whether no rule covers it, and `network.web` does.
    fn is_web_read(&self, rules: &NetworkRules) -> bool {
        let Some(request) = &self.request else { return false };
        !self.is_tunnelled(rules) && rules.web_grant(&self.host, self.port, request).is_some()
    }

    /// Judges it as the gateway would.
    fn check(&self, rules: &NetworkRules) -> policy::Verdict {
        if self.is_tunnelled(rules) {
            return rules.check_stream(&self.host, self.port, StreamKind::Tls);
        }
        match &self.request {
            Some(request) => rules.check_request(&self.host, self.port, request),
            None => rules.check_stream(&self.host, self.port, StreamKind::Other),
        }
    }
}

/// Explains a URL, a method and URL, or a host and port.
pub fn explain(host: &impl Host, policy: &Policy, typed: &str) -> Result<Answer> {
    let destination = Destination::parse(typed)?;
    let rules = policy.rules();
    if let Some(answer) = explain_registry(host, policy, &rules, &destination)? {
        return Ok(answer);
    }

    if let Some(answer) = explain_local_answer(policy, &destination) {
        return Ok(answer);
    }
    if destination.is_web_read(&rules) && !is_fetched_remote(host, policy, typed)? {
        return Ok(explain_web_read(policy, &destination));
    }

    if let Some(answer) = explain_github(host, policy, &rules, &destination)? {
        return Ok(answer);
    }

    let credentials = credential_notes(policy, &rules, &destination);
    Ok(match destination.check(&rules) {
        policy::Verdict::Allow(grant, rule) if grant.is_for_any_host() => {
            explain_any_host(policy, &grant, &rule)
        }
        policy::Verdict::Allow(_, rule) => {
            let source = rule_source(policy, &rule, &ALLOWING_LISTS);
            Answer::new(Verdict::Allowed, format!("by `{rule}` [{source}]{credentials}"))
        }
        policy::Verdict::Ask { ask_rule: Some(rule), .. } => {
            let source = rule_source(policy, &rule, &[RuleList::Ask]);
            Answer::new(Verdict::Asks, format!("by `{rule}` [{source}]{credentials}"))
        }
        policy::Verdict::Ask { ask_rule: None, .. } => {
            let source =
                setting_source(policy, "network.unknown", |layer| layer.network.unknown.is_some());
            Answer::new(Verdict::Asks, format!("no rule covers it [{source}]"))
        }
        // git reaches the project's remotes without a rule, unless a rule denies them.
        policy::Verdict::Refuse(refusal)
            if refusal.advice().is_some() && is_fetched_remote(host, policy, typed)? =>
        {
            let source = setting_source(policy, "git.fetch", |layer| layer.git.fetch.is_some());
            Answer::new(Verdict::Allowed, format!("for git to fetch [{source}]"))
        }
        policy::Verdict::Refuse(refusal) => explain_refusal(policy, &refusal),
    })
}

/// Explains a request that the gateway answers itself. Returns `None` for any other.
fn explain_local_answer(policy: &Policy, destination: &Destination) -> Option<Answer> {
    let request = destination.request.as_ref()?;
    let (name, _) = policy.credentials.iter().find(|(_, credential)| {
        credential.answer_to(&destination.host, destination.port, request).is_some()
    })?;
    let reason = format!("it never leaves: the gateway answers it for the credential {name}");
    Some(Answer::new(Verdict::Refused, reason))
}

/// Explains a request that only `network.web` covers.
fn explain_web_read(policy: &Policy, destination: &Destination) -> Answer {
    let source = setting_source(policy, "network.web", |layer| layer.network.web.is_some());
    let path = destination.request.as_ref().map(Request::lenient_path).unwrap_or_default();
    if is_for_package(&ClientRequest { user_agent: b"", path: &path }, policy.packages.is_enabled())
    {
        let reason = format!(
            "--web carries no packages [{source}]; --packages vets those of your own registries"
        );
        return Answer::new(Verdict::Refused, reason);
    }
    let budget = policy.network.web_budget();
    let reason = format!(
        "if its host is public, with no body, cookie or credential [{source}]; \
         its URL counts towards a budget of {budget}"
    );
    Answer::new(Verdict::Allowed, reason)
}

/// Explains what only a rule for `*` covers. No name is looked up to see where it leads.
fn explain_any_host(policy: &Policy, grant: &Grant, rule: &Rule) -> Answer {
    if let policy::Host::Address(address) = grant.host
        && let Err(refusal) = policy.rules().check_address(grant, address, &[])
    {
        return explain_refusal(policy, &refusal);
    }
    let source = rule_source(policy, rule, &ALLOWING_LISTS);
    Answer::new(Verdict::Allowed, format!("by `{rule}`, if its host is public [{source}]"))
}

/// Explains a request to one of the user's package registries. Returns `None` for any other
/// request, and for a registry that a rule denies.
fn explain_registry(
    host: &impl Host,
    policy: &Policy,
    rules: &NetworkRules,
    destination: &Destination,
) -> Result<Option<Answer>> {
    if !policy.packages.is_enabled() {
        return Ok(None);
    }
    let registries = host.registries()?;
    let Some(request) = &destination.request else { return Ok(None) };
    if rules.check_denied(&destination.host, Some(destination.port)).is_err() {
        return Ok(None);
    }
    let registry = registries.iter().find(|registry| {
        let as_rule = registry.url.as_str().parse::<Rule>();
        as_rule.is_ok_and(|rule| rule.reaches(&destination.host, destination.port))
            && request.path().starts_with(registry.url.path())
    });
    let Some(registry) = registry else { return Ok(None) };

    let verdict = if request.method == "GET" { Verdict::Allowed } else { Verdict::Refused };
    let source = setting_source(policy, "packages.enabled", |layer| layer.packages.is_enabled());
    let ecosystem = registry.ecosystem;
    let reason =
        format!("the {ecosystem} registry serves metadata and vetted archives only [{source}]");
    Ok(Some(Answer::new(verdict, reason)))
}

/// Explains a request to the API of the project's GitHub. Returns `None` for any other request, and
/// for one that a rule denies.
fn explain_github(
    host: &impl Host,
    policy: &Policy,
    rules: &NetworkRules,
    destination: &Destination,
) -> Result<Option<Answer>> {
    let Destination { host: api_host, port, request: Some(request), is_plain_http: false } =
        destination
    else {
        return Ok(None);
    };
    if !policy.github.is_enabled() || rules.check_request_denied(api_host, *port, request).is_err()
    {
        return Ok(None);
    }
    let Ok(Some(server)) = host.survey(policy)?.github else { return Ok(None) };
    if !server.api_rule().is_some_and(|rule| rule.allows(api_host, *port, request)) {
        return Ok(None);
    }
    let access = GitHubAccess { server: &server, config: &policy.github };
    let answer = github::explain(access, policy, request);
    Ok(Some(answer.unwrap_or_else(|refusal| explain_refusal(policy, &refusal))))
}

/// Returns a clause for each credential that the gateway would add to the request. It adds them
/// only over TLS that it has opened.
fn credential_notes(policy: &Policy, rules: &NetworkRules, destination: &Destination) -> String {
    let Destination { host, port, request: Some(request), is_plain_http: false } = destination
    else {
        return String::new();
    };
    if destination.is_tunnelled(rules) {
        return String::new();
    }
    policy
        .credentials
        .iter()
        .filter(|(_, credential)| {
            credential.allow.iter().any(|rule| rule.allows(host, *port, request))
        })
        .map(|(name, _)| format!("; it may carry the credential {name}"))
        .collect()
}

/// Says whether `url` is a git remote of the project, from which the policy lets git fetch.
fn is_fetched_remote(host: &impl Host, policy: &Policy, url: &str) -> Result<bool> {
    Ok(policy.git.fetches() && host.survey(policy)?.remotes.iter().any(|remote| remote.url == url))
}

fn explain_refusal(policy: &Policy, refusal: &Refusal) -> Answer {
    let reason = if let Some(advice) = refusal.advice() {
        let or_web = if refusal.web_would_allow() { " or --web" } else { "" };
        format!("{refusal}; allow it with {advice}{or_web}")
    } else if let Some(rule) = &refusal.deny_rule {
        format!("{refusal} [{}]", rule_source(policy, rule, &[RuleList::Deny]))
    } else {
        refusal.to_string()
    };
    Answer::new(Verdict::Refused, reason)
}
