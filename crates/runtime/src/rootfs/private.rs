//! The places in a home where programs keep logins.

use std::path::{Path, PathBuf};

use super::table::{Table, default_path};

/// Lists them. No folder that is or contains one is shown unasked.
pub fn private_paths(home: &Path) -> Vec<PathBuf> {
    Table::built_in().private.iter().map(|path| default_path(path, home)).collect()
}
