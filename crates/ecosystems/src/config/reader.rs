//! Gathers what one ecosystem's config says, for either the user or the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use secrets::Secret;
use serde_json::Value;
use url::Url;

use super::{
    login::{Authorization, Fit, Login, NamedRegistry},
    proxy::{ProxyChoice, ProxySetting},
    source::ConfigSource,
    urls::without_logins,
};
use crate::yaml::Yaml;

/// Whose config is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    User,
    /// The project's config is untrusted. It is only files, since the variables are the user's.
    Project,
}

/// What one ecosystem's config says.
#[derive(Default)]
pub(crate) struct Findings {
    pub registries: Vec<NamedRegistry>,
    pub logins: Vec<Login>,
    /// Logins for whichever registry the probe of that name finds.
    pub logins_for_defaults: Vec<(&'static str, Authorization)>,
    /// The probes that need not run, because their tools' main registry is set.
    pub skipped_probes: BTreeSet<&'static str>,
    /// The PEM texts of the certificate authorities that the tools trust.
    pub authorities: Vec<String>,
    /// The proxies that the tools' own config sets.
    pub proxies: Vec<ProxySetting>,
    /// The files that exist to hold logins.
    pub login_files: Vec<PathBuf>,
    /// The files for the home inside the sandbox, by their paths in it.
    pub sandbox_files: Vec<(PathBuf, Vec<u8>)>,
    /// Copies of the system's own config files, by their whole paths, to show in their place.
    pub system_files: Vec<(PathBuf, Vec<u8>)>,
    /// The variables for the sandbox.
    pub sandbox_variables: BTreeMap<String, String>,
    /// Things to tell the user.
    pub notices: Vec<String>,
}

/// An ecosystem's view of the config of one scope, and what it has found there so far.
///
/// An ecosystem's code runs once for each scope. What belongs to the other scope reads as empty.
pub(crate) struct ConfigReader<'a> {
    /// The files and variables of both scopes.
    pub source: &'a dyn ConfigSource,
    pub scope: Scope,
    pub found: Findings,
}

// Reading files and variables.
impl<'a> ConfigReader<'a> {
    pub(crate) fn new(source: &'a dyn ConfigSource, scope: Scope) -> Self {
        Self { source, scope, found: Findings::default() }
    }

    /// Returns the text of a file of the user's.
    pub(crate) fn user_file(&self, path: impl AsRef<Path>) -> String {
        match self.scope {
            Scope::User => self.source.user_file(path.as_ref()),
            Scope::Project => String::new(),
        }
    }

    /// Returns the text of a file in the project.
    pub(crate) fn project_file(&self, name: &str) -> String {
        match self.scope {
            Scope::User => String::new(),
            Scope::Project => self.source.project_file(name),
        }
    }

    /// Returns the text of the user's file or of the project's, whichever is in scope.
    pub(crate) fn user_or_project_file(&self, user_path: &Path, project_name: &str) -> String {
        match self.scope {
            Scope::User => self.user_file(user_path),
            Scope::Project => self.project_file(project_name),
        }
    }

    /// Returns the text of a file of the user's that exists to hold logins, and has it hidden.
    pub(crate) fn login_file(&mut self, path: PathBuf) -> String {
        let text = self.user_file(&path);
        if !text.is_empty() {
            self.found.login_files.push(path);
        }
        text
    }

    /// Returns the value of a variable of the user's, unless it is empty.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = self.source.variable(name)?.into_string().ok()?;
        if self.scope == Scope::Project || value.is_empty() {
            return None;
        }
        Some(value)
    }

    /// Returns the path that a variable names, or else `default`.
    pub(crate) fn path_from_variable(&self, name: &str, default: PathBuf) -> PathBuf {
        self.variable(name).map_or(default, PathBuf::from)
    }

    /// Does the same in either scope, but passes over a path in the project, whose files are not the
    /// user's.
    pub(crate) fn user_path(&self, variable: &str, default: PathBuf) -> PathBuf {
        let named = self.source.variable(variable).map(PathBuf::from);
        named
            .filter(|path| path.is_absolute() && !self.source.is_in_project(path))
            .unwrap_or(default)
    }

    /// Replaces each `${NAME}` with the user's variable, in either scope.
    pub(crate) fn expand(&self, text: &str) -> String {
        let mut parts = text.split("${");
        let mut result = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (reference, rest) = part.split_once('}').unwrap_or((part, ""));
            let name = reference.split([':', '-', '?']).next().unwrap_or(reference);
            let value = self.source.variable(name).unwrap_or_default();
            result.push_str(value.to_str().unwrap_or_default());
            result.push_str(rest);
        }
        result
    }

    /// Returns the URL that `stated` stands for, with no login. A project's variables are not
    /// expanded, since one in a URL would carry its value to the registry.
    pub(crate) fn resolve_url(&self, stated: &str) -> String {
        match self.scope {
            Scope::User => without_logins(&self.expand(stated)),
            Scope::Project => without_logins(stated),
        }
    }

    /// Creates a login that is `scheme` and then `stated`, with its variables expanded.
    pub(crate) fn token(&self, scheme: &str, stated: &str) -> Option<Authorization> {
        let token = self.expand(stated);
        Authorization::new(format!("{scheme} {token}"), &token, stated)
    }

    /// Parses YAML. If it is not valid, the user is told so, and it reads as empty.
    pub(crate) fn parse_yaml(&mut self, text: &str, shown_name: &str) -> Yaml {
        let Ok(yaml) = Yaml::parse(text) else {
            let notice =
                format!("{shown_name} cannot be parsed, so its registries and logins are not used");
            self.found.notices.push(notice);
            return Yaml::default();
        };
        yaml
    }

    /// Parses TOML. If it is not valid, the user is told so, and it reads as null.
    pub(crate) fn parse_toml(&mut self, text: &str, shown_name: &str) -> Value {
        let Ok(values) = toml::from_str(text) else {
            let notice = format!("{shown_name} is not valid TOML, so its registries are not open");
            self.found.notices.push(notice);
            return Value::Null;
        };
        values
    }
}

// Recording what was found.
impl ConfigReader<'_> {
    /// Records a registry, and any login in its URL. Anything but an HTTP URL is passed over.
    pub(crate) fn add_registry(&mut self, stated: &str) {
        if let Some(registry) = self.parse_registry(stated) {
            self.found.registries.push(registry);
        }
    }

    /// Records a registry that replaces the default which each of `probes` would find.
    pub(crate) fn add_main_registry(&mut self, stated: &str, probes: &[&'static str]) {
        self.found.skipped_probes.extend(probes);
        self.add_registry(stated);
    }

    /// Records a registry, with those of its indexes that the config names.
    pub(crate) fn add_registry_with_indexes(&mut self, stated: &str, indexes: Vec<String>) {
        if let Some(registry) = self.parse_registry(stated) {
            self.found.registries.push(NamedRegistry { indexes, ..registry });
        }
    }

    /// Records a database of checksums, which serves no packages.
    pub(crate) fn add_checksum_database(&mut self, stated: &str) {
        if let Some(registry) = self.parse_registry(stated) {
            self.found.registries.push(NamedRegistry { only_checksums: true, ..registry });
        }
    }

    /// Reads a registry's URL, and records any login in it.
    fn parse_registry(&mut self, stated: &str) -> Option<NamedRegistry> {
        let resolved = self.resolve_url(stated);
        let url = Url::parse(&format!("{}/", resolved.trim_end_matches('/'))).ok()?;
        if !url.scheme().starts_with("http") || url.query().is_some() {
            return None;
        }
        self.add_login(url.as_str(), Fit::Stated, self.login_in_url(stated));
        let is_from_project = self.scope == Scope::Project;
        Some(NamedRegistry { url, only_checksums: false, is_from_project, indexes: Vec::new() })
    }

    fn login_in_url(&self, stated: &str) -> Option<Authorization> {
        let url = Url::parse(&self.expand(stated)).ok()?;
        let user = percent_decode_str(url.username()).decode_utf8_lossy();
        let password = percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy();
        Authorization::basic(&user, &password, stated)
    }

    /// Records a login for the registries at `url`, if there is one.
    pub(crate) fn add_login(&mut self, url: &str, fit: Fit, authorization: Option<Authorization>) {
        if let Some(authorization) = authorization {
            self.found.logins.push(Login::new(url, fit, authorization));
        }
    }

    /// Records the proxy for the registries at `place`, which is `SCHEME://` or `SCHEME://HOST`. With
    /// `None`, they are reached directly. The project has no say in this.
    pub(crate) fn add_proxy(&mut self, place: &str, proxy_url: Option<&str>) {
        let choice = match proxy_url {
            Some(url) => ProxyChoice::Through(Secret::new(url)),
            None => ProxyChoice::Direct,
        };
        if self.scope == Scope::User {
            self.found.proxies.push(ProxySetting { place: place.to_lowercase(), choice });
        }
    }

    /// Records the certificate authorities in some PEM. The project has no say in whom the gateway
    /// trusts, so its own are dropped.
    pub(crate) fn add_authorities(&mut self, pem: String) {
        if self.scope == Scope::User {
            self.found.authorities.push(pem);
        }
    }

    /// Records the certificate authorities in a file. A relative path starts at the home.
    pub(crate) fn add_authority_file(&mut self, path: &str) {
        let path = self.source.home().join(path.strip_prefix("~/").unwrap_or(path));
        self.add_authorities(self.user_file(path));
    }

    /// Gives the sandbox a file in its home, with the logins taken out of any URLs.
    pub(crate) fn add_sandbox_file(&mut self, path: impl Into<PathBuf>, text: &str) {
        self.found.sandbox_files.push((path.into(), without_logins(text).into()));
    }

    /// Shows the sandbox `text` in place of one of the system's files, with the logins taken out of
    /// any URLs.
    pub(crate) fn replace_system_file(&mut self, path: PathBuf, text: &str) {
        self.found.system_files.push((path, without_logins(text).into()));
    }

    /// Gives the sandbox a variable, with the logins taken out of any URLs.
    pub(crate) fn add_sandbox_variable(&mut self, name: &str, value: &str) {
        self.found.sandbox_variables.insert(name.to_owned(), without_logins(value));
    }

    /// Gives the sandbox a variable of the user's, if it is set, and returns its full value.
    pub(crate) fn pass_variable(&mut self, name: &str) -> Option<String> {
        let value = self.variable(name)?;
        self.add_sandbox_variable(name, &value);
        Some(value)
    }
}
