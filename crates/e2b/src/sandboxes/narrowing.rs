//! Turns a client's wishes for the network into a layer of config that can only restrict.

use std::net::IpAddr;

use policy::{Config, Host, Rule};
use serde::{Deserialize, Serialize};

use crate::error::{ApiError, Result};

const MAX_ENTRIES: usize = 1000;
/// How clients write "everything".
const ALL_TRAFFIC: [&str; 2] = ["0.0.0.0/0", "::/0"];

/// What a client has asked of a sandbox's network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Narrowing {
    /// `Some(false)` is the same as denying all traffic.
    pub has_internet: Option<bool>,
    /// What is exempt when all traffic is denied. The server's policy must still allow it.
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

impl Narrowing {
    pub(crate) fn to_layer(&self) -> Result<Config> {
        if self.allow.len() + self.deny.len() > MAX_ENTRIES {
            return Err(ApiError::invalid(format!("`network` has over {MAX_ENTRIES} entries")));
        }
        let is_everything = |entry: &String| ALL_TRAFFIC.contains(&entry.as_str());
        let mut layer = Config::default();
        for entry in self.deny.iter().filter(|entry| !is_everything(entry)) {
            layer.network.deny.push(rule_for(entry)?);
        }
        let denies_all = self.has_internet == Some(false) || self.deny.iter().any(is_everything);
        if !denies_all || self.allow.iter().any(is_everything) {
            return Ok(layer);
        }
        if self.allow.is_empty() {
            layer.network.deny.push("*".parse().map_err(ApiError::invalid)?);
        }
        for entry in &self.allow {
            return Err(ApiError::unsupported(entry)); // ONLY
        }
        Ok(layer)
    }
}

/// Reads a host, `*.DOMAIN` or an address. An address may be written as a range of one.
fn rule_for(entry: &str) -> Result<Rule> {
    let (host, prefix) = entry.split_once('/').unwrap_or((entry, ""));
    let text = match (host.parse::<IpAddr>(), prefix) {
        (Ok(address @ IpAddr::V4(_)), "" | "32") | (Ok(address @ IpAddr::V6(_)), "" | "128") => {
            Host::Address(address).to_string()
        }
        (Ok(_), _) => {
            return Err(ApiError::unsupported(format!("a range of addresses, such as {entry}")));
        }
        (Err(_), _) if entry.contains([' ', '/', ':']) => {
            return Err(ApiError::invalid(format!("`{entry}` is not a host or an address")));
        }
        (Err(_), _) => entry.to_owned(),
    };
    text.parse().map_err(ApiError::invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(has_internet: Option<bool>, allow: &[&str], deny: &[&str]) -> Result<Vec<String>> {
        let owned = |entries: &[&str]| entries.iter().map(ToString::to_string).collect();
        Ok(Narrowing { has_internet, allow: owned(allow), deny: owned(deny) }.to_layer()?.lines())
    }

    #[test]
    fn what_a_client_allows_adds_no_rule_that_allows() {
        assert!(lines(Some(true), &["a.test", "0.0.0.0/0"], &[]).unwrap().is_empty());
        let only = lines(None, &["*.a.test"], &["0.0.0.0/0"]).unwrap();
        assert_eq!(only, [r#"network.only = ["*.a.test"]"#]);
    }

    #[test]
    fn what_a_client_denies_becomes_a_deny_rule() {
        assert_eq!(lines(Some(false), &[], &[]).unwrap(), [r#"network.deny = ["*"]"#]);
        let denied = lines(None, &[], &["a.test", "192.0.2.1/32", "2001:db8::1"]).unwrap();
        assert_eq!(denied, [r#"network.deny = ["a.test","192.0.2.1","[2001:db8::1]"]"#]);
    }

    #[test]
    fn an_entry_that_cannot_be_enforced_is_refused() {
        for (entry, status) in [("192.0.2.0/24", 501), ("GET a.test", 400), ("a*", 400)] {
            assert_eq!(lines(None, &[], &[entry]).unwrap_err().status, status);
        }
    }
}
