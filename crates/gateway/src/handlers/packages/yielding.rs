//! Serves the registries that are folders on ordinary web servers. Other files may lie among theirs,
//! so a read that is no part of a protocol is left to the network rules. A write never is.

use ecosystems::protocol::Error;
use hyper::StatusCode;
use policy::{Rule, Verdict};
use url::Url;

use super::{
    archive,
    candidate::{Candidate, is_read, read_metadata},
    documents,
    errors::{not_served, to_failure},
    registry_client::Client,
    source::Source,
};
use crate::{
    context::caller::Caller,
    failure::Failure,
    http::{exchange::Exchange, reply::Reply},
};

/// Offers a request to the leading `candidates` that it is addressed to and that can yield.
/// Returns `None` if none of them takes it.
pub(super) async fn serve(
    candidates: &[Candidate<'_>],
    exchange: &mut Exchange<'_>,
    url: &Url,
) -> Result<Option<Reply>, Failure> {
    let count =
        candidates.iter().take_while(|candidate| candidate.is_addressed_and_yields()).count();
    let (yielding, others) = candidates.split_at(count);
    if yielding.is_empty() {
        return Ok(None);
    }
    if !is_read(exchange) {
        let is_for_another_registry =
            others.iter().any(|other| other.path.is_some() && !other.is_addressed_and_yields());
        // An image has no say over the user's rules, not even to tighten them.
        let is_only_the_images = yielding.iter().all(|own| own.source.registry.needs_rule);
        return if is_for_another_registry || is_only_the_images {
            Ok(None)
        } else {
            Err(not_served())
        };
    }

    let mut asked = Vec::new();
    let mut first_miss = None;
    for &Candidate { source, path } in yielding {
        // Of one ecosystem's registries, the one with the longest URL has the last word.
        if asked.contains(&source.registry.ecosystem) {
            continue;
        }
        asked.push(source.registry.ecosystem);
        match serve_from(source, path.unwrap_or_default(), exchange, url).await {
            Ok(None) => {}
            Err(miss @ Failure::ErrorStatus(StatusCode::NOT_FOUND, _)) => {
                first_miss.get_or_insert(miss);
            }
            Err(failure) if needs_credential(&failure, source, exchange) => {}
            answer => return answer,
        }
    }
    match first_miss {
        Some(miss) => Err(miss),
        None => Ok(None),
    }
}

async fn serve_from(
    source: Source<'_>,
    path: &str,
    exchange: &mut Exchange<'_>,
    url: &Url,
) -> Result<Option<Reply>, Failure> {
    let caller: &Caller = exchange.caller;
    let this_request = Rule::exact(&caller.host, caller.port, Some(&exchange.request));
    let own_rule = if source.registry.needs_rule { None } else { Some(&this_request) };
    exchange.authorize(own_rule).await?;

    let metadata = match source.protocol().find_archive(&Client { source }, url, Some(path)).await {
        Ok(Some(archive)) => return Ok(Some(archive::serve(source, archive).await?)),
        Ok(None) => read_metadata(source, path, exchange).await,
        Err(error) => Err(error),
    };
    match metadata {
        Ok(metadata) => Ok(metadata.map(documents::reply)),
        Err(Error::Unlisted(_)) if is_covered_by_rule(exchange) => Ok(None),
        Err(error) => Err(to_failure(error)),
    }
}

/// Says whether the registry wants a login that the user has given only as a credential. The
/// gateway adds those to the sandbox's own requests alone.
fn needs_credential(failure: &Failure, source: Source<'_>, exchange: &Exchange<'_>) -> bool {
    let Caller { context, host, port, .. } = &**exchange.caller;
    matches!(failure, Failure::ErrorStatus(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _))
        && source.registry.any_login().is_none()
        && context.vault.has_credential_for(host, *port)
        && is_covered_by_rule(exchange)
}

/// Says whether one of the user's rules allows the request, or asks about it.
fn is_covered_by_rule(exchange: &Exchange<'_>) -> bool {
    let Caller { context, host, port, .. } = &**exchange.caller;
    let verdict = context.settings().rules.check_request(host, *port, &exchange.request);
    matches!(verdict, Verdict::Allow(..) | Verdict::Ask { ask_rule: Some(_), .. })
}
