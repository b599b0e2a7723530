//! What a registry says about one archive, whatever its protocol.

use std::time::SystemTime;

use percent_encoding::percent_decode_str;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};
use url::Url;

/// One archive that a registry lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    /// The version, as the registry spells it.
    pub version: String,
    /// The archive's absolute URL, with no fragment. It is empty if the listing gives none.
    pub url: String,
    /// The strongest hash that the registry states for it.
    pub hash: Option<Hash>,
    /// When it was published, if the registry says.
    pub published: Option<SystemTime>,
    /// Whether the registry says that it has install scripts. It may have them even if not.
    pub has_scripts: bool,
    /// What it was built from, if advisories know it by that and not by its own name.
    pub source: Option<Box<SourcePackage>>,
}

/// The source package of a distribution's binary package.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourcePackage {
    /// Its name.
    pub name: String,
    /// Its version, which may differ from the binary package's.
    pub version: String,
    /// The distribution, such as `Debian`. It is empty if the registry does not say.
    pub distribution: String,
    /// The distribution's version, such as `12.4`. It is empty if the registry does not say.
    pub distribution_version: String,
}

/// The archive that a sandbox's request turned out to be for.
#[derive(Debug, PartialEq)]
pub struct Archive {
    /// The name of its package.
    pub name: String,
    /// What the registry says about it. The gateway vets this, and fetches from the URL in it.
    pub release: Release,
    /// If set, the request is for a document about the archive, at its URL with this ending.
    pub sidecar: Option<&'static str>,
}

/// The hash of one archive.
#[derive(Clone, Debug, PartialEq)]
pub struct Hash {
    /// The name of the algorithm, which is one of [`Hash::ALGORITHMS`].
    pub algorithm: &'static str,
    /// The digest. One that could not be decoded is empty, and so matches no archive.
    pub digest: Vec<u8>,
}

impl Hash {
    /// The algorithms that the gateway can check, strongest first.
    pub const ALGORITHMS: [&str; 6] = ["sha512", "sha384", "sha256", "sha224", "sha1", "md5"];
    const MAX_DIGEST_BYTES: usize = 64;

    /// Returns the strongest hash for whose algorithm `stated_digest` gives a digest.
    pub(crate) fn strongest(stated_digest: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Self> {
        for algorithm in Self::ALGORITHMS {
            if let Some(digest) = stated_digest(algorithm) {
                return Some(Self { algorithm, digest });
            }
        }
        None
    }

    /// Reads a digest in hexadecimal. Returns `None` if the algorithm is not known.
    pub(crate) fn from_hex(algorithm: &str, digest: &str) -> Option<Self> {
        let algorithm = Self::ALGORITHMS.into_iter().find(|known| *known == algorithm)?;
        Some(Self { algorithm, digest: hex::decode(digest).unwrap_or_default() })
    }

    /// Says whether the hash may name an entry in the cache by itself. The weaker algorithms are
    /// short or can be made to collide, so they name one only together with its URL.
    pub fn may_name_cache_entry(&self) -> bool {
        ["sha512", "sha384", "sha256"].contains(&self.algorithm)
            && self.digest.len() <= Self::MAX_DIGEST_BYTES
    }
}

/// Reads a date of publication. One that cannot be read counts as now, not as missing, so that
/// its release is too young to install.
pub(crate) fn parse_time(text: &str) -> SystemTime {
    if let Ok(time) = OffsetDateTime::parse(text, &Rfc3339) {
        return time.into();
    }
    humantime::parse_rfc3339_weak(text).unwrap_or_else(|_| SystemTime::now())
}

/// Says whether two URLs are the same but for their queries, fragments and percent-encoding.
pub(crate) fn is_same_file(listed: &str, requested: &Url) -> bool {
    decoded_without_query(listed) == decoded_without_query(requested.as_str())
}

fn decoded_without_query(url: &str) -> Vec<u8> {
    let bare = url.split(['?', '#']).next().unwrap_or(url);
    percent_decode_str(bare).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_date_that_cannot_be_read_counts_as_now() {
        let day_two = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400);
        assert_eq!(parse_time("1970-01-02T01:00:00+01:00"), day_two);
        assert_eq!(parse_time("1970-01-02 00:00:00"), day_two);
        let before = SystemTime::now();
        assert!(parse_time("long ago") >= before);
    }

    #[test]
    fn only_a_strong_hash_names_a_cache_entry() {
        let may_name =
            |algorithm, bytes| Hash { algorithm, digest: vec![0; bytes] }.may_name_cache_entry();
        assert!(may_name("sha256", 32) && may_name("sha512", 64));
        assert!(!may_name("md5", 16) && !may_name("sha1", 20) && !may_name("sha224", 28));
        assert!(!may_name("sha512", 65));
    }
}
