//! Passes in the variables by which tools are found and chosen.

use std::{
    env,
    ffi::OsStr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use jail::Access;

use super::finder::Finder;
use crate::rootfs::shares::Contents;

/// Variables that start or end like this describe the user's session, or name its helpers.
const SESSION_PREFIXES: [&str; 6] = ["_", "GIT_", "SSH_", "XDG_", "VSCODE_", "BROWSER"];
const SESSION_SUFFIXES: [&str; 3] = ["PWD", "ASKPASS", "TMPDIR"];

/// Shows the folders that the table's `folder_variables` list, and passes those variables in.
pub(super) fn share_named_folders(finder: &mut Finder<'_>) {
    for name in &finder.table.folder_variables {
        let Some(value) = env::var_os(name) else { continue };
        for folder in env::split_paths(&value).filter(|folder| folder.is_absolute()) {
            if finder.share_unknown(&folder, Access::Read, Contents::Own).is_some() {
                finder.settings.variables.insert(name.into(), value.clone());
            }
        }
    }
}

/// Passes in the table's `version_variables`, and each variable that only points into a toolchain.
pub(super) fn pass_variables(finder: &mut Finder<'_>) {
    for (name, value) in env::vars_os() {
        let Some(text) = name.to_str() else { continue };
        let is_listed = finder.table.version_variables.iter().any(|listed| listed == text);
        if is_listed || !is_of_session(text) && points_into_toolchain(finder, &value) {
            finder.settings.variables.entry(name).or_insert(value);
        }
    }
}

fn is_of_session(name: &str) -> bool {
    name == "PATH"
        || SESSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SESSION_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Says whether a value is a list of visible folders and programs, not all of them the system's. Such
/// a value tells the sandbox nothing that it could not see.
fn points_into_toolchain(finder: &Finder<'_>, value: &OsStr) -> bool {
    if !value.as_encoded_bytes().contains(&b'/') {
        return false;
    }
    let paths: Vec<PathBuf> =
        env::split_paths(value).filter(|path| !path.as_os_str().is_empty()).collect();
    let is_visible = |path: &Path| {
        finder.shares.shows(path)
            && finder.resolve(path).is_some_and(|real| finder.shares.shows(&real))
            && path.metadata().is_ok_and(|file| file.is_dir() || file.mode() & 0o111 != 0)
    };
    paths.iter().any(|path| !finder.is_system(path)) && paths.iter().all(|path| is_visible(path))
}
