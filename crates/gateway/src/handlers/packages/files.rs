//! Gets the indexes that are too large for memory, and caches what protocols make of them.

use std::{
    fs::File,
    io::{self, BufWriter},
    os::unix::fs::FileExt,
    sync::Arc,
};

use common::Context;
use ecosystems::protocol::{Conversion, Hash, JSON, ReadAt, StoredFile};
use tokio::sync::Semaphore;
use url::Url;

use super::{
    download::{self, READ_CACHE, WRITE_CACHE, Wanted},
    source::Source,
};
use crate::{
    blocking::run_blocking,
    failure::Failure,
    handlers::downloads::checked_file::{CheckedFile, hash_cached},
};

const MAX_INDEX_GIB: u64 = 1;
/// Each conversion takes a thread, and the memory of a decompressor.
static CONVERSIONS: Semaphore = Semaphore::const_new(2);

/// Gets an index. With no `hash`, it comes from the cache if it was fetched in the last few minutes.
pub(super) async fn get(
    source: Source<'_>,
    url: Url,
    hash: Option<Hash>,
) -> Result<StoredFile, Failure> {
    let key = source.cache_key(&url, "file")?;
    let is_plain_json = hash.is_none() && url.path().ends_with(".json");
    let wanted = Wanted {
        url: &url,
        hash: hash.as_ref(),
        subject: "the index".into(),
        max_gib: MAX_INDEX_GIB,
        accept: if is_plain_json { Some(JSON) } else { None },
    };
    let cache = &source.state.cache;
    let checked = if hash.is_some() {
        download::get(source, &wanted).await?
    } else if let Some(cached) = cache.fresh_document(&key) {
        run_blocking(move || hash_cached(cached.file, None).cannot(READ_CACHE)).await?
    } else {
        download::download(source, &wanted, Some(&cache.document_path(&key))).await?
    };
    // A registry may state a weak hash, with which it could pose as another's file.
    let CheckedFile { file, hash, .. } = checked;
    stored(file, format!("{} {}", source.registry.url, hex::encode(hash.digest)))
}

/// Makes another file from `input`, unless the cache has it.
pub(super) async fn convert(
    source: Source<'_>,
    input: StoredFile,
    conversion: Conversion,
) -> Result<StoredFile, Failure> {
    let cache = &source.state.cache;
    let path = cache.converted_path(conversion.name, &input.identity);
    let identity = format!("{} {}", conversion.name, input.identity);
    if let Ok(file) = File::open(&path) {
        return stored(file, identity);
    }

    let permit = CONVERSIONS.acquire().await;
    let draft = cache.new_draft().cannot(WRITE_CACHE)?;
    let output = draft.as_file().try_clone().cannot(WRITE_CACHE)?;
    let file = run_blocking(move || {
        // The thread goes on if the client leaves, so it is the thread that holds the permit.
        let _permit = permit;
        run(conversion, &input, output).map_err(explain)
    })
    .await?;
    let converted = stored(file, identity)?;
    cache.add(draft, path, converted.size, source.max_cache_bytes());
    Ok(converted)
}

/// No hash will check the result, so it is synced before it gets its name.
fn run(conversion: Conversion, input: &StoredFile, output: File) -> io::Result<File> {
    let mut writer = BufWriter::with_capacity(64 << 10, output);
    (conversion.run)(input, &mut writer)?;
    let file = writer.into_inner()?;
    file.sync_data()?;
    Ok(file)
}

fn explain(error: io::Error) -> common::Error {
    if error.raw_os_error().is_some() {
        return common::Error::new(format!("cannot {WRITE_CACHE}: {error}"));
    }
    common::Error::new(format!("the registry's index cannot be understood: {error}"))
}

fn stored(file: File, identity: String) -> Result<StoredFile, Failure> {
    let size = file.metadata().cannot(READ_CACHE)?.len();
    Ok(StoredFile { content: Arc::new(OpenFile(file)), size, identity })
}

struct OpenFile(File);

impl ReadAt for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}
