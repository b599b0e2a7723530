//! A registry that may have what a request is for.

use ecosystems::{
    protocol::{self, Metadata, MetadataRequest},
    registries::Registry,
};
use hyper::{Method, header};
use policy::Host;
use url::Url;

use super::{registry_client::Client, source::Source};
use crate::{context::caller::Caller, http::exchange::Exchange};

/// A registry that may have what a request is for.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub source: Source<'a>,
    /// The request's path beneath the registry's URL, if the request is addressed to this registry.
    pub path: Option<&'a str>,
}

impl Candidate<'_> {
    /// Says whether the request is addressed to it, and it leaves other reads to the network rules.
    pub(super) fn is_addressed_and_yields(&self) -> bool {
        self.path.is_some() && self.source.registry.ecosystem.yields_to_rules()
    }
}

/// Returns the path of `url` beneath the registry's own URL, if that is where the caller sends it.
pub(super) fn path_beneath<'a>(
    registry: &Registry,
    caller: &Caller,
    url: &'a Url,
) -> Option<&'a str> {
    let host = Host::parse(registry.url.host_str()?)?;
    if host != caller.host || registry.url.port_or_known_default() != Some(caller.port) {
        return None;
    }
    url.path().strip_prefix(registry.url.path())
}

pub(super) fn is_read(exchange: &Exchange<'_>) -> bool {
    [Method::GET, Method::HEAD].contains(&exchange.head.method)
        && exchange.request.method != policy::UPGRADE
}

/// Has the registry's protocol answer a read of `path`. Returns `None` if it knows no such path.
pub(super) async fn read_metadata(
    source: Source<'_>,
    path: &str,
    exchange: &mut Exchange<'_>,
) -> protocol::Result<Option<Metadata>> {
    let accept = exchange.head.headers.get(header::ACCEPT);
    let accept = accept.and_then(|value| value.to_str().ok()).unwrap_or_default();
    source.protocol().serve_metadata(&Client { source }, MetadataRequest { path, accept }).await
}
