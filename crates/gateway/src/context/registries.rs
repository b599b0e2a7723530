//! The hosts that serve packages. They can be looked up and connected to without a rule, because the
//! package handler answers their requests itself.

use std::{collections::HashSet, sync::Mutex};

use common::locked;
use ecosystems::registries::Registry;
use policy::Host;

/// A registry's replies are not trusted, and could name new hosts without end.
const MAX_DOWNLOAD_HOSTS: usize = 256;

/// The hosts of the user's registries, and those to which the registries send downloads.
#[derive(Default)]
pub(crate) struct RegistryHosts {
    registries: Vec<Place>,
    download_hosts: Mutex<HashSet<Host>>,
}

/// Where one registry is.
struct Place {
    host: Host,
    port: u16,
    /// The start of the paths that its clients send their login for it to.
    login_path: String,
}

impl Place {
    fn of(registry: &Registry) -> Option<Self> {
        let url = &registry.url;
        let login_path = if registry.ecosystem.yields_to_rules() { url.path() } else { "/" };
        let host = Host::parse(url.host_str()?)?;
        Some(Self { host, port: url.port_or_known_default()?, login_path: login_path.into() })
    }

    fn is_at(&self, host: &Host, port: u16) -> bool {
        self.host == *host && self.port == port
    }
}

impl RegistryHosts {
    /// Starts from the user's own registries. One that only an image names opens no host.
    pub(crate) fn new(registries: &[Registry]) -> Self {
        let own = registries.iter().filter(|registry| !registry.needs_rule);
        Self { registries: own.filter_map(Place::of).collect(), download_hosts: Mutex::default() }
    }

    /// Says whether one of the user's registries is at this host and port.
    pub(crate) fn is_registry(&self, host: &Host, port: u16) -> bool {
        self.registries.iter().any(|place| place.is_at(host, port))
    }

    /// Says whether a login in a request for this path is taken to be for one of those registries.
    pub(crate) fn takes_login(&self, host: &Host, port: u16, path: &str) -> bool {
        let takes = |place: &Place| place.is_at(host, port) && path.starts_with(&place.login_path);
        self.registries.iter().any(takes)
    }

    /// Says whether this is a registry's host, or one to which a registry sends downloads.
    pub(crate) fn serves_packages(&self, host: &Host) -> bool {
        self.registries.iter().any(|place| place.host == *host)
            || locked(&self.download_hosts).contains(host)
    }

    /// Notes a host that a registry's reply names for downloads, unless too many are known already.
    pub(crate) fn add_download_host(&self, host: Host) {
        let mut hosts = locked(&self.download_hosts);
        if hosts.len() < MAX_DOWNLOAD_HOSTS {
            hosts.insert(host);
        }
    }

    /// Notes the one host to which a registry sends all its downloads. The limit does not apply, so
    /// the hosts of single packages cannot crowd it out.
    pub(crate) fn add_main_download_host(&self, host: Host) {
        locked(&self.download_hosts).insert(host);
    }
}
