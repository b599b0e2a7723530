//! Shows the hooks that pre-commit has installed, so that a commit needs no network.
//!
//! Its folder is not shown whole, because it also keeps the unstaged changes of every project there.

use std::{fs, path::Path};

use common::env::absolute_variable;
use jail::Access;

use super::finder::Finder;
use crate::rootfs::{shares::Contents, table::host_path};

/// The index of the hooks, at the path where pre-commit looks for it inside.
const INDEX_IN_HOME: &str = ".cache/pre-commit/db.db";
const MAX_INDEX_BYTES: u64 = 8 << 20;

/// Shows each hook's clone, and copies the index, if a project uses pre-commit.
pub(super) fn share_hooks(finder: &mut Finder<'_>) {
    let has_config =
        |project: &Path| project.join(".pre-commit-config.yaml").symlink_metadata().is_ok();
    if !finder.projects().any(has_config) {
        return;
    }
    let stated = absolute_variable("PRE_COMMIT_HOME")
        .unwrap_or_else(|| host_path("$XDG_CACHE_HOME/pre-commit", &finder.host.home));
    let Some(folder) = finder.resolve(&stated) else { return };
    let path = folder.join("db.db");
    if finder.host.hidden.iter().any(|hidden| path.starts_with(hidden)) {
        return;
    }
    let Some(index) = read_index(&path) else { return };

    finder.settings.files.push((INDEX_IN_HOME.into(), index));
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder && entry.file_name().as_encoded_bytes().starts_with(b"repo") {
            finder.share_known(&entry.path(), Access::Write, Contents::Installed);
            finder.search_whole(&entry.path().join(".git/config"));
        }
    }
}

/// Reads the index, unless it has a login. It is a database, in which none could be masked.
fn read_index(path: &Path) -> Option<Vec<u8>> {
    let file = path.symlink_metadata().ok()?;
    if !file.is_file() || file.len() > MAX_INDEX_BYTES {
        return None;
    }
    fs::read(path).ok().filter(|index| !has_login(&String::from_utf8_lossy(index)))
}

/// Says whether any URL in the text has a user other than `git`, or a password.
fn has_login(text: &str) -> bool {
    let authorities = text.split("://").skip(1).filter_map(|rest| rest.split('/').next());
    let mut logins = authorities.filter_map(|authority| authority.rsplit_once('@'));
    logins.any(|(login, _)| login != "git")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_in_any_url_is_found() {
        assert!(!has_login("https://a.test/b@v1\0ssh://git@a.test/c\0git@a.test:d"));
        assert!(has_login("https://a.test/b\0https://token@a.test/c"));
        assert!(has_login("https://git:password@a.test/c"));
    }
}
