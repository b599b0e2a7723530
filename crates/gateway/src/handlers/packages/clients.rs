//! What the gateway knows about package managers as clients.

use ecosystems::{clients::is_from_package_manager, protocol::ClientRequest};
use hyper::header::{self, HeaderValue};

use crate::http::exchange::Exchange;

/// Guesses whether a package manager made the request. This serves only the advice in a refusal.
pub(crate) fn is_installing(exchange: &Exchange<'_>) -> bool {
    let user_agent = exchange.head.headers.get(header::USER_AGENT).map(HeaderValue::as_bytes);
    let path = exchange.request.path();
    is_from_package_manager(&ClientRequest { user_agent: user_agent.unwrap_or_default(), path })
}

/// Removes the client's own login from a request to a registry. A project's masked config holds
/// placeholders for its tokens, and the gateway has the real ones. A login stays if a credential is
/// meant for that host.
pub(crate) fn remove_registry_login(exchange: &mut Exchange<'_>) {
    let caller = exchange.caller;
    if caller.context.registries.takes_login(&caller.host, caller.port, exchange.request.path())
        && !caller.context.vault.has_credential_for(&caller.host, caller.port)
    {
        exchange.head.headers.remove(header::AUTHORIZATION);
    }
}
