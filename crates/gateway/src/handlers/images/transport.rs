//! Sends the gateway's requests to a registry, and decides where its replies may lead.

use std::time::Duration;

use audit::Event;
use bytes::Bytes;
use hyper::{
    Method, Request, Response,
    header::{self, HeaderValue},
    http::request::Parts,
};
use policy::{Grant, Host, NetworkRules};
use secrets::Secret;
use tokio::time::timeout;
use url::{Position, Url};

use crate::{
    body::{self, Body, Upload},
    context::shared::Context,
    failure::Failure,
    upstream::{
        fetch::{USER_AGENT, next_chunk},
        sender::Upstream,
    },
};

/// The word for the server in messages.
pub(super) const REGISTRY: &str = "registry";
/// The log's name for the user's login, and for a token that was given for it.
const LOGIN_NAME: &str = "docker-login";
/// A mirror may be silent while it fetches what it lacks.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;
/// Registries take no larger manifest.
const MAX_DOCUMENT_BYTES: usize = 4 << 20;

/// The way to one registry.
pub(super) struct Transport<'a> {
    pub context: &'a Context,
    pub upstream: &'a Upstream,
    /// The URL that the sandbox asked for.
    pub home: Url,
    /// The permission that the rules or the user gave for that URL.
    pub grant: Grant,
}

/// A request, before any redirect.
#[derive(Clone)]
pub(super) struct Call {
    pub method: Method,
    pub url: Url,
    pub accept: Option<String>,
    /// The `Authorization` header, for the server of `url` alone.
    pub authorization: Option<Secret>,
    /// A URL-encoded body, which follows no redirect.
    pub form: Option<Secret>,
    /// Whether the header or the body stands for the user's login.
    pub has_login: bool,
}

/// The reply at the end of any redirects.
pub(super) struct Answer {
    pub reply: Response<Body>,
    /// Whether it came from the server that was first asked.
    pub is_from_first_server: bool,
}

impl Call {
    /// Makes a request with no login.
    pub(super) fn new(method: Method, url: Url) -> Self {
        Self { method, url, accept: None, authorization: None, form: None, has_login: false }
    }

    fn head(&self) -> Option<Parts> {
        let mut request = Request::builder()
            .method(&self.method)
            .uri(&self.url[..Position::AfterQuery])
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, self.accept.as_deref().unwrap_or("*/*"))
            .header(header::ACCEPT_ENCODING, "identity");
        if let Some(authorization) = &self.authorization {
            let mut value = HeaderValue::from_str(authorization.expose()).ok()?;
            value.set_sensitive(true);
            request = request.header(header::AUTHORIZATION, value);
        }
        if let Some(form) = &self.form {
            request = request
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .header(header::CONTENT_LENGTH, form.expose().len());
        }
        Some(request.body(()).ok()?.into_parts().0)
    }
}

impl Transport<'_> {
    /// Sends a request, and follows its redirects.
    pub(super) async fn send(&self, mut call: Call) -> Result<Answer, Failure> {
        let first_origin = call.url.origin();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send_once(&call).await?;
            let is_redirect = reply.status().is_redirection() && call.form.is_none();
            let location = reply.headers().get(header::LOCATION).filter(|_| is_redirect);
            let Some(location) = location else {
                return Ok(Answer {
                    reply,
                    is_from_first_server: call.url.origin() == first_origin,
                });
            };
            let next = location.to_str().ok().and_then(|location| call.url.join(location).ok());
            call.url = next.ok_or_else(unusable_url)?;
            if call.url.origin() != first_origin {
                call.authorization = None;
                call.has_login = false;
            }
        }
        Err(Failure::unreachable("the registry redirects without end"))
    }

    async fn send_once(&self, call: &Call) -> Result<Response<Body>, Failure> {
        let grant = grant_for(call, &self.home, &self.grant, &self.context.settings().rules)?;
        let head = call.head().ok_or_else(unusable_url)?;
        self.context.record(Event::Request {
            host: grant.host.to_string(),
            port: grant.port,
            method: call.method.to_string(),
            path: call.url.path().into(),
            credential: call.has_login.then(|| LOGIN_NAME.into()),
        })?;
        let form = call.form.as_ref().map(|form| form.expose().to_owned());
        let mut upload = Upload::Buffered(form.unwrap_or_default().into());
        match timeout(REPLY_TIMEOUT, self.upstream.send(&grant, head, &mut upload)).await {
            Ok(reply) => Ok(reply?.map(body::from_incoming)),
            Err(_) => Err(Failure::unreachable(format!("{} does not answer", grant.host))),
        }
    }
}

/// Returns the permission for a call, where `home` is the URL that `home_grant` allows. Another
/// server needs no rule if it is public, but `deny` rules apply to it.
fn grant_for(
    Call { method, url, .. }: &Call,
    home: &Url,
    home_grant: &Grant,
    rules: &NetworkRules,
) -> Result<Grant, Failure> {
    let host = url.host_str().and_then(Host::parse).ok_or_else(unusable_url)?;
    let port = url.port_or_known_default().ok_or_else(unusable_url)?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(unusable_url());
    }
    if !["https", home.scheme()].contains(&url.scheme()) {
        return Err(Failure::forbidden(format!("a reply leads to {host} without TLS")));
    }
    let request = policy::Request::new(method.as_str(), url.path());
    rules.check_request_denied(&host, port, &request)?;
    if url.origin() == home.origin() {
        return Ok(home_grant.clone());
    }
    Ok(rules.grant_for_link(&host, port, &request))
}

/// Reads a manifest, a list or a token.
pub(super) async fn read_document(mut body: Body) -> Result<Bytes, Failure> {
    let mut document = Vec::new();
    while let Some(chunk) = next_chunk(&mut body, REGISTRY).await? {
        document.extend_from_slice(&chunk);
        if document.len() > MAX_DOCUMENT_BYTES {
            let limit = MAX_DOCUMENT_BYTES >> 20;
            return Err(Failure::unreachable(format!("the registry's reply is over {limit} MiB")));
        }
    }
    Ok(document.into())
}

fn unusable_url() -> Failure {
    Failure::unreachable("the registry gives a URL that cannot be used")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_leads_to_a_private_address_only_on_a_server_that_a_rule_names() {
        let allow = ["named.test", "*.wild.test", "*"].map(|rule| rule.parse().unwrap()).into();
        let rules = NetworkRules { allow, ..NetworkRules::default() };
        let home = Url::parse("https://images.test/v2/").unwrap();
        let home_grant = Grant::named(Host::parse("images.test").unwrap(), 443);
        for (url, address, is_allowed) in [
            ("https://images.test/blob", "10.0.0.1", true),
            ("https://images.test:8443/blob", "10.0.0.1", false),
            ("https://store.test/blob", "203.0.113.7", true),
            ("https://store.test/blob", "10.0.0.1", false),
            ("https://a.wild.test/blob", "10.0.0.1", false),
            ("https://named.test/blob", "10.0.0.1", true),
            ("https://named.test/blob", "169.254.169.254", false),
            ("https://me@store.test/blob", "203.0.113.7", false),
            ("ftp://store.test/blob", "203.0.113.7", false),
        ] {
            let call = Call::new(Method::GET, url.parse().unwrap());
            let may_dial =
                |grant| rules.check_address(&grant, address.parse().unwrap(), &[]).is_ok();
            let grant = grant_for(&call, &home, &home_grant, &rules);
            assert_eq!(grant.is_ok_and(may_dial), is_allowed, "{url} {address}");
        }
    }
}
