//! The `[audit]` table of the config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    rule::host::Host,
    values::{
        paths::HostPath,
        ports::Port,
        text_setting::{checked_string, text_setting},
    },
};

checked_string!(
    /// The address of an OpenTelemetry collector.
    CollectorUrl as "Collector",
    "a collector's http:// or https:// URL, with no login and no query",
    |text: &str| {
        let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
        let authority = rest.and_then(|rest| rest.split('/').next()).unwrap_or_default();
        let (host, port) = Host::split_port(authority);
        Host::parse(host).is_some()
            && port.is_none_or(|port| port.parse::<Port>().is_ok())
            && text.chars().all(|c| c.is_ascii_graphic() && !"@?#\\".contains(c))
    }
);

impl CollectorUrl {
    /// Whether what is sent there is encrypted, or else stays on this machine.
    pub fn is_private_channel(&self) -> bool {
        let Some(rest) = self.0.strip_prefix("http://") else { return true };
        let (host, _port) = Host::split_port(rest.split('/').next().unwrap_or_default());
        Host::parse(host).is_some_and(|host| host.is_loopback())
    }
}

/// Where a sandbox's log is sent, besides its file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an [audit] table")]
pub struct AuditConfig {
    /// The OpenTelemetry collector that is sent each event of the log, over OTLP/HTTP.
    pub otlp: Option<CollectorUrl>,
    /// A file of the headers to send to that collector, such as its login: one `NAME: VALUE` to a line.
    pub otlp_headers: Option<HostPath>,
}

impl AuditConfig {
    /// Whether it sets nothing.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds a later layer. One collector's login never goes to another.
    pub(crate) fn add(&mut self, layer: Self) {
        if layer.otlp.is_some() && layer.otlp != self.otlp {
            *self = layer;
        } else if layer.otlp_headers.is_some() {
            self.otlp_headers = layer.otlp_headers;
        }
    }
}
