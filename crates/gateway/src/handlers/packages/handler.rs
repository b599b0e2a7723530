//! Works out whether a request is for an archive, for metadata or for an audit, and at which registry.

use ecosystems::{
    clients::is_always_archive,
    protocol::{Archive, JSON, RegistryClient},
};
use hyper::{Method, StatusCode};
use policy::{Rule, Verdict};
use url::Url;

use super::{
    archive,
    candidate::{Candidate, is_read, path_beneath, read_metadata},
    documents,
    errors::{not_served, to_failure},
    registry_client::Client,
    source::Source,
    state::{PackageSetup, PackageState},
    yielding,
};
use crate::{
    context::caller::Caller,
    failure::Failure,
    handlers::handler::{Handler, Handling},
    http::{exchange::Exchange, reply::Reply},
};

/// The handler of requests to registries, and of requests for their archives on any host.
pub(crate) struct PackageHandler {
    state: PackageState,
}

impl Handler for PackageHandler {
    fn serve<'a>(&'a self, exchange: &'a mut Exchange<'_>) -> Handling<'a> {
        Box::pin(self.answer(exchange))
    }
}

impl PackageHandler {
    pub(crate) fn new(setup: PackageSetup) -> Self {
        Self { state: PackageState::new(setup) }
    }

    /// Returns `None` if the request has nothing to do with packages.
    async fn answer(&self, exchange: &mut Exchange<'_>) -> Result<Option<Reply>, Failure> {
        let caller: &Caller = exchange.caller;
        let Ok(url) = Url::parse(&caller.url(exchange.request.path())) else { return Ok(None) };
        let mut candidates = self.candidates(exchange, &url);
        if let Some(reply) = Box::pin(yielding::serve(&candidates, exchange, &url)).await? {
            return Ok(Some(reply));
        }
        candidates.retain(|candidate| !candidate.is_addressed_and_yields());
        let addressed = candidates.first().and_then(|first| Some((first.source, first.path?)));
        let may_be_archive = may_be_archive(exchange, &url);
        if addressed.is_none() && !may_be_archive {
            return Ok(None);
        }

        // A look-up shows a name to a registry, so it waits for the verdict where there can be one.
        let this_request = Rule::exact(&caller.host, caller.port, Some(&exchange.request));
        let settings = caller.context.settings();
        settings.rules.check_request_denied(&caller.host, caller.port, &exchange.request)?;
        if addressed.is_some() {
            exchange.authorize(Some(&this_request)).await?;
        }
        if may_be_archive && let Some((source, archive)) = find_archive(&candidates, &url).await? {
            if addressed.is_none() {
                exchange.authorize(Some(&this_request)).await?;
            }
            return Ok(Some(archive::serve(source, archive).await?));
        }
        match addressed {
            Some((source, path)) => Ok(Some(serve_metadata(source, path, exchange).await?)),
            None => Ok(None),
        }
    }

    /// Returns every registry. The one that the request is addressed to comes first, so that a
    /// private name is not shown to the others. If several are, the one with the longest URL does,
    /// and of equals one that can yield to the next.
    fn candidates<'a, 'e: 'a>(
        &'a self,
        exchange: &Exchange<'e>,
        url: &'a Url,
    ) -> Vec<Candidate<'a>> {
        let context = &exchange.caller.context;
        let mut candidates = Vec::new();
        for registry in &self.state.registries {
            let source =
                Source { registry, state: &self.state, context, upstream: exchange.upstream };
            let path = path_beneath(registry, exchange.caller, url);
            // A registry that only an image names is shown no name that is not addressed to it.
            if path.is_some() || !registry.needs_rule {
                candidates.push(Candidate { source, path });
            }
        }
        candidates.sort_by_key(|candidate| {
            (candidate.path.map_or(usize::MAX, str::len), !candidate.is_addressed_and_yields())
        });
        candidates
    }
}

/// A file on a host that a rule names is looked up only if its host or its name marks it as a package.
fn may_be_archive(exchange: &Exchange<'_>, url: &Url) -> bool {
    let Caller { context, host, port, .. } = &**exchange.caller;
    let settings = context.settings();
    let verdict = settings.rules.check_request(host, *port, &exchange.request);
    let is_unnamed = match verdict {
        Verdict::Allow(grant, _) => grant.is_for_any_host(),
        Verdict::Ask { .. } => exchange.web_grant().is_some(),
        Verdict::Refuse(_) => true,
    };
    is_read(exchange)
        && (is_unnamed || context.registries.serves_packages(host) || is_always_archive(url.path()))
}

/// Asks each registry in turn whether `url` is one of its archives. If none has it and one could
/// not be asked, this fails, so that an archive is never let through because its registry was down.
async fn find_archive<'a>(
    candidates: &[Candidate<'a>],
    url: &Url,
) -> Result<Option<(Source<'a>, Archive)>, Failure> {
    let mut first_failure = None;
    for &Candidate { source, path } in candidates {
        let found = source.protocol().find_archive(&Client { source }, url, path).await;
        match found.map_err(to_failure) {
            Ok(Some(archive)) => return Ok(Some((source, archive))),
            Ok(None) => {}
            Err(failure) if path.is_some() => return Err(failure),
            // The name was a guess, and this registry does not have it.
            Err(Failure::ErrorStatus(StatusCode::NOT_FOUND, _)) => {}
            Err(failure) => {
                first_failure.get_or_insert(failure);
            }
        }
    }
    match first_failure {
        Some(failure) => Err(failure),
        None => Ok(None),
    }
}

/// Serves a request to a registry that is not for an archive. All but reads and audits are refused.
async fn serve_metadata(
    source: Source<'_>,
    path: &str,
    exchange: &mut Exchange<'_>,
) -> Result<Reply, Failure> {
    if exchange.head.method == Method::POST && source.protocol().is_audit(path) {
        return serve_audit(source, path, exchange).await;
    }
    if is_read(exchange)
        && let Some(metadata) = read_metadata(source, path, exchange).await.map_err(to_failure)?
    {
        return Ok(documents::reply(metadata));
    }
    Err(not_served())
}

/// The client's own request is never sent. The protocol writes a new one.
async fn serve_audit(
    source: Source<'_>,
    path: &str,
    exchange: &mut Exchange<'_>,
) -> Result<Reply, Failure> {
    let body = exchange.buffer_decompressed().await?;
    let request = source.protocol().rewrite_audit(path, &body).map_err(to_failure)?;
    drop(body);
    let url = Client { source }.url(path).map_err(to_failure)?;
    let findings = documents::post(source, url, request).await?;
    Ok(documents::reply(findings.into_reply(JSON)))
}
