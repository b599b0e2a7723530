//! Hands over one archive. It is vetted, fetched whole and checked before the client gets a byte.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufReader, Read, Seek},
    time::SystemTime,
};

use audit::{Event, Package};
use common::{Context, walls};
use ecosystems::protocol::{ACCEPT_ANY, Archive, Error};
use hyper::header;
use policy::Vetting;
use url::Url;

use super::{
    documents,
    download::{self, READ_CACHE, Wanted},
    errors::to_failure,
    source::Source,
};
use crate::{
    blocking::run_blocking,
    body,
    failure::Failure,
    handlers::downloads::checked_file::CheckedFile,
    http::reply::{self, Reply},
};

const MAX_ARCHIVE_GIB: u64 = 8;
/// An archive up to this size is read in one go, and a larger one is streamed from its file.
const MAX_BUFFERED_BYTES: u64 = 256 << 10;
const BINARY: &str = "application/octet-stream";

/// Replies with an archive, or with the document about it that was asked for, and logs the package.
pub(super) async fn serve(source: Source<'_>, archive: Archive) -> Result<Reply, Failure> {
    let release = &archive.release;
    let vetting = source.vetter().await?.for_archive(&archive)?;
    if !walls::is_disabled("vetting") {
        vetting.check(&release.version, release.published)?;
    }
    let mut url =
        Url::parse(&release.url).map_err(|_| to_failure(Error::Malformed("download URL")))?;
    if let Some(ending) = archive.sidecar {
        url.set_path(&format!("{}{ending}", url.path()));
        let (document, ()) = documents::get(source, url, ACCEPT_ANY, |_| Ok(())).await?;
        return Ok(documents::reply(document.into_reply(BINARY)));
    }

    let wanted = Wanted {
        url: &url,
        hash: release.hash.as_ref(),
        subject: format!("the archive of {}", vetting.label(&release.version)),
        max_gib: MAX_ARCHIVE_GIB,
        accept: None,
    };
    let checked = download::get(source, &wanted).await?;
    let package = describe(source, archive, url, &vetting, &checked).await?;
    source.context.record(Event::Package { package })?;
    Ok(reply_with_file(checked.file).cannot(READ_CACHE)?)
}

/// Gathers what the log says about a package.
async fn describe(
    source: Source<'_>,
    archive: Archive,
    mut url: Url,
    vetting: &Vetting,
    checked: &CheckedFile,
) -> Result<Package, Failure> {
    let Archive { name, release, .. } = archive;
    let ecosystem = source.registry.ecosystem;
    // Metadata may deny having install scripts, so the archive itself is searched.
    let install_scripts =
        release.has_scripts || has_install_scripts(source, &url, &checked.file).await?;
    let existing = source.dependencies().await?.pins(ecosystem, &name).is_some();
    let mut advisories = None;
    if source.state.advisories.iter().any(|index| index.covers(ecosystem)) {
        // One record may be about several releases of a distribution.
        let ids: BTreeSet<_> =
            vetting.advisories(&release.version).map(|advisory| &advisory.id).collect();
        advisories = Some(ids.into_iter().cloned().collect());
    }
    url.set_query(None);
    Ok(Package {
        ecosystem: ecosystem.to_string(),
        name,
        version: release.version,
        url: url.into(),
        published: release.published.map(format_time),
        hash: format!("{}:{}", checked.hash.algorithm, hex::encode(&checked.hash.digest)),
        verified: release.hash.is_some(),
        existing,
        advisories,
        install_scripts,
        cached: checked.was_cached,
    })
}

async fn has_install_scripts(source: Source<'_>, url: &Url, file: &File) -> Result<bool, Failure> {
    let ecosystem = source.registry.ecosystem;
    let path = url.path().to_owned();
    let mut file = file.try_clone().cannot(READ_CACHE)?;
    file.rewind().cannot(READ_CACHE)?;
    run_blocking(move || Ok(ecosystem.has_install_scripts(&path, &mut BufReader::new(file)))).await
}

fn format_time(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

fn reply_with_file(mut file: File) -> io::Result<Reply> {
    let size = file.metadata()?.len();
    file.rewind()?;
    let body = if size <= MAX_BUFFERED_BYTES {
        let mut bytes = Vec::with_capacity(size as usize);
        file.read_to_end(&mut bytes)?;
        body::from_bytes(bytes)
    } else {
        body::from_reader(tokio::fs::File::from_std(file))
    };
    let mut reply = reply::ok(BINARY, body);
    reply.headers_mut().insert(header::CONTENT_LENGTH, size.into());
    Ok(reply)
}
