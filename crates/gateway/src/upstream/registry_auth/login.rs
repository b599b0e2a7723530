//! Answers a registry's challenge: with the login itself, or with a token that it is exchanged for.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrets::Secret;
use serde::Deserialize;
use url::{Url, form_urlencoded};

use super::challenge::Challenge;

/// A login for one registry.
#[derive(Clone)]
pub enum Login {
    /// `USER:PASSWORD`.
    Password(Secret),
    /// A token that the registry's token service takes in exchange for a short-lived one.
    IdentityToken(Secret),
    /// A token that the registry itself takes.
    RegistryToken(Secret),
}

/// What a challenge calls for.
pub enum NextStep {
    /// Send this `Authorization` header.
    Authorize(Secret),
    /// Ask for a token, and pass the reply to [`read_token`].
    FetchToken(TokenRequest),
    /// There is no login that could meet it.
    GiveUp,
    /// It names a token service, but no URL for that.
    Malformed,
}

/// A request to a token service. The registry has chosen its URL.
pub struct TokenRequest {
    /// Where it goes.
    pub url: Url,
    /// Its `Authorization` header.
    pub authorization: Option<Secret>,
    /// A URL-encoded body, which makes it a POST.
    pub form: Option<Secret>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenReply {
    token: String,
    access_token: String,
}

impl NextStep {
    /// Works out how to meet a challenge, in order to read `repository`.
    pub fn after(challenge: &Challenge, repository: &str, login: Option<&Login>) -> Self {
        match (challenge, login) {
            (_, Some(Login::RegistryToken(token))) => Self::Authorize(bearer(token.expose())),
            (Challenge::Basic, Some(Login::Password(pair))) => Self::Authorize(basic(pair)),
            (Challenge::Basic, _) => Self::GiveUp,
            (Challenge::Bearer(parameters), _) => token_request(parameters, repository, login)
                .map_or(Self::Malformed, Self::FetchToken),
        }
    }
}

/// The token is always for reading this one repository, whatever the challenge asks for.
fn token_request(
    parameters: &BTreeMap<String, String>,
    repository: &str,
    login: Option<&Login>,
) -> Option<TokenRequest> {
    let url = Url::parse(parameters.get("realm")?).ok()?;
    let mut request = TokenRequest { url, authorization: None, form: None };
    let scope = format!("repository:{repository}:pull");
    let mut fields = vec![("scope", scope.as_str())];
    fields.extend(parameters.get("service").map(|service| ("service", service.as_str())));
    if let Some(Login::IdentityToken(token)) = login {
        fields.extend([
            ("grant_type", "refresh_token"),
            ("refresh_token", token.expose()),
            ("client_id", "cofferdam"),
        ]);
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        request.form = Some(Secret::new(form));
    } else {
        request.url.query_pairs_mut().extend_pairs(fields);
    }
    if let Some(Login::Password(pair)) = login {
        request.authorization = Some(basic(pair));
    }
    Some(request)
}

/// Returns the `Authorization` header for the token in a token service's reply, if it holds one.
pub fn read_token(body: &[u8]) -> Option<Secret> {
    let TokenReply { token, access_token } = serde_json::from_slice(body).ok()?;
    let token = if token.is_empty() { access_token } else { token };
    let is_usable = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    is_usable.then(|| bearer(&token))
}

fn basic(pair: &Secret) -> Secret {
    Secret::new(format!("Basic {}", BASE64_STANDARD.encode(pair.expose())))
}

fn bearer(token: &str) -> Secret {
    Secret::new(format!("Bearer {token}"))
}
