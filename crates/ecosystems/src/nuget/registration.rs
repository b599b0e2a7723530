//! A package's registration: an index of pages, with an entry for each version that has its date.

use std::{cmp::Ordering, time::SystemTime};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use url::Url;

use super::{
    service_index::{ServiceIndex, fetch_json},
    version,
};
use crate::protocol::{Error, Hash, RegistryClient, Release, Result, parse_time};

const MAX_PAGES: usize = 256;
const MAX_PAGES_AT_ONCE: usize = 8;
/// The most that the entries of one package may take, as text.
const MAX_BYTES: usize = 128 << 20;
/// The year that a feed gives as the date of a version that its owner has unlisted.
const UNLISTED_YEAR: &str = "1900-";

/// What a registration says about one version.
pub(super) struct Entry {
    /// The package's id, in the case that its owner gave it.
    pub id: String,
    /// Its version is normalised.
    pub release: Release,
    /// The entry as JSON, which takes far less memory than its values.
    text: String,
}

impl Entry {
    fn new(entry: &Value) -> Option<Self> {
        let details = &entry["catalogEntry"];
        // Anyone can unlist a release at once, and a client still restores it. The time of the
        // entry's last change is no earlier than the true date.
        let published =
            details["published"].as_str().filter(|date| !date.starts_with(UNLISTED_YEAR));
        let release = Release {
            version: version::normalise(details["version"].as_str()?)?,
            published: published.or(entry["commitTimeStamp"].as_str()).map(parse_time),
            hash: read_hash(details),
            ..Release::default()
        };
        Some(Self { id: details["id"].as_str()?.to_owned(), release, text: entry.to_string() })
    }

    /// Gets the hash from the feed's catalog, which has more about each version.
    pub(super) async fn fetch_hash(&self, client: &dyn RegistryClient) -> Result<Option<Hash>> {
        let Some(Ok(url)) = self.value()["catalogEntry"]["@id"].as_str().map(Url::parse) else {
            return Ok(None);
        };
        match fetch_json(client, url).await {
            Err(Error::NotFound(_)) => Ok(None),
            details => Ok(read_hash(&details?)),
        }
    }

    /// Returns the entry as the sandbox gets it, which leads to `archive_url`.
    pub(super) fn for_sandbox(&self, archive_url: &str) -> String {
        let mut entry = self.value();
        entry["packageContent"] = json!(archive_url);
        entry["catalogEntry"]["packageContent"] = json!(archive_url);
        entry.to_string()
    }

    fn value(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

fn read_hash(details: &Value) -> Option<Hash> {
    let stated_algorithm = details["packageHashAlgorithm"].as_str()?;
    let digest = STANDARD.decode(details["packageHash"].as_str()?).unwrap_or_default();
    Hash::strongest(|algorithm| {
        algorithm.eq_ignore_ascii_case(stated_algorithm).then(|| digest.clone())
    })
}

/// Returns the entries of a package, or with `only_version` those of the pages that may have it.
pub(super) async fn fetch_entries(
    client: &dyn RegistryClient,
    index: &ServiceIndex,
    id: &str,
    only_version: Option<&str>,
) -> Result<Vec<Entry>> {
    let url = index.registration_url(id).ok_or(Error::NotFound("the feed has no registrations"))?;
    let mut registration = fetch_json(client, url).await?;
    let pages = registration.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
    let pages =
        pages.filter(|pages| pages.len() <= MAX_PAGES).ok_or(Error::Malformed("registration"))?;

    let mut reads = Vec::new();
    for page in pages {
        if only_version.is_none_or(|version| may_hold(&page, version)) {
            reads.push(read_page(client, page));
        }
    }
    let mut reads = stream::iter(reads).buffer_unordered(MAX_PAGES_AT_ONCE);
    let mut entries = Vec::new();
    let mut bytes = 0;
    while let Some(page) = reads.next().await {
        for entry in page? {
            bytes += entry.text.len();
            entries.push(entry);
        }
        if bytes > MAX_BYTES {
            return Err(Error::Malformed("registration"));
        }
    }
    entries.sort_by(|a, b| {
        version::compare(&a.release.version, &b.release.version).unwrap_or(Ordering::Equal)
    });
    Ok(entries)
}

/// Returns the date of a version that has no entry. A feed registers a package some minutes after it
/// begins to serve it.
pub(super) fn date_if_unregistered(index: &ServiceIndex) -> Option<SystemTime> {
    index.registers_every_version().then(SystemTime::now)
}

fn may_hold(page: &Value, version: &str) -> bool {
    let compare_with = |bound: &str| version::compare(version, page[bound].as_str()?);
    compare_with("lower") != Some(Ordering::Less)
        && compare_with("upper") != Some(Ordering::Greater)
}

/// The index has either a page's entries or its URL.
async fn read_page(client: &dyn RegistryClient, mut page: Value) -> Result<Vec<Entry>> {
    const MALFORMED: Error = Error::Malformed("registration");
    if page["items"].is_null() {
        let url = Url::parse(page["@id"].as_str().ok_or(MALFORMED)?).map_err(|_| MALFORMED)?;
        page = match fetch_json(client, url).await {
            // The package does have a registration, so its versions must not count as undated.
            Err(Error::NotFound(_)) => return Err(MALFORMED),
            other => other?,
        };
    }
    Ok(page["items"].as_array().ok_or(MALFORMED)?.iter().filter_map(Entry::new).collect())
}
