//! Reads one file out of a zip archive of an installed tool, such as a jar. Opening a large archive
//! takes milliseconds, which every start would pay, so what was read is cached.

use std::{
    fs::{self, File},
    io::{BufReader, Read},
    os::unix::fs::MetadataExt,
    path::Path,
};

use common::record::{self, Durability};
use zip::ZipArchive;

const MAX_MEMBER_BYTES: u64 = 1 << 20;

/// Returns nothing if the archive cannot be read or has no such member. `cache` is a folder.
pub(super) fn read(archive: &Path, member: &str, cache: &Path) -> Vec<u8> {
    let Ok(metadata) = archive.metadata() else { return Vec::new() };
    let changed = (metadata.ctime(), metadata.ctime_nsec(), metadata.len());
    let key = blake3::hash(format!("{archive:?} {member} {changed:?}").as_bytes());
    let cached = cache.join(&key.to_hex()[..32]);
    if let Ok(bytes) = fs::read(&cached) {
        return bytes;
    }
    let Some(bytes) = unpack(archive, member) else { return Vec::new() };
    // The cache only saves time.
    let _ = record::private_folder(cache)
        .and_then(|()| record::replace_file(&cached, &bytes, Durability::Synced));
    bytes
}

/// Returns `None` only if the archive cannot be read, which may be different next time.
fn unpack(archive: &Path, member: &str) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(archive).ok()?)).ok()?;
    let mut bytes = Vec::new();
    if let Ok(file) = archive.by_name(member) {
        file.take(MAX_MEMBER_BYTES).read_to_end(&mut bytes).ok()?;
    }
    Some(bytes)
}
