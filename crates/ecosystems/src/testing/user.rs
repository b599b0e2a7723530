//! Shows what comes of a user's and a project's config, in a form that is easy to compare.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::FakeConfig;
use crate::{
    config::ProxyChoice,
    registries::{Discovery, Registry, discover, requested_by_project},
};

/// A user with some files and variables.
pub struct FakeUser {
    config: FakeConfig,
    /// What every probe of this name answers.
    pub probe: (&'static str, &'static str),
}

impl FakeUser {
    /// `files` are by their paths in the home, and `variables` is like `A=1 B=2`.
    pub fn new(files: &[(&str, &str)], variables: &str) -> Self {
        let variables = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let config = FakeConfig {
            files: files.iter().map(|(path, text)| (path.into(), (*text).to_owned())).collect(),
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        };
        Self { config, probe: ("", "") }
    }

    /// Describes each open registry as its URL, with its login after it if it has one.
    pub fn registries(&self) -> Vec<String> {
        self.discover(&[]).registries.iter().map(describe).collect()
    }

    /// Does the same once the project is trusted.
    pub fn registries_with_trust(&self) -> Vec<String> {
        self.discover(&self.asked_by_project()).registries.iter().map(describe).collect()
    }

    /// Returns what `cofferdam trust` would show.
    pub fn asked_by_project(&self) -> Vec<String> {
        requested_by_project(&self.config)
    }

    /// Returns how each open registry is reached.
    pub fn proxies(&self) -> Vec<Option<ProxyChoice>> {
        self.discover(&[]).registries.into_iter().map(|registry| registry.proxy).collect()
    }

    pub fn notices(&self) -> String {
        self.discover(&[]).notices.join("\n")
    }

    /// Returns the text of all the files that the sandbox is given.
    pub fn seen_inside(&self) -> String {
        let files = self.discover(&[]).sandbox_files;
        files.iter().map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect()
    }

    fn discover(&self, trusted: &[String]) -> Discovery {
        let (name, answer) = self.probe;
        discover(&self.config, trusted, &mut |probe| {
            Ok(if probe.name == name { vec![answer.to_owned()] } else { Vec::new() })
        })
        .unwrap()
    }
}

fn describe(registry: &Registry) -> String {
    let Some(login) = &registry.login else { return registry.url.to_string() };
    let shown = match login.expose().strip_prefix("Basic ") {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).unwrap()).unwrap(),
        None => login.expose().to_owned(),
    };
    format!("{} {shown}", registry.url)
}
