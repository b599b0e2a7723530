//! The ports that a dev container wants the host to reach.

use std::fmt;

use common::Result;
use serde::{Deserialize, Serialize};

use crate::{
    document::Node,
    fields::{Reader, items},
};

/// A port inside, and the port of the host's loopback that should lead to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForwardedPort {
    /// The port on the host.
    pub host: u16,
    /// The port inside the sandbox.
    pub inside: u16,
}

impl fmt::Display for ForwardedPort {
    /// Writes it as `--publish` takes it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host != self.inside {
            write!(f, "{}:", self.host)?;
        }
        write!(f, "{}", self.inside)
    }
}

impl ForwardedPort {
    /// Parses `PORT` or `localhost:PORT`.
    fn parse_forwarded(text: &str) -> Option<Self> {
        let port = ["localhost:", "127.0.0.1:"].iter().find_map(|host| text.strip_prefix(host));
        let port = parse_port(port.unwrap_or(text))?;
        Some(Self { host: port, inside: port })
    }

    /// Parses Docker's `[[ADDRESS:]HOSTPORT:]PORT[/tcp]`. The address is dropped, because a port is
    /// only ever published on the host's loopback.
    pub(crate) fn parse_published(text: &str) -> Option<Self> {
        let mut parts = text.strip_suffix("/tcp").unwrap_or(text).rsplit(':');
        let inside = parse_port(parts.next()?)?;
        let host = parts.next().filter(|host| !host.is_empty()).map_or(Some(inside), parse_port)?;
        Some(Self { host, inside })
    }
}

fn parse_port(text: &str) -> Option<u16> {
    text.trim().parse::<policy::Port>().ok().map(policy::Port::get)
}

/// Why a port in any other form is not obeyed.
pub(crate) const NOT_ONE_PORT: &str = "only single TCP ports of the dev container are published";

/// Reads `forwardPorts` and `appPort`.
pub(crate) fn read_ports(
    forwarded: Option<&Node>,
    published: Option<&Node>,
    reader: &mut Reader<'_>,
) -> Result<Vec<ForwardedPort>> {
    let mut ports = read_list(forwarded, ForwardedPort::parse_forwarded, reader)?;
    add_ports(&mut ports, read_list(published, ForwardedPort::parse_published, reader)?);
    Ok(ports)
}

fn read_list(
    list: Option<&Node>,
    parse: fn(&str) -> Option<ForwardedPort>,
    reader: &mut Reader<'_>,
) -> Result<Vec<ForwardedPort>> {
    let mut ports = Vec::new();
    for item in items(list)? {
        let text = reader.text(item)?;
        match parse(&text) {
            Some(port) => add_ports(&mut ports, [port]),
            None => reader.ignore(item, format!("{} {text}", item.key), NOT_ONE_PORT),
        }
    }
    Ok(ports)
}

/// Adds later ports, each in place of any that leads to the same port inside.
pub(crate) fn add_ports(
    ports: &mut Vec<ForwardedPort>,
    later: impl IntoIterator<Item = ForwardedPort>,
) {
    for port in later {
        ports.retain(|earlier| earlier.inside != port.inside);
        ports.push(port);
    }
}
