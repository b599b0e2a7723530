//! Follows the pointers among the user's programs: links, `#!` lines and virtual environments.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    cache,
    follower::{Follower, Found, Origin},
    route::Bounds,
    shapes::is_venv,
};

/// No more of one folder's programs are followed.
const MAX_PROGRAMS_PER_FOLDER: usize = 5000;

/// Finds the installations of single `programs`, and of those in the `folders`, which are shown
/// already and have no link in their paths.
pub(in crate::rootfs) fn follow_programs(
    folders: &[PathBuf],
    programs: &[PathBuf],
    bounds: &Bounds<'_>,
    cache_file: &Path,
) -> Found {
    if folders.is_empty() && programs.is_empty() {
        return Found::default();
    }
    let mut inputs = [folders, programs].concat();
    inputs.extend(bounds.projects.iter().chain([&bounds.home]).map(PathBuf::from));
    if let Some(found) = cache::load(cache_file, &inputs) {
        return found;
    }

    let mut follower = Follower::new(bounds, Origin::User);
    for program in programs {
        follower.follow_program(program);
    }
    for folder in folders {
        follow_folder(folder, &mut follower);
    }

    let Follower { mut found, mut consulted, .. } = follower;
    // A folder's time changes with any link in it.
    let is_in_folder = |path: &Path| folders.iter().any(|folder| path.parent() == Some(folder));
    consulted.retain(|path| !is_in_folder(path) && !bounds.is_in_project(path));
    consulted.extend(folders.iter().cloned());
    found.links.retain(|link, _| !is_in_folder(link));
    found.parts.retain(|part, _| !is_in_folder(part));
    cache::save(cache_file, inputs, consulted.into_iter(), found)
}

fn follow_folder(folder: &Path, follower: &mut Follower<'_>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.take(MAX_PROGRAMS_PER_FOLDER) {
        match entry.file_type() {
            Ok(kind) if kind.is_symlink() => follower.follow_program(&entry.path()),
            Ok(kind) if kind.is_file() => follower.follow_interpreter(&entry.path()),
            _ => {}
        }
    }
    if let Some(venv) = folder.parent().filter(|prefix| is_venv(prefix)) {
        follower.follow_venv(venv);
    }
}
