//! Sends requests, tries them again, and decides where a reply may lead.
//!
//! A registry chooses the URLs of its token service and of its redirects. Such a URL must use TLS
//! and lead to a public address, unless the user has named its server. A login never follows a
//! redirect to another server.

use std::{thread, time::Duration};

use common::{Error, Result};
use gateway::session::{Reply, Request, SendError, Session};
use policy::{Host, Rule};
use secrets::Secret;
use url::Url;

use super::{config_files::RegistryConfig, folders::UserFolders};
use crate::reference::Authority;

const MAX_REDIRECTS: usize = 10;
/// The pauses before the second and the third attempt.
pub(super) const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A server that asks for a longer pause is not tried again.
const MAX_PAUSE: Duration = Duration::from_secs(10);
/// The hint for whatever only an image that the user has named may do.
pub(super) const TRUST_HINT: &str = "the project names it, so it gets no login and no private address; `cofferdam trust` changes that";

/// Who gave the name that is being pulled.
#[derive(Clone)]
pub(crate) enum Namer {
    /// The user, or a project that they trust.
    User,
    /// A project that is not trusted. Its names lead only to public addresses, get no login, and
    /// obey these `deny` rules.
    Project(Vec<Rule>),
}

/// The connections of one pull.
pub(crate) struct Transport {
    session: Session,
    pub(crate) config: RegistryConfig,
    pub(super) is_named_by_user: bool,
}

/// A request, before any redirect.
#[derive(Clone)]
pub(super) struct Call<'a> {
    /// The server that the pull was directed to.
    pub home: &'a Authority,
    pub url: Url,
    /// The `Authorization` header, for the server of `url` alone.
    pub authorization: Option<Secret>,
    pub headers: Vec<(&'static str, String)>,
    /// A body that makes it a POST. It follows no redirect.
    pub form: Option<Secret>,
}

/// The reply at the end of any redirects.
pub(super) struct Answer<'a> {
    pub reply: Reply<'a>,
    /// Whether it came from the server that was first asked.
    pub is_from_first_server: bool,
}

impl<'a> Call<'a> {
    /// Makes a GET with no login.
    pub(super) fn get(home: &'a Authority, url: Url) -> Self {
        Self { home, url, authorization: None, headers: Vec::new(), form: None }
    }
}

impl Transport {
    /// Reads the host's configuration. No connection is made yet.
    pub(crate) fn new(folders: &UserFolders, namer: &Namer) -> Result<Self> {
        let config = RegistryConfig::load(folders)?;
        let deny = match namer {
            Namer::User => Vec::new(),
            Namer::Project(deny) => deny.clone(),
        };
        let folders = folders.clone();
        let authorities = Box::new(move |host: &Host, port| folders.authorities(host, port));
        let session = Session::new(deny, authorities)?;
        Ok(Self { session, config, is_named_by_user: matches!(namer, Namer::User) })
    }

    /// Returns the URL of a registry's API. It is plain HTTP only if the user allows that, and the
    /// server does not speak TLS. A certificate that is not trusted is no reason to do without.
    pub(super) fn api_url(&self, server: &Authority) -> Result<Url> {
        let with_scheme = |scheme| {
            Url::parse(&format!("{scheme}://{server}/v2/"))
                .map_err(|_| Error::new(format!("{server} fits in no URL")).hint("check the name"))
        };
        let secure = with_scheme("https")?;
        if self.config.allows_plain_http(server)
            && let Err(SendError::Unreachable(_)) =
                self.send_once(&Call::get(server, secure.clone()))
        {
            return with_scheme("http");
        }
        Ok(secure)
    }

    /// Sends a request, and follows its redirects.
    pub(super) fn send(&self, mut call: Call<'_>) -> Result<Answer<'_>> {
        let first_origin = call.url.origin();
        for _ in 0..=MAX_REDIRECTS {
            self.check_scheme(&call.url)?;
            let reply = self.send_with_retries(&call)?;
            let is_redirect =
                matches!(reply.status(), 301..=303 | 307 | 308) && call.form.is_none();
            let location = reply.headers("location").next().map(|location| call.url.join(location));
            let Some(Ok(next)) = location.filter(|_| is_redirect) else {
                return Ok(Answer {
                    reply,
                    is_from_first_server: call.url.origin() == first_origin,
                });
            };
            if next.origin() != first_origin {
                call.authorization = None;
            }
            call.url = next;
        }
        Err(Error::new(format!("{} redirects without end", call.home)).hint("tell its owner"))
    }

    fn check_scheme(&self, url: &Url) -> Result<()> {
        let allows_plain =
            server_of(url).is_some_and(|server| self.config.allows_plain_http(&server));
        if url.scheme() == "https" || (url.scheme() == "http" && allows_plain) {
            return Ok(());
        }
        let place = shown(url);
        Err(Error::new(format!(
            "a reply leads to {}://{place}, which does not use TLS",
            url.scheme()
        ))
        .hint(insecure_hint(&place)))
    }

    fn send_with_retries(&self, call: &Call<'_>) -> Result<Reply<'_>> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let outcome = self.send_once(call);
            match pauses.next().and_then(|usual| pause_after(&outcome, usual)) {
                Some(pause) => thread::sleep(pause),
                None => return outcome.map_err(|error| self.describe(call, error)),
            }
        }
    }

    fn send_once(&self, call: &Call<'_>) -> Result<Reply<'_>, SendError> {
        let mut headers = call.headers.clone();
        headers.extend(
            call.authorization.iter().map(|value| ("authorization", value.expose().into())),
        );
        self.session.send(Request {
            url: &call.url,
            is_named: self.is_named_by_user && is_named(&call.url, call.home, &self.config),
            headers,
            form: call.form.as_ref().map(|form| form.expose().into()),
        })
    }

    /// A URL may be signed, so an error shows only its server.
    fn describe(&self, call: &Call<'_>, error: SendError) -> Error {
        let place = shown(&call.url);
        match error {
            SendError::Refused(reason) => {
                let hint = if !self.is_named_by_user {
                    TRUST_HINT.into()
                } else if is_named(&call.url, call.home, &self.config) {
                    "if the registry is on this machine, call it localhost".into()
                } else {
                    format!(
                        "if that server belongs to the registry, add a [[registry]] table with \
                         `location = \"{place}\"` to ~/.config/containers/registries.conf"
                    )
                };
                Error::new(format!("{place} is refused: {reason}")).hint(hint)
            }
            SendError::UntrustedCertificate(fault) => {
                Error::new(format!("the certificate of {place} is not trusted: {fault}"))
                    .hint(format!("put its CA in ~/.config/containers/certs.d/{place}/ca.crt"))
            }
            SendError::Unreachable(reason) => {
                Error::new(format!("{place} cannot be reached: {reason}")).hint(format!(
                    "check the name, the network and HTTPS_PROXY; {}",
                    insecure_hint(&place)
                ))
            }
        }
    }
}

/// Returns how long to wait before another attempt, or `None` if there should be none.
fn pause_after(outcome: &Result<Reply<'_>, SendError>, usual: Duration) -> Option<Duration> {
    match outcome {
        Ok(reply) if matches!(reply.status(), 408 | 429 | 500 | 502..=504) => {
            let asked = reply.headers("retry-after").find_map(|seconds| seconds.parse().ok());
            Some(asked.map_or(usual, Duration::from_secs)).filter(|pause| *pause <= MAX_PAUSE)
        }
        Err(SendError::Unreachable(_)) => Some(usual),
        _ => None,
    }
}

/// Says whether the user has named a URL's server. A registry's token service is often on another
/// port of its host. On the loopback, that would be any of the user's own programs.
fn is_named(url: &Url, home: &Authority, config: &RegistryConfig) -> bool {
    let Some(server) = server_of(url) else { return false };
    let has_same_port = server.port == home.port || url.port_or_known_default() == home.port;
    let is_home = server.host == home.host && (has_same_port || !home.host.is_loopback());
    is_home || config.names(&server)
}

/// Returns a URL's host, and its port unless that is the usual one.
pub(super) fn server_of(url: &Url) -> Option<Authority> {
    Some(Authority { host: Host::parse(url.host_str()?)?, port: url.port() })
}

fn shown(url: &Url) -> String {
    server_of(url).map_or_else(|| "an unusable host".into(), |server| server.to_string())
}

fn insecure_hint(place: &str) -> String {
    format!(
        "to allow plain HTTP, add a [[registry]] table with `location = \"{place}\"` and \
         `insecure = true` to ~/.config/containers/registries.conf"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_names_no_server_for_the_user() {
        let mut config = RegistryConfig::default();
        config.add_registries_file("[[registry]]\nlocation = 'blobs.test:9000'").unwrap();
        for (home, url, expected) in [
            ("a.test:5050", "https://a.test/token", true),
            ("a.test", "https://blobs.test:9000/x", true),
            ("a.test", "https://blobs.test/x", false),
            ("a.test", "https://b.a.test/x", false),
            ("a.test", "https://10.0.0.1/x", false),
            ("a.test", "http://169.254.169.254/x", false),
            ("a.test", "http://localhost:5000/x", false),
            ("localhost:5000", "http://localhost:5000/x", true),
            ("localhost:443", "https://localhost/x", true),
            ("localhost:5000", "http://localhost:2375/x", false),
            ("localhost:5000", "http://localhost/x", false),
        ] {
            let home = Authority::parse(home).unwrap();
            assert_eq!(is_named(&url.parse().unwrap(), &home, &config), expected, "{url}");
        }
    }
}
