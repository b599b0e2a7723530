//! Network decisions: a name, then a port, then the address that the name gave.

use std::{fmt, net::IpAddr};

use crate::{
    Host, Name, Rule,
    address::{self, Scope},
    rule::{Pattern, Ports},
};

#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    /// HTTP or TLS only.
    Web,
    Any,
}

/// Leave to connect to one host and port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub host: Host,
    pub port: u16,
    pub protocol: Protocol,
    /// A rule gave this very host, not a wildcard.
    named: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: String,
    /// The rule that would allow it, if any can.
    pub remedy: Option<String>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl Refusal {
    fn denied(rule: &Rule) -> Self {
        Self { reason: format!("the deny rule `{rule}` covers it"), remedy: None }
    }

    fn unlisted(host: &Host, port: Option<u16>) -> Self {
        Self { reason: "no rule allows it".into(), remedy: Some(narrowest_rule(host, port)) }
    }
}

fn narrowest_rule(host: &Host, port: Option<u16>) -> String {
    match port {
        None | Some(80 | 443) => host.to_string(),
        Some(port) => format!("{host}:{port}"),
    }
}

impl NetworkRules {
    /// Whether the name exists for the sandbox: it does if some port of it may be reached.
    pub fn check_name(&self, name: &Name) -> Result<(), Refusal> {
        let host = Host::Name(name.clone());
        self.check_denied(&host, None)?;
        match self.allow.iter().any(|rule| rule.covers_host(&host)) {
            true => Ok(()),
            false => Err(Refusal::unlisted(&host, None)),
        }
    }

    pub fn check_connection(&self, host: &Host, port: u16) -> Result<Grant, Refusal> {
        self.check_denied(host, Some(port))?;
        let matching = || self.allowing(host, port);
        let protocol = matching()
            .map(|rule| if rule.ports == Ports::Tcp(port) { Protocol::Any } else { Protocol::Web })
            .max()
            .ok_or_else(|| Refusal::unlisted(host, Some(port)))?;
        let named = matching().any(|rule| matches!(rule.pattern, Pattern::Exact(_)));
        Ok(Grant { host: host.clone(), port, protocol, named })
    }

    /// Whether `address`, which the granted host resolved to, may be dialled. `own` lists the
    /// addresses of the machine that dials.
    pub fn check_address(
        &self,
        grant: &Grant,
        address: IpAddr,
        own: &[IpAddr],
    ) -> Result<(), Refusal> {
        let port = Some(grant.port);
        address::forms(address)
            .try_for_each(|form| self.check_denied(&Host::Address(form), port))?;
        let literal = Host::Address(address.to_canonical());
        if self.allowing(&literal, grant.port).next().is_some() {
            return Ok(());
        }
        match address::scope(address, own) {
            Scope::Public => Ok(()),
            Scope::Private if grant.named => Ok(()),
            Scope::Private => Err(Refusal {
                reason: format!("a wildcard matched it, and {address} is a private address"),
                remedy: Some(narrowest_rule(&grant.host, port)),
            }),
            Scope::Local => Err(Refusal {
                reason: format!("{address} is this machine, its link or a metadata service"),
                remedy: Some(format!("{literal}:{}", grant.port)),
            }),
        }
    }

    /// Whether an address lies beyond the host's own network, where a company proxy is needed.
    pub fn is_public(address: IpAddr) -> bool {
        address::scope(address, &[]) == Scope::Public
    }

    fn allowing(&self, host: &Host, port: u16) -> impl Iterator<Item = &Rule> {
        self.allow.iter().filter(move |rule| {
            rule.covers_host(host)
                && rule.stated_port().map_or(matches!(port, 80 | 443), |stated| stated == port)
        })
    }

    /// With no port: whether every port is denied.
    pub fn check_denied(&self, host: &Host, port: Option<u16>) -> Result<(), Refusal> {
        let covers = |rule: &&Rule| {
            // A pasted URL denies the site: `https://a` must not leave `http://a` open.
            let whole_host =
                matches!(rule.ports, Ports::Unstated | Ports::Web { port: 80 | 443, .. });
            rule.covers_host(host) && (whole_host || rule.stated_port() == port)
        };
        self.deny.iter().find(covers).map_or(Ok(()), |rule| Err(Refusal::denied(rule)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(allow: &str, deny: &str) -> NetworkRules {
        let parse =
            |list: &str| list.split_whitespace().map(|rule| rule.parse().unwrap()).collect();
        NetworkRules { allow: parse(allow), deny: parse(deny) }
    }

    fn connect(rules: &NetworkRules, host: &str, port: u16) -> Result<Grant, Refusal> {
        rules.check_connection(&Host::parse(host).unwrap(), port)
    }

    fn dial(rules: &NetworkRules, host: &str, address: &str) -> Result<(), Refusal> {
        let own = ["203.0.113.9".parse().unwrap()];
        rules.check_address(&connect(rules, host, 443).unwrap(), address.parse().unwrap(), &own)
    }

    #[test]
    fn no_rules_allow_nothing() {
        let none = NetworkRules::default();
        assert!(none.check_name(&Name::parse("a.test").unwrap()).is_err());
        assert_eq!(connect(&none, "a.test", 443).unwrap_err().remedy.unwrap(), "a.test");
        assert_eq!(connect(&none, "192.0.2.1", 22).unwrap_err().remedy.unwrap(), "192.0.2.1:22");
    }

    #[test]
    fn rules_cover_their_hosts_and_ports_only() {
        let rules = rules("a.test *.b.test db.test:5432 https://c.test/", "");
        for (host, port, protocol) in [
            ("a.test", 80, Some(Protocol::Web)),
            ("a.test", 22, None),
            ("x.a.test", 443, None),
            ("x.y.b.test", 443, Some(Protocol::Web)),
            ("b.test", 443, None),
            ("evilb.test", 443, None),
            ("db.test", 5432, Some(Protocol::Any)),
            ("db.test", 443, None),
            ("c.test", 443, Some(Protocol::Web)),
            ("c.test", 80, None),
        ] {
            let granted = connect(&rules, host, port).ok().map(|grant| grant.protocol);
            assert_eq!(granted, protocol, "{host}:{port}");
        }
    }

    #[test]
    fn deny_wins() {
        let rules =
            rules("*.a.test x.a.test:22", "x.a.test y.a.test:80 https://z.a.test 192.0.2.1");
        assert_eq!(connect(&rules, "x.a.test", 22).unwrap_err().remedy, None);
        assert!(rules.check_name(&Name::parse("x.a.test").unwrap()).is_err());
        assert!(connect(&rules, "y.a.test", 80).is_err());
        assert!(connect(&rules, "z.a.test", 80).is_err());
        assert!(dial(&rules, "y.a.test", "192.0.2.2").is_ok());
        assert!(dial(&rules, "y.a.test", "192.0.2.1").is_err());
        assert!(dial(&rules, "y.a.test", "64:ff9b::192.0.2.1").is_err());
    }

    #[test]
    fn only_an_exact_name_may_be_private() {
        let rules = rules("wiki.corp.test *.corp.test", "");
        assert!(dial(&rules, "wiki.corp.test", "10.0.0.1").is_ok());
        let refusal = dial(&rules, "other.corp.test", "10.0.0.1").unwrap_err();
        assert_eq!(refusal.remedy.unwrap(), "other.corp.test");
    }

    #[test]
    fn a_local_address_needs_a_rule_that_names_it() {
        for address in ["127.0.0.1", "169.254.169.254", "203.0.113.9", "::ffff:127.0.0.1", "::1"] {
            let remedy = dial(&rules("a.test", ""), "a.test", address).unwrap_err().remedy.unwrap();
            assert!(dial(&rules(&format!("a.test {remedy}"), ""), "a.test", address).is_ok());
        }
    }
}
