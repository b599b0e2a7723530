//! Serves `maven-metadata.xml` without the versions that may not be installed, and its checksums.
//!
//! A group's file lists its plugins, and a snapshot's lists its builds. Only an artifact's lists versions.

use std::{cmp::Ordering, time::SystemTime};

use md5::Md5;
use sha1::{Digest, Sha1};
use sha2::{Sha256, Sha512};

use super::{
    paths::{is_segment, package_name},
    version,
};
use crate::{
    protocol::{
        ACCEPT_ANY, BoxFuture, Document, Error, Metadata, RegistryClient, Release, Result, TEXT,
        Vetting, dating, parse_time,
    },
    xml::Element,
};

const FILE_NAME: &str = "maven-metadata.xml";
const XML: &str = "text/xml";
/// The longest real ones are a tenth of this.
const MAX_BYTES: usize = 4 << 20;

/// A listing as the sandbox gets it.
struct Filtered {
    text: String,
    /// What was left out, the highest version first.
    withheld: Vec<Release>,
    is_empty: bool,
}

/// Serves the listing in `folder`. If no version would be left in it, the client is told why.
pub(super) async fn serve(client: &dyn RegistryClient, folder: &str) -> Result<Metadata> {
    let filtered = filter(client, folder).await?;
    if let Some(newest) = filtered.withheld.first()
        && let Some(name) = package_name(folder)
    {
        let vetting = client.vetting(&name).await?;
        if filtered.is_empty {
            vetting.check(&newest.version, newest.published)?;
        }
        vetting.report_withheld(filtered.withheld.len(), newest)?;
    }
    Ok(Metadata::small(XML, filtered.text))
}

/// Serves the checksum of what [`serve`] sends, which the registry's own would not match.
pub(super) async fn serve_checksum(
    client: &dyn RegistryClient,
    folder: &str,
    algorithm: &str,
) -> Result<Metadata> {
    let text = filter(client, folder).await?.text;
    let digest = match algorithm {
        "md5" => hex::encode(Md5::digest(text)),
        "sha1" => hex::encode(Sha1::digest(text)),
        "sha256" => hex::encode(Sha256::digest(text)),
        _ => hex::encode(Sha512::digest(text)),
    };
    Ok(Metadata::small(TEXT, digest))
}

async fn filter(client: &dyn RegistryClient, folder: &str) -> Result<Filtered> {
    let url = client.url(&format!("{folder}/{FILE_NAME}"))?;
    let document = client.fetch(url, ACCEPT_ANY, |document| parse(document).map(drop)).await?;
    let mut listing = parse(&document)?;
    drop(document);

    let releases = list_releases(&listing, folder);
    let mut withheld = Vec::new();
    if !releases.is_empty()
        && let Some(name) = package_name(folder)
    {
        let vetting = client.vetting(&name).await?;
        withheld = find_withheld(client, &*vetting, &releases, last_update(&listing)).await;
    }
    if let Some(versioning) = listing.child_mut("versioning") {
        remove_versions(versioning, &withheld);
    }
    let is_empty = withheld.len() == releases.len();
    Ok(Filtered { text: listing.to_document(), withheld, is_empty })
}

fn parse(document: &Document) -> Result<Element> {
    let mut listing = None;
    if document.bytes.len() <= MAX_BYTES {
        listing = Element::parse(&String::from_utf8_lossy(&document.bytes));
    }
    listing.filter(|top| top.name == "metadata").ok_or(Error::Malformed(FILE_NAME))
}

/// Returns the releases, the highest first. Each has the path of the file that dates it as its URL.
fn list_releases(listing: &Element, folder: &str) -> Vec<Release> {
    let artifact = folder.rsplit('/').next().unwrap_or(folder);
    let mut releases = Vec::new();
    for element in listing.all("versioning/versions/version") {
        let version = element.text.clone();
        let url = if is_snapshot(&version) {
            format!("{folder}/{version}/{FILE_NAME}")
        } else {
            format!("{folder}/{version}/{artifact}-{version}.pom")
        };
        if is_segment(&version) {
            releases.push(Release { version, url, ..Release::default() });
        }
    }
    sort_highest_first(&mut releases);
    releases
}

/// Maven's order is not transitive for some odd versions, and the standard sort may panic on such an order.
fn sort_highest_first(releases: &mut Vec<Release>) {
    for release in std::mem::take(releases).into_iter().rev() {
        let is_higher = |other: &Release| {
            version::compare(&other.version, &release.version) == Some(Ordering::Greater)
        };
        let position = releases.partition_point(is_higher);
        releases.insert(position, release);
    }
}

/// No version is younger than the listing, so most listings need no request for a date.
async fn find_withheld(
    client: &dyn RegistryClient,
    vetting: &dyn Vetting,
    releases: &[Release],
    last_update: Option<SystemTime>,
) -> Vec<Release> {
    let fetch_date = |release: &Release| -> BoxFuture<'_, Result<Option<SystemTime>>> {
        let is_old = last_update.is_some() && vetting.check(&release.version, last_update).is_ok();
        let url = client.url(&release.url);
        Box::pin(
            async move { if is_old { Ok(last_update) } else { client.fetch_modified(url?).await } },
        )
    };
    dating::find_withheld(client, vetting, releases, &fetch_date).await
}

/// Reads `lastUpdated`, which is like `20240131235959`, in UTC.
fn last_update(listing: &Element) -> Option<SystemTime> {
    let stamp = listing.text_at("versioning/lastUpdated")?;
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 8..10, 10..12, 12..14].map(|digits| stamp.get(digits));
    Some(parse_time(&format!("{}-{}-{}T{}:{}:{}Z", year?, month?, day?, hour?, minute?, second?)))
}

/// Also makes `latest` and `release` name the last versions that are left.
fn remove_versions(versioning: &mut Element, withheld: &[Release]) {
    let is_withheld = |version: &str| withheld.iter().any(|release| release.version == version);
    let Some(versions) = versioning.child_mut("versions") else { return };
    versions.children.retain(|version| !is_withheld(&version.text));
    let left: Vec<_> = versions.children.iter().map(|version| version.text.clone()).collect();
    for pointer in &mut versioning.children {
        let replacement = match pointer.name.as_str() {
            "latest" => left.last(),
            "release" => left.iter().rfind(|version| !is_snapshot(version)),
            _ => continue,
        };
        if is_withheld(&pointer.text) {
            pointer.text = replacement.cloned().unwrap_or_default();
        }
    }
}

fn is_snapshot(version: &str) -> bool {
    version.ends_with("-SNAPSHOT")
}
