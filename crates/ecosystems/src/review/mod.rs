//! Finds the manifests and lock files among a project's files, so that a review can flag their changes.

use std::{ffi::OsStr, path::Path};

use crate::{
    composer::ComposerJson,
    ecosystem::Ecosystem,
    project::{LockFile, ManifestFormat},
};

/// The manifests of package systems whose registries cofferdam does not serve.
const OTHER_MANIFESTS: &[&dyn ManifestFormat] = &[&ComposerJson];

/// Returns every format of manifest that cofferdam can read.
pub fn manifest_formats() -> impl Iterator<Item = &'static dyn ManifestFormat> {
    let served = Ecosystem::all().flat_map(|ecosystem| ecosystem.tooling().manifests());
    served.chain(OTHER_MANIFESTS).copied()
}

/// Returns the format of the manifest at `path`, or `None` if it is no manifest.
pub fn manifest_format(path: &Path) -> Option<&'static dyn ManifestFormat> {
    let folder = path.parent()?;
    find_format(folder, path.file_name()?)
}

/// Says whether the file `name` in `folder` is a manifest.
pub fn is_manifest(folder: &Path, name: &OsStr) -> bool {
    find_format(folder, name).is_some()
}

fn find_format(folder: &Path, name: &OsStr) -> Option<&'static dyn ManifestFormat> {
    let name = name.to_string_lossy().to_ascii_lowercase();
    manifest_formats().find(|format| format.matches(folder, &name))
}

/// Returns the kind of the lock file at `path`, or `None` if it is no lock file.
pub fn lock_file(path: &Path) -> Option<&'static LockFile> {
    let mut known = Ecosystem::all().flat_map(|ecosystem| ecosystem.tooling().lock_files());
    known.find(|lock_file| path.ends_with(lock_file.name))
}

#[cfg(test)]
mod tests;
