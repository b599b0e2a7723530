//! The machine that a sandbox runs on.

use std::{fmt, net::Ipv6Addr, num::NonZeroU16, str::FromStr};

use super::text_setting::text_setting;

const FORMS: &str = "ssh://[USER@]HOST[:PORT], k8s://[CONTEXT]/NAMESPACE or local";

/// The longest name that Kubernetes gives a namespace.
const MAX_NAMESPACE_BYTES: usize = 63;

/// Where a sandbox's commands run. It is reviewed and applied on this machine in any case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Place {
    /// This machine.
    #[default]
    Local,
    /// A machine that the user's `ssh` reaches.
    Ssh(SshHost),
    /// A pod in a Kubernetes cluster.
    Kubernetes(Namespace),
}

/// A destination of `ssh`. No part of it can be taken for an option, or means anything to a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SshHost {
    /// The account, unless the user's ssh config chooses it.
    pub user: Option<String>,
    /// A name, an alias of that config, or an address with no brackets.
    pub host: String,
    /// The port, unless that config chooses it.
    pub port: Option<NonZeroU16>,
}

/// A namespace of a Kubernetes cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    /// The context of the user's kubeconfig, unless it is the current one.
    pub context: Option<String>,
    /// The namespace's name.
    pub name: String,
}

text_setting!(
    Place,
    "a place: ssh://[USER@]HOST[:PORT], k8s://[CONTEXT]/NAMESPACE or local",
    ["string"]
);

impl Place {
    /// Whether it is another machine.
    pub fn is_remote(&self) -> bool {
        *self != Self::Local
    }
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let place = match text.split_once("://") {
            Some(("ssh", rest)) => parse_ssh_host(rest).map(Self::Ssh),
            Some(("k8s", rest)) => parse_namespace(rest).map(Self::Kubernetes),
            None if text == "local" => Some(Self::Local),
            _ => None,
        };
        place.ok_or_else(|| format!("`{text}` is not a place to run; write it like {FORMS}"))
    }
}

fn parse_ssh_host(text: &str) -> Option<SshHost> {
    let text = text.strip_suffix('/').unwrap_or(text);
    let (user, address) = match text.rsplit_once('@') {
        Some((user, address)) => (Some(plain_word(user, "._-@")?), address),
        None => (None, text),
    };
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (address, None),
    };
    let host = match host.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?.to_string(),
        None => plain_word(host, "._-")?,
    };
    Some(SshHost { user, host, port })
}

/// A context's name may have slashes of its own, as those of EKS do.
fn parse_namespace(text: &str) -> Option<Namespace> {
    let (context, name) = text.rsplit_once('/')?;
    let context = if context.is_empty() { None } else { Some(plain_word(context, "._-@:/")?) };
    let name = plain_word(name, "-")?;
    let is_label = name.len() <= MAX_NAMESPACE_BYTES
        && !name.ends_with('-')
        && !name.contains(|c: char| c.is_ascii_uppercase());
    is_label.then_some(Namespace { context, name })
}

/// Accepts ASCII letters, digits and some `punctuation`, with no `-` at the start.
fn plain_word(text: &str, punctuation: &str) -> Option<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    (is_plain && !text.is_empty() && !text.starts_with('-')).then(|| text.to_owned())
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Ssh(SshHost { user, host, port }) => {
                let user = user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
                let host = if host.contains(':') { &format!("[{host}]") } else { host };
                let port = port.map(|port| format!(":{port}")).unwrap_or_default();
                write!(f, "ssh://{user}{host}{port}")
            }
            Self::Kubernetes(Namespace { context, name }) => {
                write!(f, "k8s://{}/{name}", context.as_deref().unwrap_or_default())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_prints_as_it_was_written() {
        for text in [
            "local",
            "ssh://box",
            "ssh://me@corp.test@box.test:2222",
            "ssh://[2001:db8::1]",
            "ssh://me@[2001:db8::1]:22",
            "k8s:///agents",
            "k8s://arn:aws:eks:x:1:cluster/main/agents",
        ] {
            assert_eq!(text.parse::<Place>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn nothing_that_could_be_an_option_or_shell_syntax_is_a_place() {
        for text in [
            "",
            "box",
            "ssh://",
            "ssh://-oProxyCommand=x",
            "ssh://-l@box",
            "ssh://@box",
            "ssh://box/path",
            "ssh://box:0",
            "ssh://box:port",
            "ssh://a b",
            "ssh://$(x)",
            "ssh://[box]",
            "k8s://agents",
            "k8s://--server=x/agents",
            "k8s:///Agents",
            "k8s://main/",
            "https://box",
        ] {
            assert!(text.parse::<Place>().unwrap_err().contains(FORMS), "{text}");
        }
    }
}
