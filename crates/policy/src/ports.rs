//! Port settings.

use std::{fmt, str::FromStr};

use crate::settings::text_setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(u16);

text_setting!(Port, "a TCP port", ["integer", "string"]);

impl Port {
    pub fn get(self) -> u16 {
        self.0
    }
}

impl FromStr for Port {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(port @ 1..) => Ok(Self(port)),
            _ => Err(format!("`{text}` is not a port; give a number from 1 to 65535")),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A port inside that the host's loopback may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Publish {
    /// 0 picks a free one.
    pub host: u16,
    pub inside: Port,
}

text_setting!(Publish, "PORT or HOSTPORT:PORT; HOSTPORT 0 picks a free one", ["integer", "string"]);

impl FromStr for Publish {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, inside) = text.split_once(':').unwrap_or((text, text));
        match (host.trim().parse(), inside.parse()) {
            (Ok(host), Ok(inside)) => Ok(Self { host, inside }),
            _ => Err(format!(
                "`{text}` is not a port to publish; write `3000`, `8080:3000`, or `0:3000` for any \
                 free port of the host"
            )),
        }
    }
}

impl fmt::Display for Publish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.inside)
    }
}
