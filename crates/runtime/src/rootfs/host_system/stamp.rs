//! Tells cheaply whether files and folders of the host have changed.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::Path,
};

use super::dpkg;

/// Each changes whenever its package manager installs or removes something.
const PACKAGE_DATABASES: [&str; 6] = [
    dpkg::STATUS,
    "/var/lib/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/Packages.db",
    "/var/lib/pacman/local",
    "/lib/apk/db/installed",
];

/// Returns a text that changes whenever the host's packages do.
pub fn host_system_stamp() -> String {
    stamp_of(PACKAGE_DATABASES)
}

/// Returns a text that changes whenever one of these files changes, or a name in one of these folders.
pub(super) fn stamp_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    let mut hasher = blake3::Hasher::new();
    for path in paths {
        // No program can set the time of a file's last change.
        let numbers = fs::symlink_metadata(path).map_or([0; 4], |file| {
            [file.ino(), file.size(), file.ctime() as u64, file.ctime_nsec() as u64]
        });
        hasher.update(numbers.map(u64::to_le_bytes).as_flattened());
    }
    hasher.finalize().to_hex()[..32].to_owned()
}

/// Returns a name for a value that only the host has a say in. Another build may give another name.
pub(super) fn key_of(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
