//! The trait through which an ecosystem answers a sandbox's requests to its registries.

use futures_util::future::BoxFuture;
use url::Url;

use super::{
    client::RegistryClient,
    document::{Document, Metadata},
    error::{Error, Result},
    release::{Archive, Release},
};

/// The protocol of one ecosystem's registries. Each sandbox has its own value, which may keep state.
///
/// The sandbox chooses every part of a request. So a protocol sends on only what it has parsed as
/// a short, well-formed name or version, and answers `None` to the rest, which the gateway refuses
/// or leaves to the network rules.
pub trait Protocol: Send + Sync {
    /// Finds the archive that `url` is for. The gateway then vets, fetches and checks it.
    ///
    /// `url` may be on any host, since a lock file gives the URL alone. If it is on the client's
    /// registry, `path` is the part beneath the registry's own URL.
    fn find_archive<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        url: &'a Url,
        path: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Option<Archive>>>;

    /// Answers a request to read metadata, leaving out the releases that may not be installed.
    fn serve_metadata<'a>(
        &'a self,
        client: &'a dyn RegistryClient,
        request: MetadataRequest<'a>,
    ) -> BoxFuture<'a, Result<Option<Metadata>>>;

    /// Reads the document in which the registry lists a package's releases.
    /// A registry that has one index for all its packages has no such document.
    fn parse_listing(&self, _document: &Document) -> Result<Vec<Release>> {
        Err(Error::Malformed("metadata"))
    }

    /// Says whether a POST to `path` asks for an audit. No other POST is served.
    fn is_audit(&self, _path: &str) -> bool {
        false
    }

    /// Writes the JSON that is sent in place of the client's audit. It may hold only the names and
    /// versions of packages, so that an audit is no way to upload other data.
    fn rewrite_audit(&self, _path: &str, _body: &[u8]) -> Result<String> {
        Err(Error::Refused("the registry has no audit"))
    }
}

/// The parts of a request for metadata that a protocol may look at.
#[derive(Clone, Copy)]
pub struct MetadataRequest<'a> {
    /// The path beneath the registry's own URL, still percent-encoded.
    pub path: &'a str,
    /// The value of the `Accept` header.
    pub accept: &'a str,
}

/// The parts of a request that show which program sent it.
pub struct ClientRequest<'a> {
    /// The value of the `User-Agent` header.
    pub user_agent: &'a [u8],
    /// The whole path of the URL.
    pub path: &'a str,
}

impl ClientRequest<'_> {
    pub(crate) fn has_user_agent(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.user_agent.starts_with(prefix.as_bytes()))
    }
}
