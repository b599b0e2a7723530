//! What the gateway does for a protocol: it fetches, caches and vets.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
use url::Url;

use super::{
    document::{ACCEPT_ANY, Document, Metadata},
    error::{Error, Result},
    release::{Hash, Release},
    stored::{Conversion, StoredFile},
};

/// A function that fails if a document is not of the expected kind.
pub type DocumentCheck = fn(&Document) -> Result<()>;

/// The gateway's access to one registry, for the length of one request.
///
/// Every fetch obeys the user's `deny` rules and is logged. The registry's login goes only to the
/// registry's own host, and is taken out of what comes back.
pub trait RegistryClient: Sync {
    /// Returns the registry's URL, which ends with a slash.
    fn base_url(&self) -> &Url;

    /// Says whether the registry is a database of checksums, which serves no packages.
    fn only_checksums(&self) -> bool;

    /// Returns the indexes in the registry that the config names.
    fn indexes(&self) -> &[String];

    /// Gets a document, from the cache if it is fresh there. One that fails `check` is not cached.
    fn fetch(
        &self,
        url: Url,
        accept: &'static str,
        check: DocumentCheck,
    ) -> BoxFuture<'_, Result<Document>>;

    /// Gets a file that may be too large for memory. With a `hash`, it is checked against that and
    /// cached by it. Without one, it is cached for as long as a document is.
    fn fetch_file(&self, url: Url, hash: Option<Hash>) -> BoxFuture<'_, Result<StoredFile>>;

    /// Makes another file from `file`, or finds it in the cache.
    fn convert(
        &self,
        file: StoredFile,
        conversion: Conversion,
    ) -> BoxFuture<'_, Result<StoredFile>>;

    /// Asks when a file was last modified, without downloading it.
    fn fetch_modified(&self, url: Url) -> BoxFuture<'_, Result<Option<SystemTime>>>;

    /// Gets a package's list of releases, and reads it with the protocol's `parse_listing`.
    fn fetch_listing(&self, url: Url, accept: &'static str) -> BoxFuture<'_, Result<Listing>>;

    /// Gets the releases of a package whose name was read from an archive's URL.
    fn fetch_releases<'a>(
        &'a self,
        guess: Guess<'a>,
        url: Url,
        accept: &'static str,
    ) -> BoxFuture<'a, Result<Arc<Vec<Release>>>>;

    /// Returns the user's policy for one package.
    fn vetting<'a>(&'a self, package: &'a str) -> BoxFuture<'a, Result<Box<dyn Vetting + 'a>>>;

    /// Returns the user's policy for all packages, which another thread can use.
    fn bulk_vetting(&self) -> BoxFuture<'_, Result<Arc<dyn BulkVetting>>>;

    /// Says whether `url` is on a registry's host, or on one that a registry sends downloads to.
    fn is_known_host(&self, url: &Url) -> bool;

    /// Notes that the registry sends downloads to the host of `url`.
    fn add_download_host(&self, url: &Url);

    /// Returns a future that is ready once `duration` has passed.
    fn timer(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Gets a document that needs no filtering, as a reply of this type.
    fn fetch_unchanged(
        &self,
        url: Url,
        content_type: &'static str,
    ) -> BoxFuture<'_, Result<Metadata>> {
        let fetched = self.fetch(url, ACCEPT_ANY, |_| Ok(()));
        Box::pin(async move { Ok(fetched.await?.into_reply(content_type)) })
    }

    /// Returns the URL of `path` beneath the registry's own.
    fn url(&self, path: &str) -> Result<Url> {
        let url = format!("{}{path}", self.base_url());
        Url::parse(&url).map_err(|_| Error::Refused("its URL is malformed"))
    }
}

/// A package's list of releases.
pub struct Listing {
    /// The list as the registry sent it.
    pub document: Document,
    /// The releases in it, in its order.
    pub releases: Arc<Vec<Release>>,
}

/// What an archive's URL seems to be for.
#[derive(Clone, Copy)]
pub struct Guess<'a> {
    /// The name of the package.
    pub name: &'a str,
    /// The version in the URL.
    pub version: &'a str,
    /// Whether the URL is beneath the registry's own. If not, the package may well be another's.
    pub is_on_registry: bool,
}

/// The user's policy for all the packages of one ecosystem, at one moment.
pub trait BulkVetting: Send + Sync {
    /// Returns the policy for one package.
    fn for_package(&self, package: &str) -> Result<Box<dyn Vetting + '_>>;
}

/// The user's policy for the releases of one package.
pub trait Vetting: Send + Sync {
    /// Fails if the version may not be installed.
    fn check(&self, version: &str, published: Option<SystemTime>) -> Result<()>;

    /// Says whether the version is denied or is malware, so that its date does not matter.
    fn is_banned(&self, version: &str) -> bool;

    /// Fails if the version is denied or is malware, whatever its age.
    fn check_banned(&self, version: &str) -> Result<()> {
        if self.is_banned(version) { self.check(version, None) } else { Ok(()) }
    }

    /// Says whether the verdict on the version depends on when it was published.
    fn needs_date(&self, version: &str) -> bool;

    /// Returns the versions that the user's own lock files name.
    fn pins(&self) -> &[String];

    /// Says for each release whether it stays in the listing, and logs those that do not.
    /// If none would stay, it fails, so that the client is told why.
    fn select(&self, releases: &[Release]) -> Result<Vec<bool>>;

    /// Logs that `count` releases were left out of a reply, with the reason for the newest.
    fn report_withheld(&self, count: usize, newest: &Release) -> Result<()>;
}
