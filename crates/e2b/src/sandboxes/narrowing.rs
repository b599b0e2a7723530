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
        let mut layer = Config::default();
        for entry in self.deny.iter().filter(|entry| !is_everything(entry)) {
            layer.network.deny.push(rule_for(entry)?);
        }
        match self.only() {
            None => {}
            Some([]) => layer.network.deny.push("*".parse().map_err(ApiError::invalid)?),
            Some(entries) => {
                let rules = entries.iter().map(|entry| rule_for(entry));
                layer.network.only = Some(rules.collect::<Result<_>>()?);
            }
        }
        Ok(layer)
    }

    /// Says whether it leaves no more open than `earlier` did. It may say no where it cannot tell.
    pub(crate) fn is_within(&self, earlier: &Self) -> bool {
        let still_denies = |entry: &String| is_everything(entry) || self.deny.contains(entry);
        match (self.only(), earlier.only()) {
            (Some([]), _) => true,
            (None, Some(_)) => false,
            (Some(now), Some(before)) if !now.iter().all(|entry| before.contains(entry)) => false,
            _ => earlier.deny.iter().all(still_denies),
        }
    }

    /// Returns the only hosts that are left, if all other traffic is denied.
    fn only(&self) -> Option<&[String]> {
        let has_everything = |entries: &[String]| entries.iter().any(|entry| is_everything(entry));
        let denies_all = self.has_internet == Some(false) || has_everything(&self.deny);
        (denies_all && !has_everything(&self.allow)).then_some(self.allow.as_slice())
    }
}

fn is_everything(entry: &str) -> bool {
    ALL_TRAFFIC.contains(&entry)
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

    fn narrowing(has_internet: Option<bool>, allow: &[&str], deny: &[&str]) -> Narrowing {
        let owned = |entries: &[&str]| entries.iter().map(ToString::to_string).collect();
        Narrowing { has_internet, allow: owned(allow), deny: owned(deny) }
    }

    fn lines(has_internet: Option<bool>, allow: &[&str], deny: &[&str]) -> Result<Vec<String>> {
        Ok(narrowing(has_internet, allow, deny).to_layer()?.lines())
    }

    #[test]
    fn each_step_that_narrows_is_within_those_before_it_and_not_those_after() {
        let steps = [
            narrowing(None, &[], &[]),
            narrowing(None, &[], &["x.test"]),
            narrowing(None, &["a.test", "b.test"], &["x.test", "0.0.0.0/0"]),
            narrowing(Some(false), &["a.test"], &["x.test"]),
            narrowing(Some(false), &[], &[]),
        ];
        for (position, step) in steps.iter().enumerate() {
            for (other_position, other) in steps.iter().enumerate() {
                assert_eq!(step.is_within(other), position >= other_position, "{step:?} {other:?}");
            }
        }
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
