//! What package managers' config says, gathered for the user or for the project.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use policy::{Ecosystem, Secret};
use url::Url;

use crate::{Site, environment::Environment};

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    User,
    /// Untrusted. It has files only: variables are the user's.
    Project,
}

pub(super) struct Named {
    pub ecosystem: Ecosystem,
    pub url: Url,
    pub only_checksums: bool,
}

pub(super) struct Login {
    ecosystem: Ecosystem,
    /// A URL with no scheme, ending in a slash. The login is for all that begins with it.
    pub place: String,
    pub header: Secret,
    pub secret: Secret,
    /// Where the secret is from, to tell the user.
    origin: String,
}

impl Named {
    pub(super) fn describe(&self) -> String {
        format!("{} packages from {}", self.ecosystem, self.url)
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.url.host_str().and_then(policy::Host::parse).is_some_and(|host| host.is_loopback())
    }
}

impl Login {
    pub(super) fn describe(&self) -> String {
        format!("a login for {} from {}", self.place, self.origin)
    }

    pub(super) fn fits(&self, named: &Named) -> bool {
        self.ecosystem == named.ecosystem && place_of(named.url.as_str()).starts_with(&self.place)
    }
}

fn place_of(url: &str) -> String {
    format!(
        "{}/",
        without_logins(url).split_once("//").map_or(url, |(_, rest)| rest).trim_end_matches('/')
    )
}

/// The text with no `user:password@` in any URL.
pub(super) fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let authority = part
            .split(|c: char| c.is_whitespace() || "/\"'".contains(c))
            .next()
            .unwrap_or_default();
        format!("{text}://{}", &part[authority.rfind('@').map_or(0, |at| at + 1)..])
    })
}

/// Puts in the host's variables for `${NAME}`.
pub(super) fn expand(text: &str) -> String {
    let mut parts = text.split("${");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let (name, rest) = part.split_once('}').unwrap_or((part, ""));
        text + &env::var(name.split([':', '-', '?']).next().unwrap_or(name)).unwrap_or_default()
            + rest
    })
}

/// The `key = value` lines of an INI file, with indented lines joined to the one before.
pub(super) fn pairs(text: &str) -> Vec<(String, String)> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';', '['])) {
        let is_continued = line.starts_with([' ', '\t']) && line.trim_start().starts_with("http");
        match (
            line.split_once('=').filter(|_| !is_continued).or(line.split_once(": ")),
            pairs.last_mut(),
        ) {
            (Some((key, value)), _) => {
                pairs.push((key.trim().into(), value.trim().trim_matches(['"', '\'']).into()))
            }
            (None, Some((_, value))) if line.starts_with([' ', '\t']) => {
                *value += &format!(" {}", line.trim())
            }
            _ => {}
        }
    }
    pairs
}

pub(super) struct Reading<'a> {
    pub site: &'a Site,
    pub scope: Scope,
    pub registries: Vec<Named>,
    pub logins: Vec<Login>,
    /// The tools whose main registry is set, so that they need not be asked for their default.
    pub settled: BTreeSet<&'static str>,
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub variables: Environment,
    pub notices: Vec<String>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(site: &'a Site, scope: Scope) -> Self {
        let (registries, logins, settled, files, variables, notices) = Default::default();
        Self { site, scope, registries, logins, settled, files, variables, notices }
    }

    /// `own` is the user's file, and `in_project` the project's. Empty if there is none.
    pub(super) fn text(&self, own: PathBuf, in_project: &str) -> String {
        match self.scope {
            Scope::User => read(&own),
            Scope::Project => self.project_text(in_project),
        }
    }

    /// A link could make any file of the user's the project's config.
    pub(super) fn project_text(&self, name: &str) -> String {
        let path = self.site.project.root.join(name);
        let is_plain =
            self.scope == Scope::Project && path.canonicalize().is_ok_and(|real| real == path);
        if is_plain { read(&path) } else { String::new() }
    }

    /// Also passes it in, without any login.
    pub(super) fn pass(&mut self, name: &str) -> Option<String> {
        let value = self.variable(name)?;
        self.variables.insert(name.into(), without_logins(&value).into());
        Some(value)
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok().filter(|value| self.scope == Scope::User && !value.is_empty())
    }

    pub(super) fn carry(&mut self, path: &str, text: &str) {
        self.files.push((path.into(), without_logins(text).into()));
    }

    /// Anything but an HTTP URL is passed over. `settles` lists the tools whose main registry it is.
    pub(super) fn registry(
        &mut self,
        ecosystem: Ecosystem,
        stated: &str,
        settles: &[&'static str],
    ) {
        self.settled.extend(settles);
        // In the project, a variable in the URL itself would carry its value to the registry.
        let bare = if self.scope == Scope::User {
            without_logins(&expand(stated))
        } else {
            without_logins(stated)
        };
        let Some(url) = Url::parse(&format!("{}/", bare.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme().starts_with("http") && url.query().is_none())
        else {
            return;
        };
        if let Ok(full) = Url::parse(&expand(stated))
            .as_ref()
            .map(|full| [full.username(), full.password().unwrap_or_default()])
            && full != ["", ""]
        {
            let [user, password] = full.map(|part| percent_decode_str(part).decode_utf8_lossy());
            self.basic_login(ecosystem, url.as_str(), &user, &password, stated);
        }
        self.registries.push(Named { ecosystem, url, only_checksums: false });
    }

    pub(super) fn basic_login(
        &mut self,
        ecosystem: Ecosystem,
        url: &str,
        user: &str,
        password: &str,
        stated: &str,
    ) {
        let header = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
        self.login(
            ecosystem,
            url,
            header,
            if password.is_empty() { user } else { password },
            stated,
        );
    }

    /// `stated` is the text that the secret came from.
    pub(super) fn login(
        &mut self,
        ecosystem: Ecosystem,
        url: &str,
        header: String,
        secret: &str,
        stated: &str,
    ) {
        let variables: Vec<_> = stated
            .split("${")
            .skip(1)
            .filter_map(|rest| Some(format!("your ${}", rest.split_once('}')?.0)))
            .collect();
        let origin = if variables.is_empty() { "the file".into() } else { variables.join(" and ") };
        if !secret.is_empty() {
            self.logins.push(Login {
                ecosystem,
                place: place_of(url),
                header: Secret::new(header),
                secret: Secret::new(secret),
                origin,
            });
        }
    }

    /// pip, uv and Go take logins from there.
    pub(super) fn netrc(&mut self, ecosystem: Ecosystem) {
        let path =
            self.variable("NETRC").map_or(self.site.places.home.join(".netrc"), PathBuf::from);
        let text = self.text(path, "");
        let words: Vec<_> = text.split_whitespace().collect();
        for entry in words.split(|word| ["machine", "default"].contains(word)) {
            let after = |key| entry.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1]);
            if let (Some(host), Some(user), Some(password)) =
                (entry.first(), after("login"), after("password"))
            {
                self.basic_login(ecosystem, &format!("//{host}"), user, password, "");
            }
        }
    }

    /// A TOML file's values, and its text with only the dotted keys in `kept`. `*` is any key.
    pub(super) fn toml(
        &mut self,
        text: &str,
        name: &str,
        kept: &[&str],
    ) -> (serde_json::Value, String) {
        fn prune(table: &mut dyn toml_edit::TableLike, kept: &[&str]) {
            let keys: Vec<_> = table.iter().map(|(key, _)| key.to_owned()).collect();
            for key in keys {
                let steps = kept.iter().map(|path| path.split_once('.').unwrap_or((path, "")));
                let below: Vec<_> = steps
                    .filter(|(step, _)| *step == key || *step == "*")
                    .map(|(_, rest)| rest)
                    .collect();
                match table.get_mut(&key).and_then(toml_edit::Item::as_table_like_mut) {
                    _ if below.contains(&"") => {}
                    Some(inner) if !below.is_empty() => prune(inner, &below),
                    _ => drop(table.remove(&key)),
                }
            }
        }
        let (Ok(values), Ok(mut document)) =
            (toml::from_str(text), text.parse::<toml_edit::DocumentMut>())
        else {
            self.notices.push(format!("{name} is not valid TOML, so its registries are not open"));
            return Default::default();
        };
        prune(document.as_table_mut(), kept);
        // A comment may hold an old token.
        let text = document.to_string();
        (
            values,
            text.lines()
                .map(|line| line.split(" #").next().unwrap_or(line))
                .filter(|line| !line.trim_start().starts_with('#'))
                .map(|line| format!("{line}\n"))
                .collect(),
        )
    }
}

fn read(path: &Path) -> String {
    let bytes = path
        .metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() <= LARGEST_FILE)
        .and_then(|_| fs::read(path).ok());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').to_owned()
}
