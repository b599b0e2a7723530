//! The protocol of conda's channels.
//!
//! A registry is one channel, or a server of many. No archive is fetched unless the repodata lists
//! it, so the only text that a sandbox can send is the name of a channel and of a platform.

use std::{
    collections::HashMap,
    io::{BufWriter, Write},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use common::locked;
use futures_util::lock::Mutex as AsyncMutex;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    paths::{ArchiveName, ChannelPath},
    repodata,
};
use crate::protocol::{
    Archive, BINARY, BoxFuture, Error, JSON, Metadata, MetadataRequest, Protocol, RegistryClient,
    Release, Result, StoredFile, Vetting, table::Table,
};

const PLAIN: &str = "repodata.json";
const COMPRESSED: &str = "repodata.json.zst";
/// The other forms of repodata. Clients do without them, and so get the one that is vetted.
const OTHER_FORMS: [&str; 5] = [
    "repodata_shards.msgpack.zst",
    "repodata.jlap",
    "repodata.json.bz2",
    "current_repodata.json",
    "current_repodata.json.zst",
];
/// The reply crosses no network, so it is compressed only because the client asks for that.
const FASTEST_LEVEL: i32 = -5;
/// How long repodata is served for. It is as long as the gateway keeps any metadata.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Each index holds two files open. Beyond this many, all are forgotten.
const MAX_INDEXES: usize = 32;
const DAMAGED: Error = Error::Malformed("cached index");

/// The place for one index. Its lock is held while the index is loaded, so that it is loaded once.
type Slot = Arc<AsyncMutex<Option<Index>>>;

/// The protocol of conda's channels.
#[derive(Default)]
pub(super) struct Channels {
    /// The index of each channel and platform, by the URL of its folder.
    indexes: Mutex<HashMap<Url, Slot>>,
}

/// The repodata of one channel for one platform.
#[derive(Clone)]
struct Index {
    /// The URL of its folder.
    url: Url,
    repodata: StoredFile,
    table: Table,
    loaded_at: Instant,
}

impl Protocol for Channels {
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        _url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>> {
        Box::pin(async move {
            let Some(path) = path.and_then(ChannelPath::parse) else { return Ok(None) };
            let file = percent_decode_str(path.file).decode_utf8_lossy();
            let Some(name) = ArchiveName::parse(&file) else { return Ok(None) };
            let vetting = client.vetting(name.package).await?;
            // If the repodata does not list it, a network rule may yet allow it, but not past a denial.
            vetting.check_banned(name.version)?;
            let index = self.index(client, path.folder, Duration::MAX).await?;
            let release = index.find(name.package, &file, &*vetting)?;
            Ok(Some(Archive { name: name.package.to_owned(), release, sidecar: None }))
        })
    }

    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>> {
        Box::pin(self.serve_repodata(client, request.path))
    }
}

impl Channels {
    async fn serve_repodata(
        &self,
        client: &dyn RegistryClient,
        path: &str,
    ) -> Result<Option<Metadata>> {
        // conda asks each channel for its news, of which it needs none.
        if path.rsplit('/').next() == Some("notices.json") {
            return Err(Error::Unlisted("a channel's notices are not served"));
        }
        let Some(ChannelPath { folder, file }) = ChannelPath::parse(path) else { return Ok(None) };
        let is_other_form = OTHER_FORMS.contains(&file);
        if !is_other_form && ![PLAIN, COMPRESSED].contains(&file) {
            return Ok(None);
        }
        let repodata = self.index(client, folder, MAX_AGE).await?.repodata;
        if is_other_form {
            return Err(Error::NotFound("only repodata.json is served, with or without zstd"));
        }

        let policy = client.bulk_vetting().await?;
        let write =
            move |output: &mut dyn Write| repodata::write_vetted(&repodata, &*policy, output);
        if file == PLAIN {
            return Ok(Some(Metadata::written_by(JSON, write)));
        }
        Ok(Some(Metadata::written_by(BINARY, move |output| {
            let mut encoder = BufWriter::new(zstd::Encoder::new(output, FASTEST_LEVEL)?);
            write(&mut encoder)?;
            encoder.into_inner().map_err(|error| error.into_error())?.finish().map(drop)
        })))
    }

    /// Returns the index of a folder, and loads it first if it is missing or is over `max_age`.
    async fn index(
        &self,
        client: &dyn RegistryClient,
        folder: &str,
        max_age: Duration,
    ) -> Result<Index> {
        let url = client.url(&format!("{folder}/"))?;
        let slot = self.slot(&url);
        let mut slot = slot.lock().await;
        if let Some(index) = slot.as_ref().filter(|index| index.loaded_at.elapsed() < max_age) {
            return Ok(index.clone());
        }
        let repodata = fetch_repodata(client, folder).await?;
        let table = Table(client.convert(repodata.clone(), repodata::TO_TABLE).await?);
        Ok(slot.insert(Index { url, repodata, table, loaded_at: Instant::now() }).clone())
    }

    fn slot(&self, url: &Url) -> Slot {
        let mut indexes = locked(&self.indexes);
        if indexes.len() >= MAX_INDEXES && !indexes.contains_key(url) {
            indexes.clear();
        }
        indexes.entry(url.clone()).or_default().clone()
    }
}

/// Some servers answer for a form that they lack with another error than 404, so after any error the
/// plain form is tried.
async fn fetch_repodata(client: &dyn RegistryClient, folder: &str) -> Result<StoredFile> {
    let fetch =
        async |file| client.fetch_file(client.url(&format!("{folder}/{file}"))?, None).await;
    if let Ok(compressed) = fetch(COMPRESSED).await {
        return Ok(compressed);
    }
    match fetch(PLAIN).await {
        Err(Error::NotFound(_)) => Err(Error::Unlisted("the channel has no repodata.json for it")),
        answer => answer,
    }
}

impl Index {
    /// Finds the release whose archive is `file`.
    fn find(&self, package: &str, file: &str, vetting: &dyn Vetting) -> Result<Release> {
        let releases = repodata::releases(&self.table, package).map_err(|_| DAMAGED)?;
        let Some(release) = releases.iter().find(|release| release.url == file) else {
            return Err(Error::Unlisted("the channel's repodata does not list it"));
        };
        report_passed_over(release, &releases, vetting)?;

        let base_url = repodata::base_url(&self.table).map_err(|_| DAMAGED)?;
        let folder = base_url.map(|url| format!("{}/", url.trim_end_matches('/')));
        let url = self.url.join(&format!("{}{file}", folder.unwrap_or_default()));
        let url = url.map_err(|_| Error::Malformed("download URL"))?;
        Ok(Release { url: url.into(), ..release.clone() })
    }
}

/// Logs the later releases that were kept from the solver. This is done for each package that is
/// fetched, since a large channel always has thousands of young releases that nobody asked for.
fn report_passed_over(chosen: &Release, releases: &[Release], vetting: &dyn Vetting) -> Result<()> {
    let passes = |release: &Release| vetting.check(&release.version, release.published).is_ok();
    let later = releases.iter().filter(|release| release.published > chosen.published);
    let withheld: Vec<_> = later.filter(|release| !passes(release)).collect();
    match withheld.iter().max_by_key(|release| release.published) {
        Some(newest) if passes(chosen) => vetting.report_withheld(withheld.len(), newest),
        _ => Ok(()),
    }
}
