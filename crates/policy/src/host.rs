//! A host is parsed once, into a strict type. That one value is checked, logged and dialled.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

/// A DNS name in lower-case ASCII with no trailing dot, which no resolver takes for an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        Self::from_labels(text.strip_suffix('.').unwrap_or(text).split('.').map(str::as_bytes))
    }

    /// From DNS wire labels, in which a dot is an ordinary byte and so is refused.
    pub fn from_labels<'a>(labels: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let mut name = String::new();
        let mut last = 0;
        for label in labels {
            let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
            if !(1..=63).contains(&label.len()) || label[0] == b'-' || !label.iter().all(plain) {
                return None;
            }
            if !name.is_empty() {
                name.push('.');
            }
            last = name.len();
            name.extend(label.iter().map(|byte| char::from(byte.to_ascii_lowercase())));
        }
        // getaddrinfo reads "2130706433" and "0x7f.1" as addresses.
        let top = &name[last..];
        let numeric = match top.strip_prefix("0x") {
            Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
            None => top.bytes().all(|byte| byte.is_ascii_digit()),
        };
        (name.len() <= 253 && !numeric).then_some(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_localhost(&self) -> bool {
        self.0 == "localhost" || self.0.ends_with(".localhost")
    }

    pub(crate) fn is_subdomain_of(&self, parent: &Name) -> bool {
        self.0.strip_suffix(&parent.0).is_some_and(|rest| rest.ends_with('.'))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Host {
    Name(Name),
    Address(IpAddr),
}

impl Host {
    /// A name, a dotted IPv4 address, or an IPv6 address in brackets.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(inner) = text.strip_prefix('[') {
            let address: Ipv6Addr = inner.strip_suffix(']')?.parse().ok()?;
            return Some(Self::Address(address.to_canonical()));
        }
        match text.parse::<Ipv4Addr>() {
            Ok(address) => Some(Self::Address(address.into())),
            Err(_) => Name::parse(text).map(Self::Name),
        }
    }

    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name.is_localhost(),
            Self::Address(address) => address.is_loopback(),
        }
    }

    /// Splits `host[:port]` without judging either half.
    pub fn split_port(authority: &str) -> (&str, Option<&str>) {
        match authority.rsplit_once(':') {
            Some((host, port)) if !port.contains(']') => (host, Some(port)),
            _ => (authority, None),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Self::Address(address) => address.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_are_one_value() {
        assert_eq!(Name::parse("Docs.Example.TEST."), Name::parse("docs.example.test"));
        assert_eq!(Host::parse("[::ffff:192.0.2.1]"), Host::parse("192.0.2.1"));
    }

    #[test]
    fn names_that_two_parsers_could_read_differently_are_refused() {
        let long = format!("{}.test", "a".repeat(64));
        for text in [
            "",
            ".",
            "a..test",
            "a.test..",
            "evil.test\0.good.test",
            "a b.test",
            "bücher.test",
            "a.test/x",
            "a@b.test",
            "2130706433",
            "0x7f.1",
            "127.1",
            "1.2.3.0x4",
            "-a.test",
            &long,
        ] {
            assert_eq!(Host::parse(text), None, "{text:?}");
        }
        assert_eq!(Name::from_labels([&b"good.test"[..], b"evil"].into_iter()), None);
    }
}
