//! The rows for what a sandbox can do through the gateway: hosts, credentials, git, tools and packages.

use engine::ops::{Survey, SurveyedRemote};
use policy::{DefaultAction, GitConfig, RefPattern, Rule, ToolPattern, ToolsConfig, describe_age};

use super::rows::{RowBuilder, Topic, join_names};
use crate::report::explain::source::{RuleList, rule_source};

/// Adds each network rule and port, and then what becomes of all other requests.
pub fn add_network(builder: &mut RowBuilder<'_>) {
    let policy = builder.policy;
    let network = &policy.network;
    let rows_before = builder.rows.len();
    for (verb, list, rules) in [
        ("reaches", RuleList::Allow, &network.allow),
        ("reaches its model at", RuleList::Model, &network.model),
        ("reaches, with TLS not inspected,", RuleList::Tunnel, &network.tunnel),
        ("asks before", RuleList::Ask, &network.ask),
        ("is approved for", RuleList::Approved, &network.approved),
        ("never reaches", RuleList::Deny, &network.deny),
    ] {
        for rule in rules {
            let mut what = format!("{verb} {rule}");
            if rule.is_for_any_host() && !matches!(list, RuleList::Ask | RuleList::Deny) {
                what += what_any_host_is_sent(rule);
            }
            builder.add(Topic::Network, what, rule_source(policy, rule, &[list]));
        }
    }
    if let Some(only) = &network.only {
        let what = match only.len() {
            0 => "never reaches any host".to_owned(),
            _ => format!("never reaches a host but {}", join_names(only)),
        };
        builder.add_setting(Topic::Network, what, "network.only", |layer| {
            layer.network.only.is_some()
        });
    }
    if network.reads_web() {
        add_web(builder);
    }
    for port in &network.reach {
        let what = format!("reaches port {port} of the host");
        builder.add_setting(Topic::Network, what, "network.reach", |layer| {
            layer.network.reach.contains(port)
        });
    }
    for port in &network.publish {
        let what = format!("the host reaches its port {}", port.inside);
        builder.add_setting(Topic::Network, what, "network.publish", |layer| {
            layer.network.publish.contains(port)
        });
    }

    let has_rules = builder.rows.len() > rows_before;
    let otherwise = match network.unknown {
        Some(DefaultAction::Ask) if has_rules => "asks about anything else",
        Some(DefaultAction::Ask) => "asks about everything",
        _ if has_rules => "nothing else",
        _ => "no rule allows any host",
    };
    builder.add_setting(Topic::Network, otherwise.into(), "network.unknown", |layer| {
        layer.network.unknown.is_some()
    });
}

/// Returns the clause that says what a rule for `*` lets out.
fn what_any_host_is_sent(rule: &Rule) -> &'static str {
    if rule.only_reads() {
        ": any public host, which it can send any amount in URLs, headers and the body of a GET"
    } else {
        ": any public host, which it can send anything, uploads included"
    }
}

/// Adds what `--web` reads, and what it lets out.
fn add_web(builder: &mut RowBuilder<'_>) {
    let what = "reads any public site, and sends no body, cookie, credential or header of its own";
    builder.add_setting(Topic::Network, what.into(), "network.web", |layer| {
        layer.network.web.is_some()
    });
    let budget = builder.policy.network.web_budget();
    let what = format!("can send {budget} to anyone in those URLs, source code too, and then asks");
    builder.add_setting(Topic::Network, what, "network.web_budget", |layer| {
        layer.network.web_budget.is_some()
    });
}

/// Adds each credential, with where its value comes from and the requests that may carry it.
pub fn add_credentials(builder: &mut RowBuilder<'_>) {
    for (name, credential) in &builder.policy.credentials {
        let rules: Vec<_> = credential.allow.iter().map(ToString::to_string).collect();
        let what = format!("{name}, from {}, on {}", credential.source(), rules.join(", "));
        builder.add_setting(Topic::Credentials, what, &format!("credentials.{name}"), |layer| {
            layer.credentials.contains_key(name)
        });
    }
}

/// Adds what git may fetch from the project's remotes, and push to them.
pub fn add_git(builder: &mut RowBuilder<'_>, survey: &Survey) {
    let git = &builder.policy.git;
    if git.fetches() {
        let what = format!("fetches as you from {}", remote_urls(survey.remotes.iter()));
        builder.add_setting(Topic::Git, what, "git.fetch", |layer| layer.git.fetch.is_some());
    }

    type ListOf = fn(&GitConfig) -> &Vec<RefPattern>;
    let settings: [(&str, &str, ListOf); 4] = [
        ("pushes", "git.push", |git| &git.push),
        ("tags", "git.tags", |git| &git.tags),
        ("overwrites", "git.force", |git| &git.force),
        ("deletes", "git.delete", |git| &git.delete),
    ];
    let push_urls = remote_urls(survey.remotes.iter().filter(|remote| remote.takes_pushes));
    for (verb, key, list_of) in settings {
        for branches in list_of(git) {
            let what = format!("{verb} {branches} on {push_urls}");
            builder
                .add_setting(Topic::Git, what, key, |layer| list_of(&layer.git).contains(branches));
        }
    }
}

fn remote_urls<'a>(remotes: impl Iterator<Item = &'a SurveyedRemote>) -> String {
    let urls = join_names(remotes.map(|remote| &remote.url));
    if urls.is_empty() { "no remote".into() } else { urls }
}

/// Adds the remote MCP servers, and the tools that may be called.
pub fn add_tools(builder: &mut RowBuilder<'_>) {
    let tools = &builder.policy.tools;
    for (name, url) in tools.endpoints() {
        let what = format!("reaches the MCP server {name} at {url}");
        builder.add_setting(Topic::Tools, what, "tools.servers", |layer| {
            layer.tools.servers.keys().any(|server| server.as_str() == name)
        });
    }

    type ListOf = fn(&ToolsConfig) -> &Vec<ToolPattern>;
    let settings: [(&str, &str, ListOf); 4] = [
        ("calls", "tools.allow", |tools| &tools.allow),
        ("asks before", "tools.ask", |tools| &tools.ask),
        ("is approved for", "tools.approved", |tools| &tools.approved),
        ("never calls", "tools.deny", |tools| &tools.deny),
    ];
    for (verb, key, list_of) in settings {
        for pattern in list_of(tools) {
            builder.add_setting(Topic::Tools, format!("{verb} {pattern}"), key, |layer| {
                list_of(&layer.tools).contains(pattern)
            });
        }
    }
}

/// Adds the registries, and how packages are vetted. It adds nothing if packages are off.
pub fn add_packages(builder: &mut RowBuilder<'_>, survey: &Survey) {
    let Some(registries) = &survey.registries else { return };
    for registry in &registries.list {
        let login = if registry.any_login().is_some() { ", with your login" } else { "" };
        let what = format!("{} from {}{login}", registry.ecosystem, registry.url);
        builder.add_setting(Topic::Packages, what, "packages.enabled", |layer| {
            layer.packages.is_enabled()
        });
    }

    let config = &builder.policy.packages;
    let min_age = format!("at least {} old", describe_age(config.min_age().0));
    builder.add_setting(Topic::Packages, min_age, "packages.min_age", |layer| {
        layer.packages.min_age.is_some()
    });
    for spec in &config.allow {
        builder.add_setting(
            Topic::Packages,
            format!("{spec} at any age"),
            "packages.allow",
            |layer| layer.packages.allow.contains(spec),
        );
    }
    for spec in &config.deny {
        builder.add_setting(Topic::Packages, format!("never {spec}"), "packages.deny", |layer| {
            layer.packages.deny.contains(spec)
        });
    }
    let malware_check = if config.advisories.is_empty() {
        "not checked for malware".into()
    } else {
        format!("checked against {}", join_names(&config.advisories))
    };
    builder.add_setting(Topic::Packages, malware_check, "packages.advisories", |layer| {
        !layer.packages.advisories.is_empty()
    });
}
