//! Indexes and manifests, and the way from an index to this machine's manifest.

use std::collections::{BTreeMap, BTreeSet};

use common::{Error, Result};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::{digest::Digest, platform::Platform};
use crate::errors::malformed;

/// The `Accept` header of a request for an index or a manifest.
pub(crate) const ACCEPTED_MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";
/// The most indexes that may lie one within another.
const MAX_NESTING: usize = 4;
/// The most platforms that an error lists.
const MAX_LISTED: usize = 12;

/// The name of a blob.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    platform: Option<Platform>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub annotations: BTreeMap<String, String>,
}

/// An index or a manifest, as it is written.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document {
    schema_version: Option<u32>,
    /// An index's entries.
    #[serde(default, deserialize_with = "null_as_default")]
    pub manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
    #[serde(default, deserialize_with = "null_as_default")]
    layers: Vec<Descriptor>,
    #[serde(default, deserialize_with = "null_as_default")]
    annotations: BTreeMap<String, String>,
}

/// The parts of one image or artifact.
pub(crate) struct Manifest {
    pub config: Descriptor,
    /// The bottom layer comes first.
    pub layers: Vec<Descriptor>,
    pub annotations: BTreeMap<String, String>,
}

impl Document {
    /// Returns this manifest, or if it is an index, the one for this machine. `fetch` returns a
    /// blob that it has checked.
    pub(crate) fn into_manifest(
        mut self,
        fetch: impl Fn(&Descriptor) -> Result<Vec<u8>>,
    ) -> Result<Manifest> {
        for _ in 0..=MAX_NESTING {
            if self.schema_version == Some(1) {
                return Err(Error::new(
                    "its manifest is in Docker's first format, which is obsolete",
                )
                .hint("use a newer tag, or build the image again"));
            }
            match self.config {
                // Tools would disagree about what its digest stands for.
                Some(_) if !self.manifests.is_empty() => {
                    return Err(malformed("one of its documents is both an index and a manifest"));
                }
                Some(config) => {
                    return Ok(Manifest {
                        config,
                        layers: self.layers,
                        annotations: self.annotations,
                    });
                }
                None => {
                    self = parse_json(&fetch(Descriptor::for_host(&self.manifests)?)?, "manifest")?
                }
            }
        }
        Err(malformed("its indexes lead to each other without end"))
    }
}

impl Descriptor {
    /// Picks the entry of an index that this machine can run. One that names its platform goes first.
    pub(crate) fn for_host(entries: &[Self]) -> Result<&Self> {
        let fitting =
            entries.iter().filter(|entry| entry.platform.as_ref().is_none_or(Platform::fits_host));
        let best = fitting.min_by_key(|entry| {
            (entry.platform.is_none(), entry.platform.as_ref().map(Platform::demand))
        });
        best.ok_or_else(|| {
            wrong_platform(entries.iter().filter_map(|entry| entry.platform.as_ref()))
        })
    }

    /// Says whether it names the platform that it is for.
    pub(crate) fn has_platform(&self) -> bool {
        self.platform.is_some()
    }
}

/// Makes the error for an image that has only these platforms.
pub(super) fn wrong_platform<'a>(offered: impl Iterator<Item = &'a Platform>) -> Error {
    let known = offered.filter(|platform| !platform.is_unknown());
    let names: BTreeSet<_> = known.map(Platform::to_string).collect();
    if names.is_empty() {
        return malformed("its index lists no image");
    }
    let names = Vec::from_iter(names.into_iter().take(MAX_LISTED)).join(", ");
    let host = Platform::host();
    Error::new(format!("it is for {names}, and this machine is {host}"))
        .hint(format!("use an image that is built for {host}"))
}

/// Parses a document. `noun` is what an error calls it.
pub(crate) fn parse_json<T: DeserializeOwned>(bytes: &[u8], noun: &str) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        malformed(format!("its {noun} cannot be read: {:.200}", error.to_string()))
    })
}

/// Reads `null` as an empty value, since programs in Go write an empty list in that way.
pub(super) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An index entry that is told from others by its size.
    fn entry(size: u64, platform: &str) -> Value {
        let platform = platform.replace("HOST", &Platform::host().to_string());
        let mut entry = json!({ "digest": Digest::of(b"").to_string(), "size": size });
        if let [os, architecture, variant @ ..] = &platform.split('/').collect::<Vec<_>>()[..] {
            entry["platform"] =
                json!({ "os": os, "architecture": architecture, "variant": variant.concat() });
        }
        entry
    }

    fn pick(platforms: &[&str]) -> Result<u64> {
        let entries = (0..).zip(platforms).map(|(size, platform)| entry(size, platform)).collect();
        let entries: Vec<Descriptor> = serde_json::from_value(entries).unwrap();
        Descriptor::for_host(&entries).map(|picked| picked.size)
    }

    #[test]
    fn the_plainest_variant_for_this_machine_is_picked() {
        assert_eq!(pick(&["unknown/unknown", "linux/mips", "", "HOST/v3", "HOST"]), Ok(4));
        assert_eq!(pick(&["HOST/v3", "HOST/v2"]), Ok(1));
        assert_eq!(pick(&["linux/mips", ""]), Ok(1));
        let error = pick(&["windows/amd64", "linux/mips", "unknown/unknown"]).unwrap_err();
        assert!(error.cause.starts_with("it is for linux/mips, windows/amd64, and"), "{error}");
    }

    #[test]
    fn an_endless_ambiguous_or_obsolete_document_is_refused() {
        for (document, cause) in [
            (json!({ "manifests": [entry(0, "")] }), "without end"),
            (json!({ "manifests": [entry(0, "")], "config": entry(0, "") }), "both an index and"),
            (json!({ "schemaVersion": 1 }), "obsolete"),
            (json!({ "manifests": null }), "lists no image"),
        ] {
            let bytes = document.to_string().into_bytes();
            let document: Document = parse_json(&bytes, "manifest").unwrap();
            let error = document.into_manifest(|_| Ok(bytes.clone())).err().unwrap();
            assert!(error.cause.contains(cause), "{error}");
        }
    }
}
