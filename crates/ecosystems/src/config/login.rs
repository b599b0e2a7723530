//! The logins that package managers keep, and which of them a registry gets.

use base64::{Engine, engine::general_purpose::STANDARD};
use secrets::Secret;
use url::Url;

use super::urls::without_logins;

/// A registry that some config names.
pub(crate) struct NamedRegistry {
    /// Its URL, with no login and with a slash at the end.
    pub url: Url,
    /// Whether it is a database of checksums, which serves no packages.
    pub only_checksums: bool,
    /// Whether it is the project's config that names it, and not the user's.
    pub is_from_project: bool,
    /// The indexes in it that the config names, in a form that only its protocol reads.
    pub indexes: Vec<String>,
}

/// A token that is sent in the path of a URL, as `t/TOKEN/`.
#[derive(Clone, Debug, PartialEq)]
pub struct PathLogin {
    /// The start of the path, after which it goes. It begins and ends with a slash.
    pub(crate) after: String,
    /// The token.
    pub token: Secret,
}

impl PathLogin {
    /// Returns `url` with the token in it, or `None` if its path has no place for it.
    pub fn add_to(&self, url: &Url) -> Option<Url> {
        let rest = url.path().strip_prefix(&self.after)?;
        let mut private = url.clone();
        private.set_path(&format!("{}t/{}/{rest}", self.after, self.token.expose()));
        Some(private)
    }
}

/// What is sent to log in.
#[derive(Clone)]
pub(crate) struct Authorization {
    /// The whole value of the `Authorization` header.
    pub header: Secret,
    /// The token or password in it.
    pub secret: Secret,
    /// Where the secret is from, in words for the user.
    pub origin: String,
    /// If set, the secret is sent in the path, after this start of it, and the header is not sent.
    pub path_start: Option<String>,
}

impl Authorization {
    /// Returns `None` if the secret is empty. `stated` is the text in the config that the secret
    /// came from, which may name variables.
    pub(crate) fn new(header: String, secret: &str, stated: &str) -> Option<Self> {
        if secret.is_empty() {
            return None;
        }
        Some(Self {
            header: Secret::new(header),
            secret: Secret::new(secret),
            origin: origin(stated),
            path_start: None,
        })
    }

    /// Creates a login whose token is sent in the path, after `path_start`.
    pub(crate) fn in_path(path_start: &str, token: &str, stated: &str) -> Option<Self> {
        let login = Self::new(String::new(), token, stated)?;
        Some(Self { path_start: Some(path_start.to_owned()), ..login })
    }

    /// Creates a login for HTTP's basic scheme. With no password, the user's name is the secret.
    pub(crate) fn basic(user: &str, password: &str, stated: &str) -> Option<Self> {
        let header = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
        let secret = if password.is_empty() { user } else { password };
        Self::new(header, secret, stated)
    }
}

fn origin(stated: &str) -> String {
    let mut variables = Vec::new();
    for rest in stated.split("${").skip(1) {
        if let Some((name, _)) = rest.split_once('}') {
            variables.push(format!("your ${name}"));
        }
    }
    if variables.is_empty() { "the file".into() } else { variables.join(" and ") }
}

/// How closely a login is tied to its place, from the loosest to the closest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    /// It is for any registry that the user names, as `default` in `.netrc` is.
    Anywhere,
    /// It was stated without a place, or for only some of the registry's packages.
    Inferred,
    /// It is for a host at any port, as `machine` in `.netrc` is.
    Host,
    /// It was stated for exactly this place.
    Stated,
}

/// A login, with the registries that it is for.
pub(crate) struct Login {
    /// A URL with no scheme, ending in a slash. The login is for all URLs that begin with it.
    place: String,
    fit: Fit,
    pub authorization: Authorization,
}

impl Login {
    pub(crate) fn new(url: &str, fit: Fit, authorization: Authorization) -> Self {
        Self { place: place(url), fit, authorization }
    }

    /// Returns the words that `cofferdam trust` shows. They are stored, so they must not change.
    pub(crate) fn describe(&self) -> String {
        format!("a login for {} from {}", self.place, self.authorization.origin)
    }

    /// Returns the login that fits `registry` most closely. Of equals, the last one wins.
    pub(crate) fn closest<'a>(logins: &'a [Self], registry: &NamedRegistry) -> Option<&'a Self> {
        let fitting = logins.iter().filter(|login| login.fits(registry));
        fitting.max_by_key(|login| (login.fit, login.place.len()))
    }

    fn fits(&self, registry: &NamedRegistry) -> bool {
        match self.fit {
            // `trust` shows a project's registry, but not that this login would go there.
            Fit::Anywhere => !registry.is_from_project,
            Fit::Host => registry.url.host_str() == Some(self.place.trim_end_matches('/')),
            Fit::Inferred | Fit::Stated => place(registry.url.as_str()).starts_with(&self.place),
        }
    }
}

fn place(url: &str) -> String {
    let bare = without_logins(url);
    let without_scheme = bare.split_once("//").map_or(url, |(_, rest)| rest);
    format!("{}/", without_scheme.trim_end_matches('/'))
}
