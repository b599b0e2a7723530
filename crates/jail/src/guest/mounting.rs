//! The few ways in which a guest mounts something. Its root needs no care about links.

use std::{
    ffi::{CString, OsStr},
    fs::{self, File},
    io,
    path::Path,
};

use common::{Context, Result};
use rustix::{
    mount::{self, MountFlags, UnmountFlags},
    process,
};

/// Mounts a new file system of a kind that needs no source.
pub(super) fn mount_new(kind: &str, target: &Path, options: &str) -> Result<()> {
    mount_from(kind, kind, target, options)
}

/// Mounts a new file system, and creates its mount point if need be.
pub(super) fn mount_from(source: &str, kind: &str, target: &Path, options: &str) -> Result<()> {
    let mount = || -> io::Result<()> {
        fs::create_dir_all(target)?;
        let options = CString::new(options)?;
        Ok(mount::mount(source, target, kind, MountFlags::empty(), options.as_c_str())?)
    };
    mount().cannot_with(|| format!("mount {kind} on {} in the guest", target.display()))
}

/// Shows a file or folder, with the mounts beneath it, at `target`, which is created if need be.
pub(super) fn bind(source: &Path, target: &Path) -> Result<()> {
    let bind = || -> io::Result<()> {
        if source.is_dir() {
            fs::create_dir_all(target)?;
        } else if !target.exists() {
            File::create(target)?;
        }
        Ok(mount::mount_bind_recursive(source, target)?)
    };
    bind().cannot_with(|| format!("mount {} in the guest", target.display()))
}

/// Shows in the folder `target` each entry of `source` that `is_wanted`. A link is copied.
pub(super) fn bind_entries(
    source: &Path,
    target: &Path,
    is_wanted: impl Fn(&OsStr) -> bool,
) -> Result<()> {
    fs::create_dir_all(target).cannot_at("create", target)?;
    for entry in fs::read_dir(source).cannot_at("list", source)? {
        let name = entry.cannot_at("list", source)?.file_name();
        if !is_wanted(&name) {
            continue;
        }
        let place = target.join(&name);
        match fs::read_link(source.join(&name)) {
            Ok(link) => std::os::unix::fs::symlink(link, &place).cannot_at("create", &place)?,
            Err(_) => bind(&source.join(&name), &place)?,
        }
    }
    Ok(())
}

/// Makes the mount at `root` the only root of this mount namespace.
pub(super) fn enter(root: &Path) -> Result<()> {
    let pivot = || {
        process::chdir(root)?;
        process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        process::chdir("/")
    };
    pivot().cannot("enter the guest's root")
}
