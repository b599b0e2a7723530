//! Shows conda's installations and environments, whose packages put files anywhere in them.

use std::{fs, path::Path};

use jail::Access;

use super::finder::Finder;
use crate::rootfs::shares::Contents;

/// Where users keep variables and tokens in an environment.
const SETTINGS: [&str; 4] = ["etc", "conda-meta/state", ".condarc", ".mambarc"];

/// Says whether a folder is one that conda or mamba has made.
pub(super) fn is_prefix(folder: &Path) -> bool {
    folder.join("conda-meta").is_dir()
}

/// Shows all of an installation or environment. One of the user's gets a private writable layer, so
/// that packages can be added to it.
pub(super) fn share_prefix(finder: &mut Finder<'_>, prefix: &Path) {
    let is_users = finder.resolve(prefix).is_some_and(|real| real.starts_with(&finder.host.home));
    let access = if is_users { Access::Write } else { Access::Read };
    if finder.share_unknown(prefix, access, Contents::Installed).is_some() {
        search_environments(finder, prefix);
    }
}

/// Has the settings of an installation, and of each environment in it, searched for secrets.
pub(super) fn search_environments(finder: &mut Finder<'_>, root: &Path) {
    let entries = fs::read_dir(root.join("envs")).into_iter().flatten().flatten();
    for prefix in entries.map(|entry| entry.path()).chain([root.to_owned()]) {
        for name in SETTINGS {
            finder.search_whole(&prefix.join(name));
        }
    }
    finder.search_whole(&root.join("pkgs/urls.txt"));
}
