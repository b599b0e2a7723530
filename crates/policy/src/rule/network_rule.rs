//! One network rule, such as `GET docs.example.com/api/**`: which hosts, which ports, which requests.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use super::{
    host::{DomainName, Host},
    request::Request,
    request_pattern::RequestPattern,
};
use crate::values::{ports::Port, text_setting::text_setting};

/// The hosts that a rule covers.
#[derive(Clone, Debug, PartialEq, Eq)]
enum HostPattern {
    Exact(Host),
    /// The names beneath this one, but not this one itself.
    Subdomains(DomainName),
    /// Every host. In a list that allows, only its public addresses are dialled.
    Any,
}

/// The ports and protocols that a rule covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ports {
    /// No port was given: HTTP and TLS on 80 and 443 when allowing, and every port when restricting.
    Unstated,
    /// A URL was given: HTTP and TLS on its port.
    Web { port: u16, tls: bool },
    /// `HOST:PORT` was given: any protocol on that port, unless the rule names methods or a path.
    Tcp(u16),
}

/// A pattern for network traffic. The list that it is in says whether that is allowed or denied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    hosts: HostPattern,
    ports: Ports,
    requests: RequestPattern,
}

text_setting!(
    Rule,
    "HOST, *.DOMAIN, *, HOST:PORT or a URL, with an optional method and path",
    ["string"]
);

/// One place that traffic may go to, as a user describes it with the syntax of a [`Rule`].
pub struct Destination {
    /// The host.
    pub host: Host,
    /// The port, which is 443 if none was given.
    pub port: u16,
    /// The request, which is a `GET` if no method was given. It is `None` for a bare `HOST:PORT`.
    pub request: Option<Request>,
}

impl Rule {
    /// The narrowest rule for one `request`, or with `None` for any request to this host and port.
    pub fn exact(host: &Host, port: u16, request: Option<&Request>) -> Self {
        let ports = if matches!(port, 80 | 443) { Ports::Unstated } else { Ports::Tcp(port) };
        let requests = request.map(RequestPattern::exact).unwrap_or_default();
        Self { hosts: HostPattern::Exact(host.clone()), ports, requests }
    }

    /// The rule for any protocol on this host and port.
    pub(crate) fn any_protocol(host: &Host, port: u16) -> Self {
        Self { ports: Ports::Tcp(port), ..Self::exact(host, port, None) }
    }

    /// Whether the rule, in a list that allows, covers anything on this host and port.
    pub fn reaches(&self, host: &Host, port: u16) -> bool {
        let covers_port = match self.stated_port() {
            Some(stated) => stated == port,
            None => matches!(port, 80 | 443),
        };
        covers_port && self.covers_host(host)
    }

    /// Whether the rule, in a list that allows, covers this request.
    pub fn allows(&self, host: &Host, port: u16, request: &Request) -> bool {
        self.reaches(host, port) && self.requests.allows(request)
    }

    /// Whether the rule, in a list that restricts, covers anything on this host and port. With no
    /// `port`, it must do so on every port.
    pub(crate) fn restricts_host(&self, host: &Host, port: Option<u16>) -> bool {
        // A pasted URL denies the site: `https://a` must not leave `http://a` open.
        let covers_every_port =
            matches!(self.ports, Ports::Unstated | Ports::Web { port: 80 | 443, .. });
        self.covers_host(host) && (covers_every_port || self.stated_port() == port)
    }

    /// Whether the rule, in a list that restricts, covers this request.
    pub(crate) fn restricts(&self, host: &Host, port: u16, request: &Request) -> bool {
        self.restricts_host(host, Some(port)) && self.may_cover(request)
    }

    /// Whether the rule's methods and path cover any reading of `request`, whatever its host.
    pub(crate) fn may_cover(&self, request: &Request) -> bool {
        self.requests.restricts(request)
    }

    /// Whether the rule's host starts with `*`.
    pub fn is_wildcard(&self) -> bool {
        !matches!(self.hosts, HostPattern::Exact(_))
    }

    /// Whether the rule's host is a bare `*`.
    pub fn is_for_any_host(&self) -> bool {
        self.hosts == HostPattern::Any
    }

    /// Whether the rule names no method but `GET` and `HEAD`.
    pub fn only_reads(&self) -> bool {
        self.requests.only_reads()
    }

    /// Whether the rule covers every method and every path.
    pub fn covers_all_requests(&self) -> bool {
        self.requests.covers_all()
    }

    /// Whether the rule is a bare `HOST:PORT`, which covers any protocol and not only HTTP.
    pub fn covers_any_protocol(&self) -> bool {
        matches!(self.ports, Ports::Tcp(_)) && self.requests == RequestPattern::default()
    }

    /// Whether the rule's host is a loopback address.
    pub fn is_loopback(&self) -> bool {
        matches!(&self.hosts, HostPattern::Exact(host) if host.is_loopback())
    }

    /// Whether the rule is an `http://` or `ws://` URL.
    pub fn is_plain_http(&self) -> bool {
        matches!(self.ports, Ports::Web { tls: false, .. })
    }

    /// For a rule that is an MCP server's URL, the rule for all requests to that server. The older
    /// transport posts to a path beside its `/sse`.
    pub fn as_endpoint(&self) -> Self {
        let path = match self.requests.path.trim_end_matches('/').strip_suffix("/sse") {
            Some(parent) => format!("{parent}/**"),
            None if self.requests.path.is_empty() => "/".into(),
            None => self.requests.path.clone(),
        };
        Self { requests: RequestPattern { methods: Vec::new(), path }, ..self.clone() }
    }

    /// For a rule that is an MCP server's URL, whether that server uses the older transport.
    pub fn is_event_stream(&self) -> bool {
        self.requests.path.trim_end_matches('/').ends_with("/sse")
    }

    /// Whether the rule covers `domain` or any name beneath it.
    pub fn overlaps_domain(&self, domain: &DomainName) -> bool {
        let is_within = |name: &DomainName, parent| name == parent || name.is_subdomain_of(parent);
        match &self.hosts {
            HostPattern::Exact(Host::Name(name)) => is_within(name, domain),
            HostPattern::Exact(Host::Address(_)) => false,
            HostPattern::Subdomains(parent) => {
                is_within(parent, domain) || is_within(domain, parent)
            }
            HostPattern::Any => true,
        }
    }

    /// Whether some host is covered by both rules.
    pub(crate) fn shares_hosts_with(&self, other: &Self) -> bool {
        self.covers_hosts_of(other) || other.covers_hosts_of(self)
    }

    /// Whether `bound` allows all that this rule does. It may say no where it cannot tell.
    pub(crate) fn is_within(&self, bound: &Self) -> bool {
        let covers_ports = match (self.stated_port(), bound.stated_port()) {
            (Some(port), None) => matches!(port, 80 | 443),
            (port, bound) => port == bound,
        };
        bound.covers_hosts_of(self) && covers_ports && self.requests.is_within(&bound.requests)
    }

    pub(crate) fn covers_hosts_of(&self, other: &Self) -> bool {
        match (&self.hosts, &other.hosts) {
            (_, HostPattern::Exact(host)) => self.covers_host(host),
            (HostPattern::Subdomains(parent), HostPattern::Subdomains(name)) => {
                name == parent || name.is_subdomain_of(parent)
            }
            (hosts, _) => *hosts == HostPattern::Any,
        }
    }

    /// The rule read as one destination, or `None` if its host is a wildcard.
    pub fn destination(&self) -> Option<Destination> {
        let HostPattern::Exact(host) = &self.hosts else { return None };
        let method = self.requests.methods.first().map_or("GET", String::as_str);
        let request = if self.covers_any_protocol() {
            None
        } else {
            Some(Request::new(method, &self.requests.path))
        };
        Some(Destination { host: host.clone(), port: self.stated_port().unwrap_or(443), request })
    }

    pub(crate) fn covers_host(&self, host: &Host) -> bool {
        match (&self.hosts, host) {
            (HostPattern::Exact(exact), _) => exact == host,
            (HostPattern::Subdomains(parent), Host::Name(name)) => name.is_subdomain_of(parent),
            (HostPattern::Subdomains(_), Host::Address(_)) => false,
            (HostPattern::Any, _) => true,
        }
    }

    pub(crate) fn stated_port(&self) -> Option<u16> {
        match self.ports {
            Ports::Unstated => None,
            Ports::Web { port, .. } | Ports::Tcp(port) => Some(port),
        }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_rule(text.trim()).map_err(|why| format!("`{text}` is not a network rule: {why}"))
    }
}

/// Parses `[METHODS] [SCHEME://]HOST[:PORT][/PATH]`. An error says what to write instead.
fn parse_rule(text: &str) -> Result<Rule, String> {
    let (methods, url) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
    let (scheme_has_tls, rest) = match url.split_once("://") {
        Some((scheme, rest)) => (Some(scheme_has_tls(scheme)?), rest),
        None => (None, url),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    if authority.contains('@') {
        return Err("leave out the login before the `@`".into());
    }
    if authority.contains(',') {
        return Err("give one host to each rule, such as `docs.example.com`".into());
    }
    // A pasted `https://example.com/` means the whole site.
    let path = if path == "/" && methods.is_empty() { "" } else { path };
    let requests = RequestPattern::parse(methods, path)?;
    if authority.parse::<Ipv6Addr>().is_ok() {
        return Err(format!("put an IPv6 address in brackets: `[{authority}]`"));
    }
    let (host, port) = Host::split_port(authority);
    let port = port.map(str::parse::<Port>).transpose()?.map(Port::get);
    let ports = match (scheme_has_tls, port) {
        (Some(tls), Some(port)) => Ports::Web { port, tls },
        (Some(tls), None) => Ports::Web { port: if tls { 443 } else { 80 }, tls },
        (None, Some(port)) => Ports::Tcp(port),
        (None, None) => Ports::Unstated,
    };
    Ok(Rule { hosts: parse_host_pattern(host)?, ports, requests })
}

fn scheme_has_tls(scheme: &str) -> Result<bool, String> {
    match scheme.to_ascii_lowercase().as_str() {
        "https" | "wss" => Ok(true),
        "http" | "ws" => Ok(false),
        _ => Err("for a protocol other than HTTP, write HOST:PORT".into()),
    }
}

fn parse_host_pattern(text: &str) -> Result<HostPattern, String> {
    if text == "*" {
        return Ok(HostPattern::Any);
    }
    let parent = text.strip_prefix("*.");
    let host = parent.unwrap_or(text);
    if host.contains('*') {
        return Err(
            "`*` stands alone, or for the subdomains of a name as in `*.example.org`".into()
        );
    }
    let parsed = if host.is_ascii() {
        Host::parse(host)
    } else {
        idna::domain_to_ascii(host).ok().and_then(|ascii| DomainName::parse(&ascii)).map(Host::Name)
    };
    match (parsed, parent) {
        (Some(Host::Name(name)), _) if name.is_localhost() => {
            Err("localhost is the sandbox's own; use `--reach PORT` for a port of the host".into())
        }
        (Some(Host::Name(name)), Some(_)) => Ok(HostPattern::Subdomains(name)),
        (Some(host), None) => Ok(HostPattern::Exact(host)),
        _ => {
            Err("write a host such as `docs.example.com`, `*.example.org` or `db.corp:5432`".into())
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match &self.hosts {
            HostPattern::Exact(host) => host.to_string(),
            HostPattern::Subdomains(parent) => format!("*.{parent}"),
            HostPattern::Any => "*".into(),
        };
        if !self.requests.methods.is_empty() {
            write!(f, "{} ", self.requests.methods.join(","))?;
        }
        match self.ports {
            Ports::Unstated => write!(f, "{host}"),
            Ports::Tcp(port) => write!(f, "{host}:{port}"),
            Ports::Web { port: 443, tls: true } => write!(f, "https://{host}"),
            Ports::Web { port: 80, tls: false } => write!(f, "http://{host}"),
            Ports::Web { port, tls: true } => write!(f, "https://{host}:{port}"),
            Ports::Web { port, tls: false } => write!(f, "http://{host}:{port}"),
        }?;
        f.write_str(&self.requests.path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn rules_mean_what_they_look_like() {
        for (typed, meant) in [
            ("https://Example.com/", "https://example.com"),
            ("HTTP://a.test:8080", "http://a.test:8080"),
            (" *.Example.org. ", "*.example.org"),
            ("get, post  a.test:8443/v1/**", "GET,POST a.test:8443/v1/**"),
            ("*", "*"),
            ("get *", "GET *"),
            ("GET https://*/docs/**", "GET https://*/docs/**"),
            ("bücher.test", "xn--bcher-kva.test"),
            ("[2001:DB8::1]:22", "[2001:db8::1]:22"),
        ] {
            assert_eq!(typed.parse::<Rule>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_bad_rule_says_what_to_write() {
        for (typed, advice) in [
            ("", "write a host"),
            ("*.*", "subdomains"),
            ("a*.test", "subdomains"),
            ("*.192.0.2.1", "write a host"),
            ("a.test:0", "1 to 65535"),
            ("a.test:", "1 to 65535"),
            ("a.test,b.test", "one host"),
            ("a.test b.test", "one host"),
            ("https://a.test/docs?page=1", "query"),
            ("GET a.test/a**", "stands alone"),
            ("https://me@a.test", "login"),
            ("ssh://a.test", "HOST:PORT"),
            ("2001:db8::1", "brackets"),
            ("localhost:5432", "--reach"),
        ] {
            let error = typed.parse::<Rule>().unwrap_err();
            assert!(error.contains(advice), "{typed}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_printed_rule_parses_to_itself(text in r"(GET )?(https?://)?(\*\.)?[a-cA0-2.\[\]:é/*-]{1,9}") {
            if let Ok(rule) = text.parse::<Rule>() {
                prop_assert_eq!(rule.to_string().parse(), Ok(rule));
            }
        }
    }
}
