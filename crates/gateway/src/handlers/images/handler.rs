//! Decides which requests are pulls, and has the rules judge them.

use std::path::PathBuf;

use hyper::{
    Method,
    header::{self, HeaderName, HeaderValue},
};
use policy::Verdict;
use url::Url;

use super::{
    blobs::Blobs,
    documents::{self, Version},
    repository::{Repositories, challenge_in},
    target::{Item, Target},
    transport::Transport,
};
use crate::{
    body,
    failure::Failure,
    handlers::handler::{Handler, Handling},
    http::{
        exchange::Exchange,
        reply::{self, ErrorFormat, Reply},
    },
    upstream::registry_auth::Challenge,
};

const API_VERSION: HeaderName = HeaderName::from_static("docker-distribution-api-version");

/// What the gateway needs in order to serve pulls of images.
pub struct ImageSetup {
    /// The folder of the cache of blobs, which sandboxes share and none can see.
    pub cache: PathBuf,
}

/// Serves the pulls of one sandbox.
pub(crate) struct ImageHandler {
    repositories: Repositories,
    blobs: Blobs,
}

impl Handler for ImageHandler {
    fn serve<'a>(&'a self, exchange: &'a mut Exchange<'_>) -> Handling<'a> {
        Box::pin(async move {
            let path = exchange.request.path().to_owned();
            let Some(target) = Target::parse(&path).filter(|target| is_pull(exchange, target))
            else {
                return Ok(None);
            };
            exchange.error_format = ErrorFormat::Registry;
            match target {
                Target::Ping => ping(exchange).await.map(Some),
                Target::In(name, item) => Box::pin(self.pull(exchange, name, item)).await.map(Some),
            }
        })
    }
}

impl ImageHandler {
    pub(crate) fn new(setup: ImageSetup) -> Self {
        Self { repositories: Repositories::default(), blobs: Blobs::new(setup.cache) }
    }

    async fn pull(
        &self,
        exchange: &mut Exchange<'_>,
        name: &str,
        item: Item<'_>,
    ) -> Result<Reply, Failure> {
        let accept = documents::accepted_types(&exchange.head.headers);
        let grant = exchange.authorize(None).await?;
        exchange.mark_sent();
        let Exchange { caller, upstream, head, .. } = exchange;
        let mut home =
            Url::parse(&head.uri.to_string()).map_err(|_| Failure::malformed_request())?;
        // Only a list has pages.
        if !matches!(item, Item::Tags | Item::Referrers) {
            home.set_query(None);
        }
        let is_head = head.method == Method::HEAD;
        let transport = Transport { context: &caller.context, upstream, home, grant };
        let repository = &self.repositories.open(transport, name);
        let version = match &item {
            Item::Blob(digest) if is_head => return Blobs::head(repository, digest).await,
            Item::Blob(digest) => return self.blobs.get(repository, digest, caller).await,
            Item::Tags | Item::Referrers => return documents::get_list(repository).await,
            Item::Tagged(tag) => Version::Tag(tag),
            Item::Manifest(digest) => Version::Digest(digest),
        };
        if is_head {
            documents::head_manifest(repository, version, accept).await
        } else {
            documents::get_manifest(repository, version, accept).await
        }
    }
}

/// Other APIs have paths beneath `/v2/` too. A request that has a login of its own, or that goes to
/// a host with a configured credential, is an ordinary one.
fn is_pull(exchange: &Exchange<'_>, target: &Target<'_>) -> bool {
    let Exchange { caller, head, request, .. } = exchange;
    let is_manifest = matches!(target, Target::In(_, Item::Tagged(_)));
    ["GET", "HEAD"].contains(&request.method.as_str())
        && !head.headers.contains_key(header::AUTHORIZATION)
        && !caller.context.vault.has_credential_for(&caller.host, caller.port)
        && (!is_manifest || documents::accepted_types(&head.headers).is_some())
}

/// Tells the client that it needs no login, so that it asks no token service itself.
async fn ping(exchange: &mut Exchange<'_>) -> Result<Reply, Failure> {
    if is_only_partly_allowed(exchange) {
        return Ok(open_registry());
    }
    let grant = exchange.authorize(None).await?;
    let reply = exchange.send(&grant).await?;
    let is_registry = match challenge_in(&reply) {
        Some(Challenge::Bearer(parameters)) if parameters.contains_key("service") => true,
        Some(_) => reply.headers().contains_key(API_VERSION),
        None => false,
    };
    Ok(if is_registry { open_registry() } else { reply })
}

/// Rules for some repositories do not cover `/v2/` itself, and a client would stop at its refusal.
fn is_only_partly_allowed(exchange: &Exchange<'_>) -> bool {
    let Exchange { caller, request, .. } = exchange;
    let (host, port) = (&caller.host, caller.port);
    let rules = &caller.context.settings().rules;
    matches!(rules.check_request(host, port, request), Verdict::Refuse(_))
        && rules.check_request_denied(host, port, request).is_ok()
        && rules.names_host(host)
        && rules.check_host(host, Some(port)).is_ok()
}

fn open_registry() -> Reply {
    let mut reply = reply::ok("application/json", body::from_bytes("{}"));
    reply.headers_mut().insert(API_VERSION, HeaderValue::from_static("registry/2.0"));
    reply
}
