//! Follows the project's pointers to the Python that made them: virtual environments and git's hook.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    follower::{Follower, Found, Origin},
    route::{Bounds, Route, read_start},
    shapes::is_venv,
};

/// No more of one folder's subfolders are looked into, so that a large project starts as quickly.
const MAX_FOLDERS: usize = 64;
/// The folders in which tools keep several environments.
const COLLECTIONS: [&str; 3] = [".tox", ".nox", ".direnv"];
const MAX_HOOK_BYTES: u64 = 1024;

/// Finds the Pythons that the projects point to. `active` is the environment that the user has
/// activated, which may lie deeper than any other is looked for.
pub(in crate::rootfs) fn follow_project(active: Option<&Path>, bounds: &Bounds<'_>) -> Found {
    let mut follower = Follower::new(bounds, Origin::Project);
    let mut candidates = Vec::new();
    candidates.extend(active.filter(|venv| bounds.is_in_project(venv)).map(Path::to_owned));
    for project in &bounds.projects {
        find_candidates(project, &mut candidates);
        if let Some(python) = python_of_hook(project, bounds) {
            follower.follow_program(&python);
        }
    }
    for candidate in candidates {
        let route = Route::follow(&candidate, bounds);
        if !route.is_whole || !is_venv(&route.end) {
            continue;
        }
        if bounds.is_in_project(&route.end) {
            follower.follow_venv(&route.end);
        } else {
            follower.follow_program(&candidate.join("bin/python"));
        }
    }
    follower.found
}

/// Adds the paths near the top of a project that may be virtual environments, or links to them.
fn find_candidates(project: &Path, candidates: &mut Vec<PathBuf>) {
    for path in subfolders(project) {
        if path.is_symlink() || is_venv(&path) {
            candidates.push(path);
        } else if COLLECTIONS.iter().any(|name| path.ends_with(name)) {
            candidates.extend(subfolders(&path));
        } else if path.join(".venv").symlink_metadata().is_ok() {
            candidates.push(path.join(".venv"));
        }
    }
}

/// Lists the folders in a folder, with the links that have an environment's name. Those come first.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        let has_likely_name = entry.file_name().to_string_lossy().contains("env");
        if has_likely_name && (kind.is_dir() || kind.is_symlink()) {
            paths.insert(0, entry.path());
        } else if kind.is_dir() && entry.file_name() != ".git" {
            paths.push(entry.path());
        }
    }
    paths.truncate(MAX_FOLDERS);
    paths
}

/// pre-commit writes the path of its own Python into the hook that it installs.
fn python_of_hook(project: &Path, bounds: &Bounds<'_>) -> Option<PathBuf> {
    project.join(".pre-commit-config.yaml").symlink_metadata().ok()?;
    let route = Route::follow(&project.join(".git/hooks/pre-commit"), bounds);
    if !route.is_whole {
        return None;
    }
    let hook = String::from_utf8(read_start(&route.end, MAX_HOOK_BYTES)).ok()?;
    let path = hook.lines().find_map(|line| line.strip_prefix("INSTALL_PYTHON="))?;
    Some(PathBuf::from(path.trim_matches('\''))).filter(|path| path.is_absolute())
}
