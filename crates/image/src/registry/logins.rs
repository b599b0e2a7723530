//! Finds the user's login for a registry, where Docker and the containers tools keep it.

use std::{collections::BTreeMap, path::PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{Error, Result};
use gateway::registry_auth::Login;
use secrets::Secret;
use serde::Deserialize;
use workspace::{HostPrograms, secret_reply};

use super::{
    folders::{UserFolders, read_if_present},
    routes::Endpoint,
};
use crate::reference::Authority;

/// The user's name with which a helper says that its secret is an identity token.
const TOKEN_USER: &str = "<token>";
/// What a helper prints if it has no login for a server.
const NOT_FOUND: &str = "credentials not found";

/// The places in which logins are looked for.
pub(crate) struct Logins<'a> {
    files: Vec<PathBuf>,
    programs: &'a HostPrograms,
}

/// Docker's `config.json`, or an `auth.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoginFile {
    auths: BTreeMap<String, StoredLogin>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredLogin {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperReply {
    username: String,
    secret: String,
}

impl<'a> Logins<'a> {
    /// Credential helpers are taken from `programs`.
    pub(crate) fn new(folders: &UserFolders, programs: &'a HostPrograms) -> Self {
        Self { files: folders.login_files(), programs }
    }

    /// Returns the login for a repository. No error quotes a file or a helper's output.
    pub(super) fn find(&self, endpoint: &Endpoint) -> Result<Option<Login>> {
        let mut helper_error = None;
        for path in &self.files {
            let Some(text) = read_if_present(path)? else { continue };
            let file: LoginFile = serde_json::from_str(&text).map_err(|error| {
                Error::new(format!("{} has a fault in line {}", path.display(), error.line()))
                    .hint("correct that file")
            })?;
            let stored = file.stored_for(endpoint);
            if let Some(helper) = file.helper_for(&endpoint.server) {
                // A helper knows a server by the very text that the user logged in with.
                let url = stored.map(|(key, _)| key.to_owned()).filter(|key| key.contains("://"));
                match self.ask_helper(helper, &url.unwrap_or_else(|| endpoint.server.to_string())) {
                    Ok(Some(login)) => return Ok(Some(login)),
                    Ok(None) => {}
                    Err(error) => helper_error = Some(error),
                }
            }
            if let Some(login) = stored.and_then(|(_, stored)| stored.login()) {
                return Ok(Some(login));
            }
        }
        helper_error.map_or(Ok(None), Err)
    }

    fn ask_helper(&self, helper: &str, server: &str) -> Result<Option<Login>> {
        let program = format!("docker-credential-{helper}");
        let failed = || {
            Error::new(format!("{program} gave no login"))
                .hint(format!("to see why, run: echo {server} | {program} get"))
        };
        if helper.contains('/') {
            return Err(failed());
        }
        let mut command = self.programs.command(&program)?;
        command.arg("get");
        let (status, output) = secret_reply(command, &program, server)?;
        if !status.success() {
            let has_none = String::from_utf8_lossy(&output).contains(NOT_FOUND);
            return if has_none { Ok(None) } else { Err(failed()) };
        }
        let HelperReply { username, secret } =
            serde_json::from_slice(&output).map_err(|_| failed())?;
        Ok(match username.as_str() {
            _ if secret.is_empty() => None,
            TOKEN_USER => Some(Login::IdentityToken(Secret::new(secret))),
            _ => Some(Login::Password(Secret::new(format!("{username}:{secret}")))),
        })
    }
}

impl LoginFile {
    fn helper_for(&self, server: &Authority) -> Option<&str> {
        let mut own = self.cred_helpers.iter();
        let own = own.find(|(key, _)| Authority::within_url(key).as_ref() == Some(server));
        Some(own.map_or(self.creds_store.as_str(), |(_, helper)| helper))
            .filter(|name| !name.is_empty())
    }

    /// Returns the entry that fits best, with its key. A key is a server, a path on it, or a URL.
    fn stored_for(&self, endpoint: &Endpoint) -> Option<(&str, &StoredLogin)> {
        let repository = format!("{}/{}/", endpoint.server, endpoint.path);
        let closeness = |key: &str| {
            if repository.starts_with(&format!("{key}/")) {
                return Some(key.len());
            }
            let is_server = Authority::within_url(key).is_some_and(|server| {
                server == endpoint.server || is_index_of(&server, &endpoint.server)
            });
            (is_server && key.contains("://")).then_some(0)
        };
        let fitting = self.auths.iter().filter(|(key, _)| closeness(key).is_some());
        let (key, stored) = fitting.max_by_key(|(key, _)| closeness(key))?;
        Some((key, stored))
    }
}

/// Docker stores the login for its own registry under the host of that registry's former index.
fn is_index_of(stored: &Authority, server: &Authority) -> bool {
    let domain = stored.to_string();
    domain
        .strip_prefix("index.")
        .is_some_and(|domain| server.to_string() == format!("registry-1.{domain}"))
}

impl StoredLogin {
    fn login(&self) -> Option<Login> {
        if !self.registrytoken.is_empty() {
            return Some(Login::RegistryToken(Secret::new(&self.registrytoken)));
        }
        if !self.identitytoken.is_empty() {
            return Some(Login::IdentityToken(Secret::new(&self.identitytoken)));
        }
        if !self.password.is_empty() {
            return Some(Login::Password(Secret::new(format!(
                "{}:{}",
                self.username, self.password
            ))));
        }
        let pair = String::from_utf8(BASE64_STANDARD.decode(self.auth.trim()).ok()?).ok()?;
        pair.contains(':').then(|| Login::Password(Secret::new(pair)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_only_for_its_own_server_and_path() {
        let text = r#"{ "auths": { "a.test": {}, "a.test/team": {}, "https://b.test/v1/": {},
            "c.test/team": {}, "d.test:5000": {}, "https://index.e.test/v1/": {} } }"#;
        let file: LoginFile = serde_json::from_str(text).unwrap();
        for (server, path, key) in [
            ("a.test", "app", Some("a.test")),
            ("a.test", "team/app", Some("a.test/team")),
            ("a.test", "teams/app", Some("a.test")),
            ("b.test", "app", Some("https://b.test/v1/")),
            ("registry-1.e.test", "app", Some("https://index.e.test/v1/")),
            ("registry-1.f.e.test", "app", None),
            ("c.test", "app", None),
            ("d.test", "app", None),
            ("a.test:5000", "app", None),
            ("a.test.evil.test", "app", None),
        ] {
            let endpoint =
                Endpoint { server: Authority::parse(server).unwrap(), path: path.into() };
            assert_eq!(file.stored_for(&endpoint).map(|(key, _)| key), key, "{server}/{path}");
        }
    }
}
