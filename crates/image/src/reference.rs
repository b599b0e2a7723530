//! The name of an image in a registry, as Docker reads it.

use std::{fmt, str::FromStr};

use common::Error;
use policy::Host;

use crate::oci::Digest;

const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;
const DEFAULT_TAG: &str = "latest";

/// `[HOST[:PORT]/]PATH[:TAG][@DIGEST]`. With no host, it is a *short name*.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub(crate) registry: Option<Authority>,
    /// The repository's path in the registry.
    pub(crate) path: String,
    tag: Option<String>,
    pub(crate) digest: Option<Digest>,
}

/// A registry's host, and its port if one is stated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Authority {
    pub host: Host,
    pub port: Option<u16>,
}

impl Authority {
    /// Parses `HOST[:PORT]`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (host, port) = Host::split_port(text);
        let port = match port {
            Some(port) => Some(port.parse().ok().filter(|port| *port != 0)?),
            None => None,
        };
        Some(Self { host: Host::parse(host)?, port })
    }

    /// Parses the same where a configuration may have put a scheme before it, and a path after it.
    pub(crate) fn within_url(text: &str) -> Option<Self> {
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        Self::parse(rest.split('/').next()?)
    }
}

impl fmt::Display for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.host),
            None => write!(f, "{}", self.host),
        }
    }
}

impl Reference {
    /// Returns the name without its tag and digest.
    pub(crate) fn repository(&self) -> String {
        match &self.registry {
            Some(registry) => format!("{registry}/{}", self.path),
            None => self.path.clone(),
        }
    }

    /// Returns what to ask a registry for. A digest counts for more than a tag.
    pub(crate) fn version(&self) -> String {
        match &self.digest {
            Some(digest) => digest.to_string(),
            None => self.tag.as_deref().unwrap_or(DEFAULT_TAG).to_owned(),
        }
    }

    /// Returns the same tag or digest in another repository, whose name begins with its host.
    pub(crate) fn moved_to(&self, repository: &str) -> Option<Self> {
        let (registry, path) = repository.split_once('/')?;
        let registry = Authority::parse(registry)?;
        is_path(path).then(|| Self { registry: Some(registry), path: path.into(), ..self.clone() })
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).map_err(|reason| {
            Error::new(format!("`{text:.300}` is not the name of an image: {reason}")).hint(
                "write HOST[:PORT]/NAME[:TAG], HOST/NAME@sha256:DIGEST, oci:PATH or docker-archive:PATH",
            )
        })
    }
}

fn parse(text: &str) -> Result<Reference, String> {
    if text.contains("://") {
        return Err("it has no scheme before it".into());
    }
    let (rest, digest) = match text.split_once('@') {
        Some((rest, digest)) => (rest, Some(digest.parse().map_err(|error: Error| error.cause)?)),
        None => (text, None),
    };
    let (name, tag) = match rest.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag.to_owned())),
        _ => (rest, None),
    };
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("a name has at most {MAX_NAME_BYTES} characters"));
    }
    if !tag.as_deref().is_none_or(is_tag) {
        return Err(format!("a tag is 1 to {MAX_TAG_BYTES} letters, digits, `_`, `.` and `-`"));
    }
    let (registry, path) = match name.split_once('/') {
        Some((first, path)) if looks_like_host(first) => {
            (Some(Authority::parse(first).ok_or("its host or port is not valid")?), path)
        }
        _ => (None, name),
    };
    if !is_path(path) {
        return Err("a name is lower-case words, joined by `/`, `.`, `_` or `-`".into());
    }
    Ok(Reference { registry, path: path.to_owned(), tag, digest })
}

/// Docker takes a name's first part for a host only if it could not be a part of a plain name.
fn looks_like_host(part: &str) -> bool {
    part == "localhost" || part.contains(|c: char| c == '.' || c == ':' || c.is_ascii_uppercase())
}

fn is_path(path: &str) -> bool {
    path.split('/').all(is_path_component)
}

fn is_path_component(component: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator =
        |text: &str| [".", "_", "__"].contains(&text) || text.bytes().all(|byte| byte == b'-');
    component.starts_with(is_letter)
        && component.ends_with(is_letter)
        && component.split(is_letter).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=MAX_TAG_BYTES).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(is_allowed)
}

/// Writes it whole, with the default tag if it has neither a tag nor a digest.
impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.digest.is_some() { '@' } else { ':' };
        write!(f, "{}{separator}{}", self.repository(), self.version())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_as_docker_splits_it() {
        let digest = Digest::of(b"").to_string();
        for (text, registry, path, version) in [
            ("debian", None, "debian", "latest"),
            ("team/app:V1.2-b_", None, "team/app", "V1.2-b_"),
            ("images.test:5000", None, "images.test", "5000"),
            ("Images.test:5000/a__b/c--d", Some("images.test:5000"), "a__b/c--d", "latest"),
            ("localhost/app:1", Some("localhost"), "app", "1"),
            ("[::1]:5000/app", Some("[::1]:5000"), "app", "latest"),
            (&format!("images.test/app:1@{digest}"), Some("images.test"), "app", &digest),
        ] {
            let reference: Reference = text.parse().unwrap();
            let found = reference.registry.as_ref().map(Authority::to_string);
            assert_eq!((found.as_deref(), &*reference.path), (registry, path), "{text}");
            assert_eq!(reference.version(), version);
            let again: Reference = reference.to_string().parse().unwrap();
            assert_eq!(again.to_string(), reference.to_string());
        }
    }

    #[test]
    fn nothing_that_could_change_a_url_is_a_name() {
        let names = "App app: :1 a//b /a a/ a..b a___b -a a.test/../b a.test/b?c a.test/b:1#c \
            a.test/b:.. a.test:0/b a.test:70000/b u@a.test/b https://a.test/b a@sha256:00 0x7f.1/a";
        let long = "a".repeat(256);
        for text in names.split_whitespace().chain(["", "a b", "a\n", &long]) {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
