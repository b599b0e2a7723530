//! Meets a registry's challenge, and asks its token service if that is called for.

use common::{Error, Result};
use gateway::registry_auth::{Challenge, Login, NextStep, TokenRequest, read_token};
use secrets::Secret;

use super::{
    routes::Endpoint,
    transport::{Call, Transport},
};
use crate::limits::read_document;

/// Returns the `Authorization` header that meets a challenge, or `None` if there is none to be had.
pub(super) fn authorize(
    transport: &Transport,
    endpoint: &Endpoint,
    challenge: &Challenge,
    login: Option<&Login>,
) -> Result<Option<Secret>> {
    let faulty = |fault: &str| {
        Error::new(format!("the token service of {} {fault}", endpoint.server))
            .hint("try again later, or tell the registry's owner")
    };
    let TokenRequest { url, authorization, form } =
        match NextStep::after(challenge, &endpoint.path, login) {
            NextStep::Authorize(header) => return Ok(Some(header)),
            NextStep::GiveUp => return Ok(None),
            NextStep::Malformed => return Err(faulty("has no URL")),
            NextStep::FetchToken(request) => request,
        };
    let reply =
        transport.send(Call { authorization, form, ..Call::get(&endpoint.server, url) })?.reply;
    match reply.status() {
        200 => {}
        400 | 401 | 403 | 404 => return Ok(None),
        status => return Err(faulty(&format!("answered {status}"))),
    }
    let body = read_document(reply).unwrap_or_default();
    read_token(&body).map(Some).ok_or_else(|| faulty("gave no token"))
}
