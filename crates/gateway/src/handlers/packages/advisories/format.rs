//! The format of an index of advisories.
//!
//! The file has three parts: a [`Header`] as one line of JSON, a table of offsets, and the buckets.
//! The table has the start of each bucket and then the end of the last, as little-endian `u32`s that
//! count from the first bucket. A bucket has a line for each advisory: its package's key, then JSON.

use std::collections::BTreeMap;

use ecosystems::Ecosystem;
use serde::{Deserialize, Serialize};

pub(super) const FORMAT_VERSION: u32 = 1;
/// This rises when records come to be read differently, so that an older index can be told.
pub(super) const READER_VERSION: u32 = 2;
pub(super) const BUCKETS: usize = 4096;
pub(super) const OFFSET_BYTES: u64 = 4;

/// The first line of an index.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub version: u32,
    #[serde(default, rename = "reading")]
    pub reader_version: u32,
    /// How many advisories there are for each ecosystem.
    pub records: BTreeMap<Ecosystem, usize>,
}

/// Returns the text with which each line about a package begins.
pub(super) fn package_key(ecosystem: Ecosystem, name: &str) -> String {
    format!("{ecosystem}:{}\t", ecosystem.normalise(name).escape_debug())
}

pub(super) fn bucket_number(key: &str) -> usize {
    let mut checksum = flate2::Crc::new();
    checksum.update(key.as_bytes());
    checksum.sum() as usize % BUCKETS
}
