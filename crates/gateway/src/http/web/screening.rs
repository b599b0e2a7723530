//! Refuses what `--web` does not carry although it has the method of a read.

use ecosystems::{clients, protocol::ClientRequest};
use hyper::{
    header::{self, HeaderValue},
    http::request::Parts,
};
use policy::{Refusal, Request};

use crate::context::caller::Caller;

const MAX_URL_BYTES: usize = 2048;
/// This is enough to ask for twenty thousand branches and tags.
const MAX_FETCH_BYTES: usize = 1 << 20;

/// Checks a read whose body has `body_bytes`, or at least that many.
pub(in crate::http) fn check(
    head: &Parts,
    request: &Request,
    body_bytes: usize,
    caller: &Caller,
) -> Result<(), Refusal> {
    let is_git_fetch = request.may_be_git_fetch();
    let reason = if body_bytes > 0 && !is_git_fetch {
        "--web sends no body".into()
    } else if body_bytes > MAX_FETCH_BYTES {
        format!("--web sends no git fetch of over {} MiB", MAX_FETCH_BYTES >> 20)
    } else if head.uri.to_string().len() > MAX_URL_BYTES {
        format!("--web sends no URL of over {MAX_URL_BYTES} bytes")
    } else if is_for_package(head, request, caller) {
        "--web carries no packages; --packages vets those of your own registries".into()
    } else {
        return Ok(());
    };
    Err(Refusal::new(reason).with_rule_for(&caller.host, caller.port, request))
}

/// Says whether a request seems to be part of an install. The package handler has had its turn, so
/// whatever such a request fetched would not be vetted.
fn is_for_package(head: &Parts, request: &Request, caller: &Caller) -> bool {
    let user_agent = head.headers.get(header::USER_AGENT).map(HeaderValue::as_bytes);
    let path = request.lenient_path();
    let client = ClientRequest { user_agent: user_agent.unwrap_or_default(), path: &path };
    clients::is_for_package(&client, caller.context.settings().packages.is_enabled())
}
