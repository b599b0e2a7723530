//! Hands over layers, from the cache or from the registry. The client gets no byte of one before its
//! digest has been checked.
//!
//! Only what the gateway has fetched and checked enters the cache. An entry is named by its registry
//! as well as its digest, or any server could get at another's private layer by claiming to have it.

use std::{
    fs::File,
    io::{self, Seek, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use common::Context;
use ecosystems::protocol::Hash;
use futures_util::{TryStreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::Method;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    documents::{content_reply, stated_length},
    repository::Repository,
    transport::REGISTRY,
};
use crate::{
    blocking::run_blocking,
    body::{self, Body},
    context::caller::Caller,
    failure::Failure,
    handlers::downloads::{cache::Cache, checked_file::if_intact, hasher::Hasher},
    http::reply::Reply,
    upstream::fetch::next_chunk,
};

const BINARY: &str = "application/octet-stream";
const USE_CACHE: &str = "use the cache of layers";
const MAX_BLOB_BYTES: u64 = 10 << 30;
/// The disk space that one sandbox's downloads may take at once. Further ones wait.
const MAX_DOWNLOADING_MIB: usize = 20 << 10;
/// Some clients wait only briefly for the head of a reply. If a download takes longer than this, the
/// head goes ahead, and a failure can then only break the reply off.
const HEAD_DELAY: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 10 });

/// The blobs that all sandboxes share, as one of them uses them.
pub(super) struct Blobs {
    cache: Arc<Cache>,
    disk_space: Arc<Semaphore>,
}

/// A blob on its way from the registry.
struct Download {
    body: Body,
    digest: Hash,
    max_bytes: u64,
    cache: Arc<Cache>,
    cache_path: PathBuf,
    max_cache_bytes: u64,
    disk_space: Arc<Semaphore>,
}

impl Blobs {
    pub(super) fn new(folder: PathBuf) -> Self {
        let disk_space = Arc::new(Semaphore::new(MAX_DOWNLOADING_MIB));
        Self { cache: Arc::new(Cache::new(folder)), disk_space }
    }

    /// Answers a HEAD.
    pub(super) async fn head(repository: &Repository<'_>, digest: &Hash) -> Result<Reply, Failure> {
        let reply = repository.read(Method::HEAD, None).await?;
        Ok(content_reply(BINARY, stated_length(reply.headers()), Some(digest), Body::default()))
    }

    /// Answers a GET.
    pub(super) async fn get(
        &self,
        repository: &Repository<'_>,
        digest: &Hash,
        caller: &Arc<Caller>,
    ) -> Result<Reply, Failure> {
        let url = &repository.transport.home;
        let registry = url.join("/").map_err(|_| Failure::malformed_request())?;
        let cache_path = self.cache.archive_path(&registry, url, digest);
        // The registry must confirm that this repository has the blob, and that this user may read it.
        if let Ok(file) = File::open(&cache_path)
            && repository.read(Method::HEAD, None).await.is_ok()
        {
            let stated = digest.clone();
            if let Some(checked) = run_blocking(move || Ok(if_intact(file, &stated))).await? {
                let (length, body) = open(checked.file)?;
                return Ok(content_reply(BINARY, Some(length), Some(digest), body));
            }
        }

        let (head, body) = repository.read(Method::GET, None).await?.into_parts();
        let length = stated_length(&head.headers);
        if length.is_some_and(|length| length > MAX_BLOB_BYTES) {
            return Err(too_large());
        }
        let download = Download {
            body,
            digest: digest.clone(),
            max_bytes: length.unwrap_or(MAX_BLOB_BYTES),
            cache: self.cache.clone(),
            cache_path,
            max_cache_bytes: caller.context.settings().packages.cache_size().0,
            disk_space: self.disk_space.clone(),
        };
        let mut download = Box::pin(download.run());
        if let Ok(finished) = timeout(HEAD_DELAY, &mut download).await {
            let (length, body) = finished?;
            return Ok(content_reply(BINARY, Some(length), Some(digest), body));
        }
        let (caller, request) = (caller.clone(), policy::Request::new("GET", url.path()));
        let later = stream::once(async move {
            let (_, body) = download.await.map_err(|failure| {
                caller.report(Some(&request), &failure);
                io::Error::other(failure.reason())
            })?;
            io::Result::Ok(BodyStream::new(body))
        });
        let body = StreamBody::new(later.try_flatten()).boxed_unsync();
        Ok(content_reply(BINARY, length, Some(digest), body))
    }
}

impl Download {
    /// Returns the blob's length and content, once all of it has come and passed.
    async fn run(mut self) -> Result<(u64, Body), Failure> {
        let space =
            self.disk_space.acquire_many_owned(self.max_bytes.div_ceil(1 << 20) as u32).await;
        let mut draft = self.cache.new_draft().cannot(USE_CACHE)?;
        let mut hasher = Hasher::new(Some(&self.digest));
        let mut size = 0;
        while let Some(chunk) = next_chunk(&mut self.body, REGISTRY).await? {
            size += chunk.len() as u64;
            if size > self.max_bytes {
                return Err(too_large());
            }
            hasher.update(&chunk);
            draft.write_all(&chunk).cannot(USE_CACHE)?;
        }
        if hasher.finish() != self.digest {
            return Err(Failure::forbidden("the registry's blob does not have that digest"));
        }
        let (length, body) = open(draft.as_file().try_clone().cannot(USE_CACHE)?)?;
        self.cache.add(draft, self.cache_path, size, self.max_cache_bytes);
        Ok((length, body::with_guard(body, space)))
    }
}

fn open(mut file: File) -> Result<(u64, Body), Failure> {
    file.rewind().cannot(USE_CACHE)?;
    let length = file.metadata().cannot(USE_CACHE)?.len();
    Ok((length, body::from_reader(tokio::fs::File::from_std(file))))
}

fn too_large() -> Failure {
    Failure::forbidden(format!("the blob is over {} GiB", MAX_BLOB_BYTES >> 30))
}
