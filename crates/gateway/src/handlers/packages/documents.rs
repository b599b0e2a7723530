//! Fetches a registry's documents whole, in bounded memory, with no login left in them.

use std::{io, sync::LazyLock};

use ecosystems::protocol::{self, Document, Metadata, MetadataBody};
use hyper::{Method, Response, header};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use super::{errors::to_failure, source::Source, written_body};
use crate::{
    body::{self, Body},
    failure::Failure,
    http::{
        compression::decompress_body,
        reply::{self, Reply},
    },
};

const MAX_DOCUMENT_BYTES: usize = 128 << 20;

/// Documents over a certain size, of which only so many may be in memory at once.
struct SizeClass {
    over_bytes: usize,
    permits: Semaphore,
}

/// From the smallest to the largest.
static SIZE_CLASSES: LazyLock<[SizeClass; 2]> = LazyLock::new(|| {
    [
        SizeClass { over_bytes: 256 << 10, permits: Semaphore::new(12) },
        SizeClass { over_bytes: 4 << 20, permits: Semaphore::new(2) },
    ]
});

/// The right to keep one document in memory. A small one needs no permit.
#[derive(Default)]
struct Reservation {
    /// The `over_bytes` of the class whose permit this is.
    class_bytes: usize,
    _permit: Option<SemaphorePermit<'static>>,
}

impl Reservation {
    /// Waits until there is room for a document of this size.
    async fn grow_to(&mut self, bytes: usize) {
        if let Some(class) = SIZE_CLASSES.iter().rfind(|class| bytes > class.over_bytes)
            && class.over_bytes > self.class_bytes
        {
            let permit = class.permits.acquire().await.ok();
            *self = Self { class_bytes: class.over_bytes, _permit: permit };
        }
    }
}

/// Gets a document and reads it with `parse`. It comes from the cache if it was fetched in the last
/// few minutes, and goes there only if it can be parsed.
pub(super) async fn get<T>(
    source: Source<'_>,
    url: Url,
    accept: &'static str,
    parse: impl Fn(&Document) -> protocol::Result<T>,
) -> Result<(Document, T), Failure> {
    let key = source.cache_key(&url, accept)?;
    if let Some(document) = read_cached(source, &key).await
        && let Ok(parsed) = parse(&document)
    {
        return Ok((document, parsed));
    }
    let (response, final_url) = source.read(Method::GET, url, Some(accept)).await?;
    let document = read_response(source, response, final_url).await?;
    let parsed = parse(&document).map_err(to_failure)?;
    source.state.cache.add_document(&key, &document.url, &document.bytes, source.max_cache_bytes());
    Ok((document, parsed))
}

/// Sends JSON, and follows no redirect.
pub(super) async fn post(source: Source<'_>, url: Url, json: String) -> Result<Document, Failure> {
    let response = source.fetcher().post_json(&url, json).await?;
    read_response(source, response, url).await
}

/// Makes the reply for the sandbox. The metadata's memory stays reserved until it has been sent.
pub(super) fn reply(metadata: Metadata) -> Reply {
    let mut length = None;
    let body = match metadata.body {
        MetadataBody::Bytes(bytes) => body::from_bytes(bytes),
        MetadataBody::File(file) => {
            length = Some(file.size);
            written_body::new(Box::new(move |output| {
                io::copy(&mut file.reader(), output).map(drop)
            }))
        }
        MetadataBody::Written(write) => written_body::new(write),
    };
    let mut reply = reply::ok(metadata.content_type, body::with_guard(body, metadata.reservation));
    if let Some(length) = length {
        reply.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    }
    reply
}

async fn read_cached(source: Source<'_>, key: &str) -> Option<Document> {
    let cached = source.state.cache.fresh_document(key)?;
    let mut reservation = Reservation::default();
    reservation.grow_to(cached.size as usize).await;
    let (url, bytes) = cached.read()?;
    Some(Document::new(bytes, url, Box::new(reservation)))
}

/// An echoed secret becomes its placeholder. A login in a form that cannot be replaced is refused.
async fn read_response(
    source: Source<'_>,
    response: Response<Body>,
    url: Url,
) -> Result<Document, Failure> {
    let fetcher = source.fetcher();
    let (mut head, body) = response.into_parts();
    let mut body = decompress_body(&mut head.headers, body)?;
    let mut bytes = Vec::new();
    let mut reservation = Reservation::default();
    while let Some(chunk) = fetcher.next_chunk(&mut body).await? {
        let size = bytes.len() + chunk.len();
        if size > MAX_DOCUMENT_BYTES {
            return Err(Failure::unreachable("the registry's metadata is over 128 MiB"));
        }
        reservation.grow_to(size).await;
        bytes.extend_from_slice(&chunk);
    }

    let mut scrubber = source.context.vault.scrubber();
    let bytes = scrubber.push(bytes.into(), true).map_err(|error| Failure::from_error(&error))?;
    // A redirect may have put the login in the URL, and relative links are joined to that.
    let url = scrubber.scan_whole(url.as_str().as_bytes()).map_err(|_| fetcher.unusable_url())?;
    if let Some(search) = source.login_search()
        && (search.is_in_document(&bytes) || search.is_in_document(&url))
    {
        return Err(Failure::forbidden("the registry's reply holds your login for it"));
    }
    let url = Url::parse(&String::from_utf8_lossy(&url)).map_err(|_| fetcher.unusable_url())?;
    Ok(Document::new(bytes, url, Box::new(reservation)))
}
