//! Decides whom a request is for, and whether it may go there. No route is reached in any other way.

use std::{sync::Arc, time::Instant};

use common::time::now_millis;
use hyper::{Method, StatusCode};

use crate::{
    error::{ApiError, Result},
    http::call::Head,
    keys::{Scope, SignedUrl},
    options::KEY_VARIABLE,
    rate::RateLimit,
    sandboxes::served::Served,
    service::Service,
};

/// The port at which clients expect a sandbox's commands and files. Nothing listens on it inside.
const CONTROL_PORT: u16 = 49983;
const ID_LENGTH: usize = 20;
pub(super) const KEY_HEADER: &str = "x-api-key";
pub(super) const SANDBOX_TOKEN_HEADER: &str = "x-access-token";
pub(super) const PORTS_TOKEN_HEADER: &str = "e2b-traffic-access-token";

/// Where a request has been let in.
pub(super) enum Destination {
    /// The server's own routes.
    Control,
    /// One upload of the build with this id.
    Upload { build: String, hash: String },
    /// One sandbox's commands and files.
    Inside(Arc<Served>),
    /// A port of one sandbox.
    Port(Arc<Served>, u16),
}

/// Checks a request's credential, and then its rate. So a stranger uses up nobody's rate, and
/// cannot learn which sandboxes there are.
pub(super) fn admit(service: &Service, head: &Head) -> Result<Destination> {
    let keys = &service.host.keys;
    let bearer = head.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let has_key = [head.header(KEY_HEADER), bearer].iter().flatten().any(|key| keys.is_key(key));
    let has_token = |header, scope, subject: &str| {
        head.header(header).is_some_and(|token| keys.is_token(token, scope, subject))
    };

    if let Some((id, port)) = addressee(head) {
        let is_let_in = has_key
            || has_token(SANDBOX_TOKEN_HEADER, Scope::Sandbox, id)
            || match port {
                Some(CONTROL_PORT) => signed_url(head).is_some_and(|url| keys.has_signed(&url, id)),
                _ => has_token(PORTS_TOKEN_HEADER, Scope::Ports, id),
            };
        if !is_let_in {
            return Err(unauthorized("the request has neither the key nor that sandbox's token"));
        }
        let served = service.sandboxes.get(id).map_err(|_| ApiError::not_running(id))?;
        check_rate(service, &served.rate)?;
        return match port {
            Some(CONTROL_PORT) => Ok(Destination::Inside(served)),
            Some(port) => Ok(Destination::Port(served, port)),
            None => Err(ApiError::invalid("the sandbox's port is not a number from 1 to 65535")),
        };
    }
    if head.path() == "/files" && head.query("signature").is_some() {
        return admit_signed(service, head);
    }
    if let Some(subject) = head.path().strip_prefix("/uploads/")
        && let Some((build, hash)) = subject.split_once('/')
        && head.query("token").is_some_and(|token| keys.is_token(&token, Scope::Upload, subject))
    {
        check_rate(service, &service.key_rate)?;
        return Ok(Destination::Upload { build: build.into(), hash: hash.into() });
    }
    if !has_key {
        return Err(unauthorized(format!(
            "the key is missing or wrong; set E2B_API_KEY to the server's {KEY_VARIABLE}"
        )));
    }
    check_rate(service, &service.key_rate)?;
    Ok(Destination::Control)
}

/// A client that has one URL for all sandboxes does not say whose file a signed URL is for.
fn admit_signed(service: &Service, head: &Head) -> Result<Destination> {
    let refusal = || unauthorized("the URL's signature is wrong, or it has expired");
    let url = signed_url(head).ok_or_else(refusal)?;
    check_rate(service, &service.search_rate)?;
    let mut all = service.sandboxes.all().into_iter();
    let served = all.find(|served| service.host.keys.has_signed(&url, served.id.as_str()));
    let served = served.ok_or_else(refusal)?;
    check_rate(service, &served.rate)?;
    Ok(Destination::Inside(served))
}

/// Returns the sandbox that a request names, and the port unless that is not valid. They come from a
/// host such as `8080-ID.DOMAIN`, or else from two headers.
fn addressee(head: &Head) -> Option<(&str, Option<u16>)> {
    let (id, port) = match split_host(head.authority()) {
        Some((port, id)) => (id, Some(port)),
        None => (head.header("e2b-sandbox-id")?, head.header("e2b-sandbox-port")),
    };
    let port = port.map_or(Some(CONTROL_PORT), |port| port.parse().ok());
    Some((id, port.filter(|port| *port != 0)))
}

fn split_host(host: &str) -> Option<(&str, &str)> {
    let (port, id) = host.split_once('.')?.0.split_once('-')?;
    let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_id && port.bytes().all(|byte| byte.is_ascii_digit())).then_some((port, id))
}

/// Reads the signed URL of a file, unless it has expired.
fn signed_url(head: &Head) -> Option<SignedUrl> {
    let operation = match (&head.0.method, head.path()) {
        (&Method::GET, "/files") => "read",
        (&Method::POST, "/files") => "write",
        _ => return None,
    };
    let expiry = head.number("signature_expiration").ok()?;
    if expiry.is_some_and(|expiry| expiry < now_millis() / 1000) {
        return None;
    }
    // The signed text has colons between its parts, so one in the user's name could shift them.
    let user = head.query("username").unwrap_or_default();
    if user.contains(':') {
        return None;
    }
    let path = head.query("path").unwrap_or_default();
    Some(SignedUrl { path, operation, user, expiry, signature: head.query("signature")? })
}

fn check_rate(service: &Service, rate: &RateLimit) -> Result<()> {
    if rate.admits(Instant::now()) {
        return Ok(());
    }
    let limit = service.limits.rate;
    let message = format!("over the limit of {limit} requests a second; --max-rate raises it");
    Err(ApiError::too_many(message).transient())
}

fn unauthorized(message: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_port_and_an_id_make_a_sandboxs_host() {
        let id = "0123456789abcdef0123";
        assert_eq!(split_host(&format!("80-{id}.localhost:3000")), Some(("80", id)));
        for host in ["localhost:3000", "10-0-0-1.example.test", &format!("x-{id}.example.test")] {
            assert_eq!(split_host(host), None, "{host}");
        }
    }
}
