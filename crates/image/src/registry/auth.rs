//! Answers a registry's challenge: with the login itself, or with a token that it is exchanged for.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{Error, Result};
use secrets::Secret;
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::{
    challenge::Challenge,
    logins::Login,
    routes::Endpoint,
    transport::{Call, Transport},
};
use crate::limits::read_document;

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenReply {
    token: String,
    access_token: String,
}

/// Returns the `Authorization` header that meets a challenge, or `None` if there is none to be had.
pub(super) fn authorize(
    transport: &Transport,
    endpoint: &Endpoint,
    challenge: &Challenge,
    login: Option<&Login>,
) -> Result<Option<Secret>> {
    match (challenge, login) {
        (_, Some(Login::RegistryToken(token))) => Ok(Some(bearer(token.expose()))),
        (Challenge::Basic, Some(Login::Password(pair))) => Ok(Some(basic(pair))),
        (Challenge::Basic, _) => Ok(None),
        (Challenge::Bearer(parameters), _) => fetch_token(transport, endpoint, parameters, login),
    }
}

/// The token is always for reading this one repository, whatever the challenge asks for.
fn fetch_token(
    transport: &Transport,
    endpoint: &Endpoint,
    parameters: &BTreeMap<String, String>,
    login: Option<&Login>,
) -> Result<Option<Secret>> {
    let faulty = |fault: &str| {
        Error::new(format!("the token service of {} {fault}", endpoint.server))
            .hint("try again later, or tell the registry's owner")
    };
    let realm = parameters.get("realm").and_then(|realm| Url::parse(realm).ok());
    let mut call = Call::get(&endpoint.server, realm.ok_or_else(|| faulty("has no URL"))?);
    let scope = format!("repository:{}:pull", endpoint.path);
    let mut fields = vec![("scope", scope.as_str())];
    fields.extend(parameters.get("service").map(|service| ("service", service.as_str())));
    if let Some(Login::IdentityToken(token)) = login {
        fields.extend([
            ("grant_type", "refresh_token"),
            ("refresh_token", token.expose()),
            ("client_id", "cofferdam"),
        ]);
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        call.form = Some(Secret::new(form));
    } else {
        call.url.query_pairs_mut().extend_pairs(fields);
    }
    if let Some(Login::Password(pair)) = login {
        call.authorization = Some(basic(pair));
    }

    let reply = transport.send(call)?.reply;
    match reply.status() {
        200 => {}
        400 | 401 | 403 | 404 => return Ok(None),
        status => return Err(faulty(&format!("answered {status}"))),
    }
    let body = read_document(reply).unwrap_or_default();
    let TokenReply { token, access_token } = serde_json::from_slice(&body).unwrap_or_default();
    let token = if token.is_empty() { access_token } else { token };
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(faulty("gave no token"));
    }
    Ok(Some(bearer(&token)))
}

fn basic(pair: &Secret) -> Secret {
    Secret::new(format!("Basic {}", BASE64_STANDARD.encode(pair.expose())))
}

fn bearer(token: &str) -> Secret {
    Secret::new(format!("Bearer {token}"))
}
