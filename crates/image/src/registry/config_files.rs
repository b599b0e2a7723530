//! Reads `registries.conf` and Docker's `daemon.json`.

use std::{collections::BTreeMap, path::Path};

use common::{Error, Result};
use ipnet::IpNet;
use policy::Host;
use serde::Deserialize;

use super::folders::{UserFolders, read_if_present};
use crate::reference::Authority;

/// All that the host's configuration says about registries.
#[derive(Default)]
pub(crate) struct RegistryConfig {
    /// For a short name, the repository that it stands for.
    pub(super) aliases: BTreeMap<String, String>,
    /// The registries in which other short names are looked for, in order.
    pub(super) search: Vec<String>,
    pub(super) tables: Vec<RegistryTable>,
    pub(super) daemon: DaemonFile,
}

/// One `registries.conf`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct RegistriesFile {
    unqualified_search_registries: Option<Vec<String>>,
    #[serde(default)]
    aliases: BTreeMap<String, String>,
    #[serde(default)]
    registry: Vec<RegistryTable>,
}

/// A `[[registry]]` table, which covers the names that begin with its prefix.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct RegistryTable {
    prefix: String,
    /// What takes the prefix's place. If it is empty, the prefix stays.
    pub location: String,
    insecure: bool,
    pub blocked: bool,
    pub mirror_by_digest_only: bool,
    pub mirror: Vec<MirrorTable>,
}

/// A `[[registry.mirror]]` table.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct MirrorTable {
    pub location: String,
    insecure: bool,
    /// `all`, `digest-only` or `tag-only`.
    pub pull_from_mirror: String,
}

/// What is used of `daemon.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct DaemonFile {
    /// The URLs of the mirrors of Docker's default registry.
    pub registry_mirrors: Vec<String>,
    /// Each is `HOST[:PORT]`, or a range of addresses.
    insecure_registries: Vec<String>,
}

impl RegistryTable {
    pub(super) fn prefix(&self) -> &str {
        let prefix = if self.prefix.is_empty() { &self.location } else { &self.prefix };
        prefix.trim_end_matches('/')
    }
}

impl RegistryConfig {
    /// Reads the host's files.
    pub(crate) fn load(folders: &UserFolders) -> Result<Self> {
        let mut config = Self::default();
        for path in folders.registries_files() {
            if let Some(text) = read_if_present(&path)? {
                config.add_registries_file(&text).map_err(|fault| unreadable(&path, &fault))?;
            }
        }
        for path in folders.daemon_files() {
            if let Some(text) = read_if_present(&path)? {
                config.add_daemon_file(&text).map_err(|fault| unreadable(&path, &fault))?;
            }
        }
        Ok(config)
    }

    pub(super) fn add_registries_file(&mut self, text: &str) -> Result<(), String> {
        let file: RegistriesFile =
            toml::from_str(text).map_err(|error| error.message().to_owned())?;
        if let Some(search) = file.unqualified_search_registries {
            self.search = search;
        }
        // An empty alias takes an earlier one away.
        self.aliases.extend(file.aliases);
        self.aliases.retain(|_, repository| !repository.is_empty());
        for table in file.registry {
            self.tables.retain(|earlier| earlier.prefix() != table.prefix());
            self.tables.push(table);
        }
        Ok(())
    }

    pub(super) fn add_daemon_file(&mut self, text: &str) -> Result<(), String> {
        let file: DaemonFile = serde_json::from_str(text).map_err(|error| error.to_string())?;
        self.daemon.registry_mirrors.extend(file.registry_mirrors);
        self.daemon.insecure_registries.extend(file.insecure_registries);
        Ok(())
    }

    /// Says whether the user lets this server be spoken to without TLS.
    pub(super) fn allows_plain_http(&self, server: &Authority) -> bool {
        let is_server = |text: &str| Authority::within_url(text).as_ref() == Some(server);
        let by_daemon = |entry: &String| match (entry.parse::<IpNet>(), &server.host) {
            (Ok(range), Host::Address(address)) => range.contains(address),
            (Ok(_), Host::Name(_)) => false,
            (Err(_), _) => is_server(entry),
        };
        let by_table = |table: &RegistryTable| {
            let covers = if table.location.is_empty() {
                is_server(table.prefix()) || matches_wildcard(table.prefix(), server)
            } else {
                is_server(&table.location)
            };
            (table.insecure && covers)
                || table.mirror.iter().any(|mirror| mirror.insecure && is_server(&mirror.location))
        };
        let mirrors = &self.daemon.registry_mirrors;
        server.host.is_loopback()
            || self.daemon.insecure_registries.iter().any(by_daemon)
            || mirrors.iter().any(|url| url.starts_with("http://") && is_server(url))
            || self.tables.iter().any(by_table)
    }

    /// Says whether the user has named this very server in a `[[registry]]` table.
    pub(super) fn names(&self, server: &Authority) -> bool {
        let is_server = |text: &str| Authority::within_url(text).as_ref() == Some(server);
        self.tables.iter().any(|table| !table.blocked && is_server(&table.location))
    }
}

/// Says whether a prefix of the form `*.DOMAIN` covers a server.
pub(super) fn matches_wildcard(prefix: &str, server: &Authority) -> bool {
    let domain = prefix.strip_prefix('*').filter(|domain| domain.starts_with('.'));
    domain.is_some_and(|domain| server.host.to_string().ends_with(domain))
}

fn unreadable(path: &Path, fault: &str) -> Error {
    Error::new(format!("{} cannot be read: {fault}", path.display())).hint("correct that file")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_the_loopback_and_what_the_user_calls_insecure() {
        let mut config = RegistryConfig::default();
        let daemon = r#"{ "insecure-registries": ["a.test:5000", "10.1.0.0/16"], "debug": true,
            "registry-mirrors": ["http://b.test", "https://c.test"] }"#;
        config.add_daemon_file(daemon).unwrap();
        let registries = "[[registry]]\nlocation = 'd.test/team'\ninsecure = true
            [[registry]]\nprefix = '*.e.test'\ninsecure = true
            [[registry]]\nlocation = 'f.test'\nmirror = [{ location = 'g.test', insecure = true }]";
        config.add_registries_file(registries).unwrap();
        let allows = |server| config.allows_plain_http(&Authority::parse(server).unwrap());
        for server in
            "localhost:1 [::1] a.test:5000 10.1.2.3:1 b.test d.test x.e.test g.test".split(' ')
        {
            assert!(allows(server), "{server}");
        }
        for server in "a.test a.test:5001 10.1.0.0.test 10.2.0.1 c.test xe.test f.test".split(' ') {
            assert!(!allows(server), "{server}");
        }
    }
}
