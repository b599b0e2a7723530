//! Shows the folders on `PATH`, and the installations that they and the project point to.

use std::{
    env,
    path::{Path, PathBuf},
};

use common::env::absolute_variable;
use jail::Access;

use super::{conda, finder::Finder};
use crate::rootfs::{
    installations::{Bounds, Found, LIBRARY_FOLDERS, Part, follow_programs, follow_project},
    shares::Contents,
};

/// Within the project's state folder.
const CACHE_FILE: &str = "installations.json";

/// Shows all of that, apart from the folders of tools that are `partly_shown` on purpose.
pub(super) fn share_path(finder: &mut Finder<'_>, partly_shown: &[PathBuf]) {
    let mut folders = Vec::new();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if folder.is_absolute()
            && !partly_shown.contains(&folder)
            && let Some(real) = share_folder(finder, &folder)
            // A distribution's own programs point nowhere else.
            && (!finder.is_system(&real) || real.starts_with("/usr/local"))
            && !folders.contains(&real)
        {
            folders.push(real);
        }
    }
    for found in follow_pointers(finder, &folders) {
        share_found(finder, &found);
    }
}

/// Shows a folder on `PATH`. If it is some installation's `bin`, so are its libraries. Returns its
/// real path if it is shown.
fn share_folder(finder: &mut Finder<'_>, folder: &Path) -> Option<PathBuf> {
    let host = finder.host;
    let is_bin = folder.ends_with("bin") || folder.ends_with("condabin");
    // `~/lib` is the user's own, whatever `~/bin` holds.
    let prefix = folder.parent().filter(|prefix| {
        is_bin && !finder.is_system(folder) && *prefix != host.home && *prefix != host.stated_home
    });
    // The folder must be safe to look at before its neighbours are.
    finder.resolve(folder)?;
    if let Some(prefix) = prefix.filter(|prefix| conda::is_prefix(prefix)) {
        conda::share_prefix(finder, prefix);
    }
    let real = finder.share_unknown(folder, Access::Read, Contents::Own)?;
    if let Some(prefix) = prefix.filter(|prefix| !finder.shares.shows(prefix)) {
        for name in LIBRARY_FOLDERS {
            finder.share_unknown(&prefix.join(name), Access::Read, Contents::Installed);
        }
    }
    Some(real)
}

fn follow_pointers(finder: &Finder<'_>, folders: &[PathBuf]) -> [Found; 2] {
    let Finder { table, host, shares, private_paths, .. } = finder;
    let is_off_limits = |path: &Path| {
        let mounts = &shares.mounts;
        let may_hang = mounts.may_hang(path)
            && mounts.file_system_type(path) != mounts.file_system_type(&host.home);
        may_hang
            || ["/proc", "/sys", "/dev"].iter().any(|own| path.starts_with(own))
            || private_paths.iter().any(|private| path.starts_with(private))
    };
    let bounds = Bounds {
        home: &host.home,
        projects: finder.projects().collect(),
        system: table.system.iter().chain(&table.vendor).map(PathBuf::as_path).collect(),
        is_off_limits: &is_off_limits,
    };
    let variables = table.program_variables.iter();
    let programs: Vec<_> = variables.filter_map(|name| absolute_variable(name)).collect();
    [
        follow_programs(folders, &programs, &bounds, &host.project_state.join(CACHE_FILE)),
        follow_project(absolute_variable("VIRTUAL_ENV").as_deref(), &bounds),
    ]
}

fn share_found(finder: &mut Finder<'_>, found: &Found) {
    for (path, part) in &found.parts {
        // The result may come from the cache, and a link may have taken the path's place since.
        if finder.shares.shows(path) || finder.resolve(path).as_ref() != Some(path) {
            continue;
        }
        match part {
            Part::Installed => drop(finder.share_unknown(path, Access::Read, Contents::Installed)),
            Part::Unknown => drop(finder.share_unknown(path, Access::Read, Contents::Own)),
            Part::Conda => conda::share_prefix(finder, path),
        }
    }
    for (link, target) in &found.links {
        if !finder.host.hidden.iter().any(|hidden| link.starts_with(hidden)) {
            finder.shares.add_link(link, target);
        }
    }
}
