//! A feed's service index, which says where its resources are. They may be on any host.
//!
//! The sandbox gets an index of the gateway's own. It offers only what a restore needs, at paths
//! beneath the feed's own URL, so the sandbox never has to reach those other hosts.

use serde_json::{Value, json};
use url::Url;

use crate::{
    project::json::items,
    protocol::{Document, Error, JSON, RegistryClient, Result},
};

/// The name of the service index, in the folder that counts as the registry's URL.
pub(super) const FILE_NAME: &str = "index.json";
/// The paths at which the sandbox finds each resource.
pub(super) const CONTENT_PATH: &str = "cofferdam/content/";
pub(super) const REGISTRATION_PATH: &str = "cofferdam/registration/";
pub(super) const AUDIT_PATH: &str = "cofferdam/audit.json";
pub(super) const AUDIT_PAGE_PATH: &str = "cofferdam/audit/";
pub(super) const SIGNATURES_PATH: &str = "cofferdam/signatures.json";

const CONTENT_TYPE: &str = "PackageBaseAddress/3.0.0";
const AUDIT_TYPE: &str = "VulnerabilityInfo/6.7.0";
/// From the newest. The first two list every version, and the rest omit those of SemVer 2.
const REGISTRATION_TYPES: [&str; 6] = [
    "RegistrationsBaseUrl/3.6.0",
    "RegistrationsBaseUrl/Versioned",
    "RegistrationsBaseUrl/3.4.0",
    "RegistrationsBaseUrl/3.0.0-rc",
    "RegistrationsBaseUrl/3.0.0-beta",
    "RegistrationsBaseUrl",
];
const SIGNATURES_TYPES: [&str; 3] =
    ["RepositorySignatures/5.0.0", "RepositorySignatures/4.9.0", "RepositorySignatures/4.7.0"];

/// The type and the URL of each of a feed's resources.
pub(super) struct ServiceIndex(Vec<(String, Url)>);

impl ServiceIndex {
    pub(super) async fn fetch(client: &dyn RegistryClient) -> Result<Self> {
        let index = fetch_json(client, client.url(FILE_NAME)?).await?;
        let mut resources = Vec::new();
        for resource in items(&index["resources"]) {
            let Some(Ok(url)) = resource["@id"].as_str().map(Url::parse) else { continue };
            let types = &resource["@type"];
            for kind in items(types).chain([types]).filter_map(Value::as_str) {
                resources.push((kind.to_owned(), url.clone()));
            }
        }
        if resources.is_empty() {
            return Err(Error::Malformed("service index"));
        }
        Ok(Self(resources))
    }

    /// Returns the URL of `path` in the folder that holds the packages' files.
    pub(super) fn content_url(&self, path: &str) -> Result<Url> {
        let base = self.find(&[CONTENT_TYPE]).ok_or(Error::NotFound("the feed has no packages"))?;
        Ok(beneath(base, path))
    }

    /// Returns the URL of a package's registration, which has its dates and dependencies.
    pub(super) fn registration_url(&self, id: &str) -> Option<Url> {
        Some(beneath(self.find(&REGISTRATION_TYPES)?, &format!("{id}/{FILE_NAME}")))
    }

    /// Says whether a version that has no registration must be one that was only just published.
    pub(super) fn registers_every_version(&self) -> bool {
        self.find(&REGISTRATION_TYPES[..2]).is_some()
    }

    pub(super) fn has_catalog(&self) -> bool {
        self.find(&["Catalog/3.0.0"]).is_some()
    }

    pub(super) fn audit_url(&self) -> Option<Url> {
        self.find(&[AUDIT_TYPE]).cloned()
    }

    /// Returns the URL of the list of certificates with which the feed signs its packages.
    pub(super) fn signatures_url(&self) -> Option<Url> {
        self.find(&SIGNATURES_TYPES).cloned()
    }

    /// Writes the index that the sandbox gets. With no resource to publish or search with, a client
    /// says that the feed does not support that.
    pub(super) fn for_sandbox(&self, base_url: &Url) -> String {
        let mut resources = Vec::new();
        for (types, path) in [
            (&[CONTENT_TYPE][..], CONTENT_PATH),
            (&REGISTRATION_TYPES, REGISTRATION_PATH),
            (&[AUDIT_TYPE], AUDIT_PATH),
            (&SIGNATURES_TYPES, SIGNATURES_PATH),
        ] {
            for kind in types.iter().filter(|kind| self.find(&[kind]).is_some()) {
                resources.push(json!({ "@id": format!("{base_url}{path}"), "@type": kind }));
            }
        }
        json!({ "version": "3.0.0", "resources": resources }).to_string()
    }

    /// Returns the resource of the first of `types` that the feed has.
    fn find(&self, types: &[&str]) -> Option<&Url> {
        let (_, url) = types.iter().find_map(|kind| self.0.iter().find(|(own, _)| own == kind))?;
        Some(url)
    }
}

fn beneath(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// Gets one of a feed's documents. Its values take several times its size, so a huge one is refused.
pub(super) async fn fetch_json(client: &dyn RegistryClient, url: Url) -> Result<Value> {
    let check = |document: &Document| parse_json::<serde::de::IgnoredAny>(document).map(drop);
    parse_json(&client.fetch(url, JSON, check).await?)
}

fn parse_json<T: serde::de::DeserializeOwned>(document: &Document) -> Result<T> {
    const MAX_BYTES: usize = 32 << 20;
    let bytes = document.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&document.bytes);
    if bytes.len() > MAX_BYTES {
        return Err(Error::Malformed("metadata"));
    }
    serde_json::from_slice(bytes).map_err(|_| Error::Malformed("metadata"))
}
