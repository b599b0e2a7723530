//! The protocol of Maven repositories, which are trees of files. A file's date is its `Last-Modified`.

use url::Url;

use super::{
    listing,
    paths::{GRADLE_PACKAGE, ReleaseFile, Request},
};
use crate::protocol::{
    ACCEPT_ANY, Archive, BoxFuture, Document, Error, Hash, Metadata, MetadataRequest, Protocol,
    RegistryClient, Release, Result, TEXT,
};

/// A checksum file's algorithm, with the length of its digest in bytes.
type Checksum = (&'static str, usize);
const SHA1: Checksum = ("sha1", 20);
const SHA256: Checksum = ("sha256", 32);
const MD5: Checksum = ("md5", 16);

/// The protocol of Maven repositories.
pub(super) struct Repository;

impl Protocol for Repository {
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        _url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>> {
        Box::pin(find_artifact(client, path))
    }

    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>> {
        Box::pin(serve(client, request.path))
    }
}

/// An artifact is always in the repository itself. It is dated by its own file, since one with a new
/// classifier can be added to an old release.
async fn find_artifact(client: &dyn RegistryClient, path: Option<&str>) -> Result<Option<Archive>> {
    let Some(Request::Archive(file)) = path.and_then(Request::parse) else { return Ok(None) };
    let url = client.url(&file.path)?;
    let published = client.fetch_modified(url.clone()).await?;
    let hash = fetch_hash(client, &file).await?;
    let release =
        Release { version: file.version, url: url.into(), hash, published, ..Release::default() };
    Ok(Some(Archive { name: file.name, release, sidecar: None }))
}

/// Each missing checksum costs a request, so the one that nearly every repository has is tried first.
async fn fetch_hash(client: &dyn RegistryClient, file: &ReleaseFile) -> Result<Option<Hash>> {
    let checksums =
        if file.name == GRADLE_PACKAGE { [SHA256, SHA1, MD5] } else { [SHA1, SHA256, MD5] };
    for (algorithm, length) in checksums {
        let url = client.url(&format!("{}.{algorithm}", file.path))?;
        match client.fetch(url, ACCEPT_ANY, |_| Ok(())).await {
            Ok(document) => {
                return Ok(Some(Hash { algorithm, digest: parse_digest(&document, length)? }));
            }
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// Some checksum files have the file's name before or after the digest.
fn parse_digest(document: &Document, length: usize) -> Result<Vec<u8>> {
    let words = document.bytes.split(|byte| !byte.is_ascii_alphanumeric());
    let mut candidates = words.filter(|word| word.len() == 2 * length);
    candidates.find_map(|word| hex::decode(word).ok()).ok_or(Error::Malformed("checksum"))
}

async fn serve(client: &dyn RegistryClient, path: &str) -> Result<Option<Metadata>> {
    let reply = match Request::parse(path) {
        None | Some(Request::Archive(_)) => return Ok(None),
        Some(Request::Optional) => {
            return Err(Error::Unlisted("only files of packages are served"));
        }
        Some(Request::Listing { folder, checksum: None }) => {
            listing::serve(client, &folder).await?
        }
        Some(Request::Listing { folder, checksum: Some(algorithm) }) => {
            listing::serve_checksum(client, &folder, algorithm).await?
        }
        Some(Request::Catalog { path }) => client.fetch_unchanged(client.url(&path)?, TEXT).await?,
        Some(Request::Description { path, about }) => {
            vet(client, &about).await?;
            client.fetch_unchanged(client.url(&path)?, TEXT).await?
        }
    };
    Ok(Some(reply))
}

/// A descriptor is vetted like an archive, since a parent POM can make a build run plugins.
async fn vet(client: &dyn RegistryClient, file: &ReleaseFile) -> Result<()> {
    let vetting = client.vetting(&file.name).await?;
    let mut published = None;
    if vetting.needs_date(&file.version) {
        published = client.fetch_modified(client.url(&file.path)?).await?;
    }
    vetting.check(&file.version, published)
}
