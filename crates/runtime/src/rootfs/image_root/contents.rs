//! Reads an image as a command inside would see it. Its links are followed within it, and never
//! lead to the host. Whatever cannot be read counts as missing.

use std::{
    ffi::OsString,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use common::Result;
use image::RootView;

/// No file that a start reads is larger in an honest image.
const MAX_FILE_BYTES: u64 = 2 << 20;
/// A start looks at no more entries of one folder than this.
const MAX_NAMES: usize = 64;

/// The files of an image.
pub(super) struct Contents(RootView);

impl Contents {
    /// Opens these layers. The bottom one comes first.
    pub(super) fn open(layers: &[PathBuf]) -> Result<Self> {
        RootView::open(layers).map(Self)
    }

    /// Returns the path, with no links in it, that `path` leads to. Nothing need be there.
    pub(super) fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.0.resolve(path).ok()
    }

    pub(super) fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path.as_ref()).is_some()
    }

    pub(super) fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path.as_ref()).is_some_and(|metadata| metadata.is_dir())
    }

    pub(super) fn is_file(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path.as_ref()).is_some_and(|metadata| metadata.is_file())
    }

    pub(super) fn is_program(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path.as_ref()).is_some_and(|metadata| {
            metadata.is_file() && metadata.permissions().mode() & 0o100 != 0
        })
    }

    /// Reads a regular file.
    pub(super) fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        self.0.read(path.as_ref(), MAX_FILE_BYTES).ok().flatten()
    }

    /// Lists the first names in a folder.
    pub(super) fn names(&self, folder: impl AsRef<Path>) -> Vec<OsString> {
        let mut names = self.0.names(folder.as_ref()).unwrap_or_default();
        names.truncate(MAX_NAMES);
        names
    }

    /// Looks a program up in the folders of a `PATH`.
    pub(super) fn find_program(&self, name: &str, search_path: &str) -> Option<PathBuf> {
        let folders =
            search_path.split(':').take(MAX_NAMES).filter(|folder| folder.starts_with('/'));
        folders.map(|folder| Path::new(folder).join(name)).find(|path| self.is_program(path))
    }

    fn metadata(&self, path: &Path) -> Option<std::fs::Metadata> {
        self.0.metadata(path).ok().flatten()
    }
}
