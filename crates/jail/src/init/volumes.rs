//! Sets up the volumes of a layout on the *stage*.
//!
//! The stage is a tmpfs that is init's working folder while it builds the jail. Volume N is `./N`
//! there. The stage is left behind with the host's mounts, so no command ever sees it.

use std::{
    ffi::CString,
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
    path::{Component, Path},
};

use common::Error;
use rustix::{
    fs::{self, CWD, Mode, ResolveFlags, StatVfsMountFlags},
    io::Errno,
    mount::{self, MountFlags, MoveMountFlags},
};

use super::mounts::{FOLDER_MODE, MountPoint, OPEN_PATH, new_file_system, open_path, place_mount};
use crate::layout::{GeneratedFile, GeneratedKind, Upper, VolumePath};

const EMPTY_FOLDER: &str = "empty";
const EMPTY_FILE: &str = "nothing";
const PROGRAM_MODE: Mode = Mode::from_raw_mode(0o755);
/// The kernel reads one page of mount options, and silently drops the rest.
const MAX_OPTIONS_BYTES: usize = 4095;

/// Creates the stage, and makes it the working folder.
pub(super) fn enter_stage() -> io::Result<()> {
    let stage = new_file_system("tmpfs", &[("mode", "755")])?;
    // A mount on `/` hides nothing from a process whose root is still the old one.
    mount::move_mount(&stage, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    rustix::process::fchdir(&stage)?;
    fs::mkdir(EMPTY_FOLDER, FOLDER_MODE)?;
    Ok(())
}

/// Adds a path of the host. A link is enough, because the host's mounts are still in view.
pub(super) fn add_host_path(volume: usize, path: &Path) -> io::Result<()> {
    Ok(fs::symlink(path, volume.to_string())?)
}

/// Adds a detached mount that the supervisor has sent.
pub(super) fn add_mount(volume: usize, mount: Option<OwnedFd>) -> io::Result<()> {
    let mount = mount.ok_or(Errno::BADF)?;
    place_mount(&mount, CWD, Path::new(&volume.to_string()))
}

/// Adds a folder that holds `files`.
pub(super) fn add_files(volume: usize, files: &[GeneratedFile]) -> io::Result<()> {
    let mut links = Vec::new();
    for file in files {
        if !file.name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Errno::INVAL.into());
        }
        let path = Path::new(&volume.to_string()).join(&file.name);
        match &file.kind {
            GeneratedKind::File => write_file(&path, file)?,
            GeneratedKind::Program => {
                write_file(&path, file)?;
                fs::chmod(&path, PROGRAM_MODE)?;
            }
            GeneratedKind::Folder => std::fs::create_dir_all(&path)?,
            GeneratedKind::Link(target) => {
                std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
                links.push((target, path));
            }
        }
    }
    // The host's files are still in view. So links come last, and nothing is made through one.
    for (target, path) in links {
        fs::symlink(target, path)?;
    }
    Ok(())
}

fn write_file(path: &Path, file: &GeneratedFile) -> io::Result<()> {
    let mut written = create_with_parents(path)?;
    written.write_all(&file.content)?;
    if let Some(appended) = &file.append_from {
        io::copy(&mut File::open(appended)?, &mut written)?;
    }
    Ok(())
}

fn create_with_parents(path: &Path) -> io::Result<File> {
    if let Ok(file) = File::create(path) {
        return Ok(file);
    }
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::create(path)
}

/// Adds an overlay. `name` is what an error calls it.
pub(super) fn add_overlay(
    volume: usize,
    name: &Path,
    lower: &[VolumePath],
    upper: Option<&Upper>,
) -> common::Result<()> {
    let Err(error) = mount_overlay(volume, lower, upper) else { return Ok(()) };
    let is_full = error.kind() == io::ErrorKind::StorageFull;
    let error = Error::os(format!("mount an overlay on {}", name.display()), error);
    if is_full {
        return Err(error);
    }
    let hint = if upper.is_some() {
        "overlayfs refuses some file systems, such as NFS, FUSE and overlayfs itself; set \
         XDG_STATE_HOME to a folder on ext4, XFS or Btrfs"
    } else {
        "overlayfs refuses that file system; add the path to `files.hide`"
    };
    Err(error.hint(hint))
}

fn mount_overlay(volume: usize, lower: &[VolumePath], upper: Option<&Upper>) -> io::Result<()> {
    let options = overlay_options(lower, upper);
    if options.len() > MAX_OPTIONS_BYTES {
        return Err(Errno::TOOBIG.into());
    }
    let mount_point = volume.to_string();
    fs::mkdir(&mount_point, FOLDER_MODE)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount::mount("overlay", &mount_point, "overlay", flags, CString::new(options)?.as_c_str())?;
    // Where it cannot use its work folder, overlayfs mounts read-only and reports success.
    if upper.is_some() && fs::statvfs(&mount_point)?.f_flag.contains(StatVfsMountFlags::RDONLY) {
        return Err(Errno::NOSPC.into());
    }
    Ok(())
}

fn overlay_options(lower: &[VolumePath], upper: Option<&Upper>) -> String {
    let on_stage = |layer: &VolumePath| format!("{}/{}", layer.volume, layer.path.display());
    let lower = lower.iter().map(on_stage).collect::<Vec<_>>().join(":");
    let Some(upper) = upper else {
        // With no upper layer, the kernel wants at least two lower ones.
        return format!("userxattr,lowerdir={lower}:{EMPTY_FOLDER}");
    };
    let files = on_stage(&upper.files);
    let work = on_stage(&upper.work);
    // Without `volatile`, each unmount would sync the host's whole file system.
    format!("userxattr,volatile,lowerdir={lower},upperdir={files},workdir={work}")
}

/// Opens a path in a volume. An earlier run may have left a link there, so none is followed.
pub(super) fn open(source: &VolumePath) -> io::Result<OwnedFd> {
    let volume = open_path(source.volume.to_string())?;
    if source.path.as_os_str().is_empty() {
        return Ok(volume);
    }
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(fs::openat2(volume, &source.path, OPEN_PATH, Mode::empty(), resolve)?)
}

/// Opens an empty folder or an empty file.
pub(super) fn open_empty(kind: MountPoint) -> io::Result<OwnedFd> {
    match kind {
        MountPoint::Folder => open_path(EMPTY_FOLDER),
        MountPoint::File => {
            std::fs::write(EMPTY_FILE, "")?;
            open_path(EMPTY_FILE)
        }
    }
}
