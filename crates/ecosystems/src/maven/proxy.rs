//! The proxy in the config of Maven or Gradle. Java ignores the usual variables, so it is often set
//! only there.

use url::Url;

use super::properties::Properties;
use crate::{config::ConfigReader, xml::Element};

/// A proxy, as Java's tools describe one.
pub(super) struct Proxy {
    url: Url,
    /// The patterns, with `|` between them, of the hosts that are reached without it.
    exceptions: String,
}

impl Proxy {
    /// Reads the first active proxy in Maven's settings. `resolve` turns a stated value into the real one.
    pub(super) fn in_settings(
        settings: &Element,
        resolve: &dyn Fn(&str) -> Option<String>,
    ) -> Option<Self> {
        let proxies = settings.all("proxies/proxy");
        let proxy = proxies.iter().find(|proxy| proxy.text_at("active") != Some("false"))?;
        let names = ["host", "port", "username", "password", "nonProxyHosts"];
        Self::new(names.map(|name| resolve(proxy.text_at(name)?)), "8080")
    }

    /// Reads Java's system properties for HTTPS from Gradle's properties.
    pub(super) fn in_properties(properties: &Properties) -> Option<Self> {
        let names = [
            "https.proxyHost",
            "https.proxyPort",
            "https.proxyUser",
            "https.proxyPassword",
            "http.nonProxyHosts",
        ];
        Self::new(names.map(|name| properties.get(&format!("systemProp.{name}")).cloned()), "443")
    }

    fn new(
        [host, port, user, password, exceptions]: [Option<String>; 5],
        default_port: &str,
    ) -> Option<Self> {
        let port = port.as_deref().unwrap_or(default_port);
        let mut url = Url::parse(&format!("http://{}:{port}", host?)).ok()?;
        if let Some(user) = user {
            url.set_username(&user.replace('%', "%25")).ok()?;
            url.set_password(password.map(|password| password.replace('%', "%25")).as_deref())
                .ok()?;
        }
        Some(Self { url, exceptions: exceptions.unwrap_or_default().to_ascii_lowercase() })
    }

    /// Makes the gateway use the proxy for every repository, but for the exceptions among those that
    /// have been found.
    pub(super) fn apply(&self, reader: &mut ConfigReader<'_>) {
        reader.add_proxy("https://", Some(self.url.as_str()));
        let urls: Vec<_> = reader.found.registries.iter().map(|named| named.url.clone()).collect();
        for url in urls {
            let host = url.host_str().unwrap_or_default();
            if self.exceptions.split('|').any(|pattern| matches(pattern.trim(), host)) {
                reader.add_proxy(&format!("{}://{host}", url.scheme()), None);
            }
        }
    }
}

/// A pattern may begin or end with `*`.
fn matches(pattern: &str, host: &str) -> bool {
    pattern == host
        || pattern.strip_prefix('*').is_some_and(|end| host.ends_with(end))
        || pattern.strip_suffix('*').is_some_and(|start| host.starts_with(start))
}
