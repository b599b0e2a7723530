//! Carries in what the user has approved for direnv and mise, as far as it concerns the project.
//!
//! Both keep one list for all projects, which is not shown. An approval lets a file run only inside.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    os::{fd::BorrowedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use common::env::absolute_variable;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use sha2::{Digest, Sha256};

use super::{shares::Shares, table::host_path};

const DIRENV_IN_HOME: &str = ".local/share/direnv/allow";
const MISE_IN_HOME: &str = ".local/state/mise";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Links mise's verdicts on the project's config, and on that above it, into the home. Returns the
/// further files of the home that belong to them.
pub(super) fn link_mise_trust(shares: &mut Shares) -> Vec<(PathBuf, Vec<u8>)> {
    let host = shares.host.clone();
    let state = absolute_variable("MISE_STATE_DIR")
        .unwrap_or_else(|| host_path("$XDG_STATE_HOME/mise", &host.home));
    let Some(state) = shares.resolve_automatic(&state) else { return Vec::new() };
    let mut files = Vec::new();
    for list in ["trusted-configs", "ignored-configs"] {
        for link in entries(&state.join(list)) {
            let Ok(config) = fs::read_link(&link) else { continue };
            if !is_visible(&config, shares) && !host.project.root.starts_with(&config) {
                continue;
            }
            let in_home = Path::new(MISE_IN_HOME).join(link.strip_prefix(&state).unwrap_or(&link));
            shares.add_link(&host.home.join(&in_home), &config);
            files.extend(mise_markers(&link, &in_home));
        }
    }
    files
}

/// Copies the files beside a link which say that only one content is trusted, or that the folders
/// beneath are too. Versions of mise differ in how they name them.
fn mise_markers(link: &Path, in_home: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = Vec::new();
    for ending in ["hash", "monorepo"] {
        let replaced = (link.with_extension(ending), in_home.with_extension(ending));
        let added = (link.with_added_extension(ending), in_home.with_added_extension(ending));
        for (marker, copy) in [replaced, added] {
            match read_file(CWD, &marker, ResolveFlags::empty()) {
                // An empty file would not be written.
                Some(content) if content.is_empty() => files.push((copy, b"\n".to_vec())),
                Some(content) => files.push((copy, content)),
                None => {}
            }
        }
    }
    files
}

/// Returns the files of the home that let direnv load each visible `.envrc` which the user has
/// approved. `root` is the sandbox's, where a file with secrets has other content than on the host.
pub(super) fn direnv_approvals(shares: &Shares, root: BorrowedFd<'_>) -> Vec<(PathBuf, Vec<u8>)> {
    let host = &shares.host;
    let list = host_path("$XDG_DATA_HOME/direnv/allow", &host.home);
    let Some(list) = shares.resolve_automatic(&list) else { return Vec::new() };
    let mut files = Vec::new();
    for approval in entries(&list) {
        let Some(line) = read_file(CWD, &approval, ResolveFlags::empty()) else { continue };
        let stated = Path::new(OsStr::from_bytes(line.trim_ascii_end()));
        let path = match stated.strip_prefix(&host.stated_home) {
            Ok(within) => host.home.join(within),
            Err(_) => stated.to_owned(),
        };
        if is_visible(&path, shares)
            && let Some(on_host) = read_file(CWD, stated, ResolveFlags::empty())
            && approval.ends_with(approval_name(stated, &on_host))
            && let Some(inside) = read_file(root, &path, ResolveFlags::IN_ROOT)
        {
            let name = approval_name(&path, &inside);
            let line = [path.as_os_str().as_bytes(), b"\n"].concat();
            files.push((Path::new(DIRENV_IN_HOME).join(name), line));
        }
    }
    files
}

/// direnv names an approval by the hash of a file's path and content.
fn approval_name(path: &Path, content: &[u8]) -> String {
    let digest = Sha256::digest([path.as_os_str().as_bytes(), b"\n", content].concat());
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_visible(path: &Path, shares: &Shares) -> bool {
    let mut projects = std::iter::once(&shares.host.project).chain(&shares.host.other_projects);
    projects.any(|project| project.contains(path)) || shares.shows(path)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Reads a small, regular file.
fn read_file(start: BorrowedFd<'_>, path: &Path, resolve: ResolveFlags) -> Option<Vec<u8>> {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let resolve = resolve | ResolveFlags::NO_MAGICLINKS;
    let file = File::from(rustix::fs::openat2(start, path, flags, Mode::empty(), resolve).ok()?);
    file.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}
