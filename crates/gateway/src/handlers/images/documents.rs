//! Hands over manifests and lists. The registry is asked each time, so a tag is never stale.

use audit::{Event, host_label};
use bytes::Bytes;
use common::locked;
use ecosystems::protocol::Hash;
use hyper::{
    HeaderMap, Method,
    header::{self, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    repository::Repository,
    target::{digest_text, parse_digest},
    transport::read_document,
};
use crate::{
    body::{self, Body, has_content_type},
    failure::Failure,
    handlers::downloads::{hasher::Hasher, login_search::LoginSearch},
    http::reply::{self, Reply},
};

const CONTENT_DIGEST: HeaderName = HeaderName::from_static("docker-content-digest");
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const MEDIA_TYPES: [&str; 4] = [
    INDEX,
    MANIFEST,
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];

/// The fields that tell a registry's documents from any other page.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outline<'a> {
    schema_version: u32,
    media_type: String,
    #[serde(borrow)]
    manifests: Option<&'a RawValue>,
    /// The repository's name, in a list of tags.
    name: String,
}

/// How a manifest is asked for.
pub(super) enum Version<'a> {
    Tag(&'a str),
    Digest(&'a Hash),
}

/// Returns an `Accept` header with those kinds of manifest that a client accepts, if there are any.
pub(super) fn accepted_types(headers: &HeaderMap) -> Option<String> {
    let stated = || headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let mut types = MEDIA_TYPES.to_vec();
    types.retain(|known| stated().any(|value| value.contains(known)));
    (!types.is_empty()).then(|| types.join(", "))
}

/// Answers a GET of a manifest, and logs the pull.
pub(super) async fn get_manifest(
    repository: &Repository<'_>,
    version: Version<'_>,
    accept: Option<String>,
) -> Result<Reply, Failure> {
    let (head, body) = repository.read(Method::GET, accept).await?.into_parts();
    let document = read_without_login(repository, body).await?;
    let outline: Outline<'_> = serde_json::from_slice(&document).unwrap_or_default();
    if outline.schema_version != 2 {
        return Err(Failure::unreachable("the registry's reply is no manifest of version 2"));
    }
    let (tag, wanted) = match version {
        Version::Tag(tag) => (Some(tag.to_owned()), None),
        Version::Digest(digest) => (None, Some(digest)),
    };
    let mut hasher = Hasher::new(wanted);
    hasher.update(&document);
    let digest = hasher.finish();
    if wanted.is_some_and(|wanted| *wanted != digest) {
        return Err(Failure::forbidden("the registry's manifest does not have that digest"));
    }
    log_pull(repository, tag, digest_text(&digest))?;

    let own_type = MEDIA_TYPES.into_iter().find(|known| *known == outline.media_type);
    let by_shape = if outline.manifests.is_some() { INDEX } else { MANIFEST };
    let media_type = stated_type(&head.headers).or(own_type).unwrap_or(by_shape);
    let length = document.len() as u64;
    Ok(content_reply(media_type, Some(length), Some(&digest), body::from_bytes(document)))
}

/// Answers a HEAD of a manifest with a HEAD, which registries do not count as a pull.
pub(super) async fn head_manifest(
    repository: &Repository<'_>,
    version: Version<'_>,
    accept: Option<String>,
) -> Result<Reply, Failure> {
    let reply = repository.read(Method::HEAD, accept).await?;
    let headers = reply.headers();
    let digest = headers.get(CONTENT_DIGEST).and_then(|value| parse_digest(value.to_str().ok()?));
    if let (Version::Tag(tag), Some(digest)) = (version, &digest) {
        locked(&repository.state).last_tag = Some((tag.to_owned(), digest_text(digest)));
    }
    let media_type = stated_type(headers).unwrap_or(MANIFEST);
    Ok(content_reply(media_type, stated_length(headers), digest.as_ref(), Body::default()))
}

/// Answers a GET of the list of tags or of referrers.
pub(super) async fn get_list(repository: &Repository<'_>) -> Result<Reply, Failure> {
    let (head, body) = repository.read(Method::GET, None).await?.into_parts();
    let document = read_without_login(repository, body).await?;
    let outline: Outline<'_> = serde_json::from_slice(&document).unwrap_or_default();
    let media_type = match outline.manifests {
        Some(_) => INDEX,
        None if !outline.name.is_empty() => "application/json",
        None => return Err(Failure::unreachable("the registry's reply is no list")),
    };
    let mut reply = reply::ok(media_type, body::from_bytes(document));
    // It leads to the next page.
    if let Some(link) = head.headers.get(header::LINK) {
        check_for_login(repository, link.as_bytes())?;
        reply.headers_mut().insert(header::LINK, link.clone());
    }
    Ok(reply)
}

/// Makes the reply for a manifest or a blob. It has none of the registry's own headers.
pub(super) fn content_reply(
    media_type: &str,
    length: Option<u64>,
    digest: Option<&Hash>,
    body: Body,
) -> Reply {
    let mut reply = reply::ok(media_type, body);
    if let Some(length) = length {
        reply.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    }
    if let Some(Ok(digest)) = digest.map(|digest| HeaderValue::try_from(digest_text(digest))) {
        reply.headers_mut().insert(CONTENT_DIGEST, digest);
    }
    reply
}

/// Returns the value of `Content-Length`.
pub(super) fn stated_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

fn stated_type(headers: &HeaderMap) -> Option<&'static str> {
    MEDIA_TYPES.into_iter().find(|known| has_content_type(headers, known))
}

async fn read_without_login(repository: &Repository<'_>, body: Body) -> Result<Bytes, Failure> {
    let document = read_document(body).await?;
    check_for_login(repository, &document)?;
    Ok(document)
}

fn check_for_login(repository: &Repository<'_>, bytes: &[u8]) -> Result<(), Failure> {
    let search = repository.authorization().map(|header| LoginSearch::new(header.expose()));
    if search.is_some_and(|search| search.is_in_document(bytes)) {
        return Err(Failure::forbidden("the registry's reply holds the login that it was sent"));
    }
    Ok(())
}

/// Docker looks a tag up with a HEAD, and then asks for the digest that it was told.
fn log_pull(
    repository: &Repository<'_>,
    tag: Option<String>,
    digest: String,
) -> Result<(), Failure> {
    let looked_up = locked(&repository.state).last_tag.clone();
    let tag = tag.or(looked_up.filter(|(_, known)| *known == digest).map(|(tag, _)| tag));
    let grant = &repository.transport.grant;
    let registry = host_label(&grant.host.to_string(), Some(grant.port));
    let image = format!("{registry}/{}", repository.name);
    repository.transport.context.record(Event::Pulled { image, tag, digest })
}
