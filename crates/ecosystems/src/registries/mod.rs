//! Finds the registries that the user's own package managers would use, and the login for each.

mod image;
mod registry;

use std::{collections::BTreeMap, path::PathBuf};

use common::Result;
use secrets::Secret;

pub use self::{image::add_named_by_image, registry::Registry};
use crate::{
    config::{
        ConfigReader, ConfigSource, DefaultProbe, Findings, Fit, Login, NamedRegistry, PathLogin,
        ProxySetting, Scope,
    },
    ecosystem::Ecosystem,
};

/// The registries for one sandbox, and what its package managers need in order to use them.
#[derive(Clone, Default)]
pub struct Discovery {
    /// The registries that the gateway serves.
    pub registries: Vec<Registry>,
    /// Things to tell the user.
    pub notices: Vec<String>,
    /// The user's config with no logins, by its paths in the home inside the sandbox.
    pub sandbox_files: Vec<(PathBuf, Vec<u8>)>,
    /// The system's own config files with no logins or proxies, by their whole paths.
    pub system_files: Vec<(PathBuf, Vec<u8>)>,
    /// The variables for the sandbox, with no logins.
    pub sandbox_variables: BTreeMap<String, String>,
    /// The token or password of each login, after a name for it in messages.
    pub secrets: Vec<(String, Secret)>,
    /// The PEM texts of the certificate authorities that the user's tools trust for registries.
    /// A text may hold a private key as well, so take only its certificates.
    pub authorities: Vec<String>,
    /// The files that exist to hold logins, which no shared folder may show.
    pub login_files: Vec<PathBuf>,
}

/// A function that runs a probe, or finds its answers in a cache. It has none if the tool is not installed.
pub type RunProbe<'a> = dyn FnMut(&DefaultProbe) -> Result<Vec<String>> + 'a;

/// Finds the registries in the user's config, the defaults of the user's tools, and those in the
/// project's config. Of the project's, only the `trusted` lines of [`requested_by_project`] count.
pub fn discover(
    source: &dyn ConfigSource,
    trusted: &[String],
    run_probe: &mut RunProbe<'_>,
) -> Result<Discovery> {
    let mut user = read_all(source, Scope::User);
    let project = read_all(source, Scope::Project);

    let mut named = take_registries(&mut user);
    for (ecosystem, reader) in &mut user {
        add_defaults(*ecosystem, reader, run_probe)?;
    }
    named.append(&mut take_registries(&mut user));

    let mut discovery = Discovery::default();
    let mut logins = BTreeMap::new();
    let mut proxies = BTreeMap::new();
    for (ecosystem, mut reader) in user {
        proxies.insert(ecosystem, std::mem::take(&mut reader.found.proxies));
        logins.insert(ecosystem, discovery.add_user_config(ecosystem, reader.found));
    }
    let mut named_by_project = Vec::new();
    for (ecosystem, reader) in project {
        let Findings { registries, logins: mut project_logins, .. } = reader.found;
        project_logins.retain(|login| trusted.contains(&login.describe()));
        logins.entry(ecosystem).or_default().append(&mut project_logins);
        for registry in registries {
            let request = describe(ecosystem, &registry);
            if trusted.contains(&request) {
                named_by_project.push((ecosystem, registry));
            } else if named.iter().all(|(_, own)| own.url != registry.url) {
                discovery.notices.push(format!(
                    "the project's own config asks for {request}; `cofferdam trust` allows that"
                ));
            }
        }
    }

    for (ecosystem, registry) in named.into_iter().chain(named_by_project) {
        discovery.add_registry(source, ecosystem, registry, &logins[&ecosystem]);
    }
    for registry in &mut discovery.registries {
        registry.proxy = ProxySetting::choice_for(&proxies[&registry.ecosystem], &registry.url);
    }
    if discovery.registries.is_empty() {
        discovery.notices.push("no package manager was found, so no registry is open".into());
    }
    Ok(discovery)
}

/// Returns what the project's own config asks for, as `cofferdam trust` shows and stores it.
pub fn requested_by_project(source: &dyn ConfigSource) -> Vec<String> {
    let mut registries = Vec::new();
    let mut logins = Vec::new();
    for (ecosystem, reader) in read_all(source, Scope::Project) {
        registries.extend(reader.found.registries.iter().map(|named| describe(ecosystem, named)));
        logins.extend(reader.found.logins.iter().map(Login::describe));
    }
    [registries, logins].concat()
}

/// Returns the system-wide config files that can change what a probe answers.
pub fn system_config_files() -> impl Iterator<Item = &'static str> {
    Ecosystem::all().flat_map(|ecosystem| ecosystem.tooling().system_config_files()).copied()
}

fn read_all(source: &dyn ConfigSource, scope: Scope) -> BTreeMap<Ecosystem, ConfigReader<'_>> {
    let mut readers = BTreeMap::new();
    for ecosystem in Ecosystem::all() {
        let mut reader = ConfigReader::new(source, scope);
        ecosystem.tooling().read_config(&mut reader);
        readers.insert(ecosystem, reader);
    }
    readers
}

/// Moves out the registries that have been found so far.
fn take_registries(
    readers: &mut BTreeMap<Ecosystem, ConfigReader<'_>>,
) -> Vec<(Ecosystem, NamedRegistry)> {
    let mut named = Vec::new();
    for (ecosystem, reader) in readers {
        for registry in reader.found.registries.drain(..) {
            named.push((*ecosystem, registry));
        }
    }
    named
}

/// Asks each tool whose main registry is not set, or that has a login for its default one.
fn add_defaults(
    ecosystem: Ecosystem,
    reader: &mut ConfigReader<'_>,
    run_probe: &mut RunProbe<'_>,
) -> Result<()> {
    for probe in ecosystem.tooling().default_probes() {
        let mut logins = reader.found.logins_for_defaults.clone();
        logins.retain(|(name, _)| *name == probe.name);
        if reader.found.skipped_probes.contains(probe.name) && logins.is_empty() {
            continue;
        }
        for answer in run_probe(probe)? {
            (probe.read_answer)(reader, &answer);
            for (_, login) in &logins {
                reader.add_login(&answer, Fit::Inferred, Some(login.clone()));
            }
        }
    }
    Ok(())
}

/// Returns the words that `cofferdam trust` shows. They are stored, so they must not change.
fn describe(ecosystem: Ecosystem, registry: &NamedRegistry) -> String {
    format!("{ecosystem} packages from {}", registry.url)
}

impl Discovery {
    /// Takes over what the user's config gives the sandbox, and returns its logins.
    fn add_user_config(&mut self, ecosystem: Ecosystem, found: Findings) -> Vec<Login> {
        self.notices.extend(found.notices);
        self.sandbox_files.extend(found.sandbox_files);
        self.system_files.extend(found.system_files);
        self.sandbox_variables.extend(found.sandbox_variables);
        for (name, value) in ecosystem.tooling().timeout_variables() {
            self.sandbox_variables.insert((*name).to_owned(), (*value).to_owned());
        }
        self.authorities.extend(found.authorities);
        self.login_files.extend(found.login_files);
        found.logins
    }

    /// Adds a registry with the closest of `logins`, unless it is listed already or cannot be served.
    fn add_registry(
        &mut self,
        source: &dyn ConfigSource,
        ecosystem: Ecosystem,
        named: NamedRegistry,
        logins: &[Login],
    ) {
        let login = Login::closest(logins, &named).map(|login| &login.authorization);
        let NamedRegistry { url, only_checksums, indexes, .. } = named;
        let host = url.host_str().unwrap_or_default();
        // By any other name, its clients would send another Host than the gateway looks for.
        if source.is_loopback(host) && host != "127.0.0.1" {
            let port = url.port_or_known_default().unwrap_or_default();
            let notice = format!(
                "the registry {url} is on this machine; write its host as 127.0.0.1 to have it \
                 vetted, or open it as it is with `--reach {port}`"
            );
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
            return;
        }
        let is_same = |other: &&mut Registry| other.url == url && other.ecosystem == ecosystem;
        if let Some(same) = self.registries.iter_mut().find(is_same) {
            same.add_indexes(indexes);
            return;
        }
        let mut registry = Registry { only_checksums, indexes, ..Registry::new(ecosystem, url) };
        if let Some(login) = login {
            let url = &registry.url;
            if url.scheme() == "http" {
                self.notices.push(format!("your login for {url} is not sent over plain HTTP"));
            }
            self.secrets.push((format!("the login for {url}"), login.secret.clone()));
            match login.path_start.clone() {
                Some(after) => {
                    registry.path_login = Some(PathLogin { after, token: login.secret.clone() });
                }
                None => registry.login = Some(login.header.clone()),
            }
        }
        self.registries.push(registry);
    }
}

#[cfg(test)]
mod tests;
