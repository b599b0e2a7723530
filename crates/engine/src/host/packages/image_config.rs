//! Offers the files in a system's layers to the readers of package managers' config.

use std::{
    cell::Cell,
    ffi::OsString,
    path::{Path, PathBuf},
};

use ecosystems::config::ConfigSource;
use image::RootView;
use policy::Host;

/// The layers are untrusted, so only this much of them is read in all.
const MAX_TOTAL_BYTES: u64 = 1 << 20;
const MAX_FOLDER_NAMES: usize = 256;

/// The system-wide files in some layers, and those in root's home there. It has no variables.
pub(super) struct ImageConfig {
    view: RootView,
    bytes_left: Cell<u64>,
}

impl ImageConfig {
    pub(super) fn new(view: RootView) -> Self {
        Self { view, bytes_left: Cell::new(MAX_TOTAL_BYTES) }
    }
}

impl ConfigSource for ImageConfig {
    fn home(&self) -> &Path {
        Path::new("/root")
    }

    fn config_home(&self) -> &Path {
        Path::new("/root/.config")
    }

    /// No file in the layers is a project's.
    fn project(&self) -> &Path {
        Path::new("/nonexistent")
    }

    fn variable(&self, _name: &str) -> Option<OsString> {
        None
    }

    fn variable_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn user_file(&self, path: &Path) -> String {
        let bytes_left = self.bytes_left.get();
        let bytes = self.view.read(path, bytes_left).ok().flatten().unwrap_or_default();
        self.bytes_left.set(bytes_left - bytes.len() as u64);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn folder_names(&self, path: &Path) -> Vec<String> {
        let names = self.view.names(path).unwrap_or_default().into_iter();
        names.filter_map(|name| name.into_string().ok()).take(MAX_FOLDER_NAMES).collect()
    }

    fn find_program(&self, _name: &str) -> Option<PathBuf> {
        None
    }

    /// An untrusted archive is not opened on the host.
    fn zip_member(&self, _archive: &Path, _member: &str) -> Vec<u8> {
        Vec::new()
    }

    fn project_file(&self, _name: &str) -> String {
        String::new()
    }

    fn is_loopback(&self, host: &str) -> bool {
        Host::parse(host).is_some_and(|host| host.is_loopback())
    }
}
