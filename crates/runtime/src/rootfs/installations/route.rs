//! Resolves a path one link at a time, so that each step can be judged before it is taken.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};

/// The kernel follows no more links in one path.
const MAX_LINKS: usize = 40;

/// What the search must know about the host.
pub(in crate::rootfs) struct Bounds<'a> {
    /// The user's home, with no links in it.
    pub home: &'a Path,
    /// The sandbox's projects. Nothing in them is trusted.
    pub projects: Vec<&'a Path>,
    /// The folders that every sandbox sees whole.
    pub system: Vec<&'a Path>,
    /// Tells the paths that must not even be looked at, such as those on a mount that may hang.
    pub is_off_limits: &'a dyn Fn(&Path) -> bool,
}

impl Bounds<'_> {
    pub(super) fn is_in_project(&self, path: &Path) -> bool {
        self.projects.iter().any(|project| path.starts_with(project))
    }

    pub(super) fn is_system(&self, path: &Path) -> bool {
        self.system.iter().any(|folder| path.starts_with(folder))
    }

    /// Says whether a folder holds far more than one installation, whatever its layout.
    pub(super) fn is_general(&self, folder: &Path) -> bool {
        self.home.starts_with(folder) || folder == self.home.join(".local")
    }
}

/// The way from a path to the file that it names.
pub(super) struct Route {
    /// Each link that was followed, with its target. The link's own path has no link in it.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// The path at which the way ends, with no link in it.
    pub end: PathBuf,
    /// Whether a file is there. If not, `end` is the first step that could not be taken.
    pub is_whole: bool,
}

impl Route {
    /// Follows an absolute path as the kernel would, unless it makes a detour.
    pub(super) fn follow(path: &Path, bounds: &Bounds<'_>) -> Self {
        let mut route = Self { links: Vec::new(), end: PathBuf::from("/"), is_whole: false };
        let Some(mut pending) = steps_last_first(path) else { return route };
        while let Some(name) = pending.pop() {
            if name == ".." {
                route.end.pop();
                continue;
            }
            if name == "." {
                continue;
            }
            route.end.push(name);
            if (bounds.is_off_limits)(&route.end) {
                return route;
            }
            match fs::read_link(&route.end) {
                Ok(target) if route.links.len() < MAX_LINKS => {
                    let Some(steps) = steps_last_first(&target) else { return route };
                    pending.extend(steps);
                    route.links.push((route.end.clone(), target));
                    route.end.pop();
                }
                // It exists, and is no link.
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                _ => return route,
            }
        }
        Self { is_whole: true, ..route }
    }

    /// Lists the links on the way, and then the end.
    pub(super) fn stops(&self) -> impl Iterator<Item = &Path> {
        self.links.iter().map(|(link, _)| link.as_path()).chain([self.end.as_path()])
    }
}

/// Returns `None` for a path that enters a folder and leaves it again. By such a detour, a project
/// could find out which of the user's files exist.
fn steps_last_first(path: &Path) -> Option<Vec<OsString>> {
    let mut descent = path.iter().skip_while(|name| *name == "." || *name == "..");
    if descent.any(|name| name == "..") {
        return None;
    }
    Some(path.iter().rev().map(OsString::from).collect())
}

/// Reads the start of a regular file. The result is empty for a link, a pipe or a device.
pub(super) fn read_start(path: &Path, max_bytes: u64) -> Vec<u8> {
    let mut start = Vec::new();
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    if path.symlink_metadata().is_ok_and(|file| file.is_file())
        && let Ok(file) = rustix::fs::open(path, flags, Mode::empty())
    {
        let _ = File::from(file).take(max_bytes).read_to_end(&mut start);
    }
    start
}

/// Lists the names in a folder. There are none if it cannot be read.
pub(super) fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
