//! Reads the organisation's bounds, from a file that the user must not be able to change.

use std::{
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use common::{Context, Error, Result};
use policy::{BOUNDS_FILE, Bounds, Config, HostFolders};
use rustix::fs::{OFlags, StatVfsMountFlags};
use workspace::normalize;

use super::files::read_bytes;
use crate::store::ProjectContext;

const WRITABLE_BY_OTHERS: u32 = 0o022;
/// The kernel follows no more than this either.
const MAX_LINKS: usize = 40;

/// Returns the bounds that this machine sets, if it sets any. It fails if they may have been changed
/// or removed by anyone but root, or cannot be read.
pub(crate) fn read_bounds() -> Result<Option<Bounds>> {
    read_protected(Path::new(BOUNDS_FILE)).map_err(|error| {
        let hint = error.hint.as_deref().unwrap_or("mend the file");
        let hint =
            format!("no sandbox starts until whoever manages this machine does this: {hint}");
        error.hint(hint)
    })
}

/// Fails if any setting of `layer` goes beyond this machine's bounds.
pub(crate) fn check_layer(context: &ProjectContext, layer: &Config) -> Result<()> {
    match read_bounds()? {
        Some(bounds) => bounds.check_layer(layer, &host_folders(context)),
        None => Ok(()),
    }
}

fn read_protected(path: &Path) -> Result<Option<Bounds>> {
    let folder = path.parent().unwrap_or(path);
    if is_absent(folder) {
        return Ok(None);
    }
    // Whoever can write to the folder may have removed the file.
    check_protected(folder, MAX_LINKS)?;
    if is_absent(path) {
        return Ok(None);
    }
    check_protected(path, MAX_LINKS)?;
    if !path.is_file() {
        return Err(Error::new(format!("{BOUNDS_FILE} is not a regular file"))
            .hint("replace it with a plain file"));
    }
    Bounds::parse(&read_bytes(path, OFlags::empty())?).map(Some)
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Fails unless only root can change `path`, each folder above it, and whatever their links lead to.
fn check_protected(path: &Path, links_left: usize) -> Result<()> {
    let action = || format!("read {BOUNDS_FILE} at {}", path.display());
    for step in path.ancestors() {
        let metadata = step.symlink_metadata().cannot_with(action)?;
        if metadata.is_symlink() {
            let Some(links_left) = links_left.checked_sub(1) else {
                return Err(Error::os(action(), rustix::io::Errno::LOOP));
            };
            let target = step.with_file_name(step.read_link().cannot_with(action)?);
            check_protected(&target, links_left)?;
        } else if metadata.uid() != 0
            || metadata.mode() & WRITABLE_BY_OTHERS != 0 && !is_read_only(step)
        {
            let step = step.display();
            return Err(Error::new(format!(
                "{BOUNDS_FILE} cannot be relied on, since a user other than root can change {step}"
            ))
            .hint(format!("`chown root {step}; chmod go-w {step}`")));
        }
    }
    Ok(())
}

/// Kubernetes mounts a ConfigMap read-only, on a folder whose mode lets everyone write.
fn is_read_only(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// Returns the folders from which the paths of a project's settings start.
pub(super) fn host_folders(context: &ProjectContext) -> HostFolders {
    HostFolders {
        home: context.dirs.home.clone(),
        project: context.project.root.clone(),
        real_paths,
    }
}

/// A `..` after a link has two readings: `files.read` follows the link first, and `files.with` does not.
fn real_paths(path: &Path) -> Vec<PathBuf> {
    vec![follow_links(path), follow_links(&normalize(path))]
}

/// Resolves the links in as much of a path as exists.
fn follow_links(path: &Path) -> PathBuf {
    let resolve =
        |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
