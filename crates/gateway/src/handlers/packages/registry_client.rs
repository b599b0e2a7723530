//! What the gateway does for an ecosystem's protocol: it fetches, caches and vets.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use ecosystems::protocol::{
    self, BoxFuture, BulkVetting, Conversion, Document, DocumentCheck, Guess, Hash, Listing,
    RegistryClient, Release, StoredFile, Vetting,
};
use hyper::StatusCode;
use policy::Host;
use url::Url;

use super::{dates, documents, errors::to_protocol_error, files, source::Source};
use crate::failure::Failure;

/// A protocol's access to one registry.
pub(super) struct Client<'a> {
    pub source: Source<'a>,
}

impl RegistryClient for Client<'_> {
    fn base_url(&self) -> &Url {
        &self.source.registry.url
    }

    fn only_checksums(&self) -> bool {
        self.source.registry.only_checksums
    }

    fn indexes(&self) -> &[String] {
        &self.source.registry.indexes
    }

    fn fetch(
        &self,
        url: Url,
        accept: &'static str,
        check: DocumentCheck,
    ) -> BoxFuture<'_, protocol::Result<Document>> {
        Box::pin(async move {
            let fetched = documents::get(self.source, url, accept, check).await;
            let (document, ()) = fetched.map_err(to_protocol_error)?;
            Ok(document)
        })
    }

    fn fetch_file(
        &self,
        url: Url,
        hash: Option<Hash>,
    ) -> BoxFuture<'_, protocol::Result<StoredFile>> {
        Box::pin(async move { files::get(self.source, url, hash).await.map_err(to_protocol_error) })
    }

    fn convert(
        &self,
        file: StoredFile,
        conversion: Conversion,
    ) -> BoxFuture<'_, protocol::Result<StoredFile>> {
        Box::pin(async move {
            files::convert(self.source, file, conversion).await.map_err(to_protocol_error)
        })
    }

    fn fetch_modified(&self, url: Url) -> BoxFuture<'_, protocol::Result<Option<SystemTime>>> {
        Box::pin(async move { dates::modified(self.source, url).await.map_err(to_protocol_error) })
    }

    fn fetch_listing(
        &self,
        url: Url,
        accept: &'static str,
    ) -> BoxFuture<'_, protocol::Result<Listing>> {
        Box::pin(async move { self.listing(url, accept).await.map_err(to_protocol_error) })
    }

    fn fetch_releases<'a>(
        &'a self,
        guess: Guess<'a>,
        url: Url,
        accept: &'static str,
    ) -> BoxFuture<'a, protocol::Result<Arc<Vec<Release>>>> {
        Box::pin(async move { self.releases(guess, url, accept).await.map_err(to_protocol_error) })
    }

    fn vetting<'a>(
        &'a self,
        package: &'a str,
    ) -> BoxFuture<'a, protocol::Result<Box<dyn Vetting + 'a>>> {
        Box::pin(async move {
            let vetter = self.source.vetter().await.map_err(to_protocol_error)?;
            Ok(Box::new(vetter.logged(package)?) as Box<dyn Vetting>)
        })
    }

    fn bulk_vetting(&self) -> BoxFuture<'_, protocol::Result<Arc<dyn BulkVetting>>> {
        Box::pin(async move {
            let vetter = self.source.vetter().await.map_err(to_protocol_error)?;
            Ok(Arc::new(vetter) as Arc<dyn BulkVetting>)
        })
    }

    fn is_known_host(&self, url: &Url) -> bool {
        host(url).is_some_and(|host| self.source.context.registries.serves_packages(&host))
    }

    fn add_download_host(&self, url: &Url) {
        // A registry that only an image names opens no host.
        if let Some(host) = host(url)
            && !self.source.registry.needs_rule
        {
            self.source.context.registries.add_main_download_host(host);
        }
    }

    fn timer(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }
}

impl Client<'_> {
    /// Also remembers the releases, and the host from which the last of them is downloaded.
    async fn listing(&self, url: Url, accept: &'static str) -> Result<Listing, Failure> {
        let parse = |document: &Document| self.source.protocol().parse_listing(document);
        let (document, releases) = documents::get(self.source, url.clone(), accept, parse).await?;
        if let Some(last) = releases.last()
            && let Ok(download_url) = Url::parse(&last.url)
            && let Some(host) = host(&download_url)
            && !self.source.registry.needs_rule
        {
            self.source.context.registries.add_download_host(host);
        }
        let releases = Arc::new(releases);
        self.source.state.listings.insert(url, releases.clone());
        Ok(Listing { document, releases })
    }

    async fn releases(
        &self,
        guess: Guess<'_>,
        url: Url,
        accept: &'static str,
    ) -> Result<Arc<Vec<Release>>, Failure> {
        if let Some(releases) = self.source.state.listings.get(&url) {
            return Ok(releases);
        }
        match self.listing(url, accept).await {
            Ok(listing) => Ok(listing.releases),
            // Some indexes answer 403 for what they do not have.
            Err(Failure::ErrorStatus(StatusCode::FORBIDDEN, _)) if !guess.is_on_registry => {
                // It may also mean a login that has run out, which must not let malware through.
                self.source.vetting(guess.name).await?.check_reputation(guess.version)?;
                Ok(Arc::default())
            }
            Err(failure) => Err(failure),
        }
    }
}

fn host(url: &Url) -> Option<Host> {
    Host::parse(url.host_str()?)
}
