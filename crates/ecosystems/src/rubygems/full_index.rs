//! Serves the old indexes, each of which lists every release in a registry. Clients use them only if
//! the registry has no compact index.
//!
//! They have no dates, so only a small one can be filtered. A large one passes as it is, and its
//! releases are vetted when they are fetched.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    info,
    marshal::{self, Entry},
    names::{GemFile, is_name},
};
use crate::protocol::{
    ACCEPT_ANY, BINARY, Document, Error, Metadata, RegistryClient, Release, Result,
};

pub(super) const FILES: [&str; 3] =
    ["specs.4.8.gz", "latest_specs.4.8.gz", "prerelease_specs.4.8.gz"];
const MAX_FILTERED_RELEASES: usize = 1000;
const MAX_FILTERED_BYTES: u64 = 256 << 10;
const MAX_GEMS_AT_ONCE: usize = 4;

pub(super) async fn serve(client: &dyn RegistryClient, path: &str) -> Result<Metadata> {
    let check = |document: &Document| unpack_start(document).map(drop);
    let document = client.fetch(client.url(path)?, ACCEPT_ANY, check).await?;
    let entries = marshal::parse(&unpack_start(&document)?, MAX_FILTERED_RELEASES);
    let Some(mut entries) = entries else { return Ok(document.into_reply(BINARY)) };

    let mut by_name = BTreeMap::<String, Vec<Release>>::new();
    for entry in entries.iter().filter(|entry| is_name(&entry.name) && is_name(&entry.platform)) {
        let release =
            Release { version: entry.version.clone(), url: path_of(entry), ..Release::default() };
        by_name.entry(entry.name.clone()).or_default().push(release);
    }
    let mut searches = Vec::new();
    for (name, releases) in by_name {
        searches.push(withhold(client, name, releases));
    }
    let withheld = stream::iter(searches).buffer_unordered(MAX_GEMS_AT_ONCE).try_concat().await?;
    entries.retain(|entry| !withheld.contains(&path_of(entry)));

    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    let packed = packer.write_all(&marshal::write(&entries)).and_then(|()| packer.finish());
    Ok(document.into_edited_reply(BINARY, packed.map_err(|_| Error::Malformed("index"))?))
}

async fn withhold(
    client: &dyn RegistryClient,
    name: String,
    releases: Vec<Release>,
) -> Result<Vec<String>> {
    let vetting = client.vetting(&name).await?;
    info::withhold(client, &*vetting, releases).await
}

fn unpack_start(document: &Document) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    let mut unpacker = GzDecoder::new(&*document.bytes).take(MAX_FILTERED_BYTES);
    unpacker.read_to_end(&mut data).map_err(|_| Error::Malformed("index"))?;
    Ok(data)
}

fn path_of(entry: &Entry) -> String {
    GemFile { name: &entry.name, version: &entry.version, platform: Some(&entry.platform) }.path()
}
