//! Gets a file onto the disk, from the cache or from a registry, and checks it.

use std::{fs::File, io::Write, path::Path};

use common::Context;
use ecosystems::protocol::Hash;
use hyper::Method;
use url::Url;

use super::source::Source;
use crate::{
    blocking::run_blocking,
    failure::Failure,
    handlers::downloads::{
        checked_file::{CheckedFile, if_intact},
        hasher::Hasher,
    },
    http::compression::{Coding, decompress_body},
};

pub(super) const WRITE_CACHE: &str = "write to the package cache";
pub(super) const READ_CACHE: &str = "read the package cache";

/// A file to get.
pub(super) struct Wanted<'a> {
    pub url: &'a Url,
    /// The hash that its registry states.
    pub hash: Option<&'a Hash>,
    /// Its name in messages.
    pub subject: String,
    pub max_gib: u64,
    /// The value of the `Accept` header. With one, it may be compressed on the way.
    pub accept: Option<&'static str>,
}

/// Gets a file. If its registry states a hash, it is cached by that.
pub(super) async fn get(source: Source<'_>, wanted: &Wanted<'_>) -> Result<CheckedFile, Failure> {
    let Some(hash) = wanted.hash.cloned() else { return download(source, wanted, None).await };
    let path = source.state.cache.archive_path(&source.registry.url, wanted.url, &hash);
    if let Ok(file) = File::open(&path)
        && let Some(checked) = run_blocking(move || Ok(if_intact(file, &hash))).await?
    {
        return Ok(checked);
    }
    download(source, wanted, Some(&path)).await
}

/// Downloads a file and checks it. Only then is it added to the cache, at `cache_path`.
pub(super) async fn download(
    source: Source<'_>,
    wanted: &Wanted<'_>,
    cache_path: Option<&Path>,
) -> Result<CheckedFile, Failure> {
    let refuse = |problem: &str| Err(Failure::forbidden(format!("{} {problem}", wanted.subject)));
    let (response, _) = source.read(Method::GET, wanted.url.clone(), wanted.accept).await?;
    let (mut head, mut body) = response.into_parts();
    if wanted.accept.is_some() {
        body = decompress_body(&mut head.headers, body)?;
    }
    let mut draft = source.state.cache.new_draft().cannot(WRITE_CACHE)?;
    let mut hasher = Hasher::new(wanted.hash);
    let mut size = 0;
    while let Some(chunk) = source.fetcher().next_chunk(&mut body).await? {
        size += chunk.len() as u64;
        if size > wanted.max_gib << 30 {
            return refuse(&format!("is over {} GiB", wanted.max_gib));
        }
        hasher.update(&chunk);
        draft.write_all(&chunk).cannot(WRITE_CACHE)?;
    }

    let hash = hasher.finish();
    if wanted.hash.is_some_and(|stated| *stated != hash) {
        return refuse("does not have the hash that its registry states");
    }
    let file = draft.as_file().try_clone().cannot(WRITE_CACHE)?;
    if let Some(search) = source.login_search() {
        let coding = Coding::from_headers(&head.headers)?;
        let copy = file.try_clone().cannot(WRITE_CACHE)?;
        if run_blocking(move || search.is_in_archive(&copy, coding).cannot(READ_CACHE)).await? {
            return refuse("holds your login for its registry");
        }
    }
    if let Some(path) = cache_path {
        source.state.cache.add(draft, path.to_owned(), size, source.max_cache_bytes());
    }
    Ok(CheckedFile { file, hash, was_cached: false })
}
