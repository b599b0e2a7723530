//! Builds the jail's root, and moves into it.
//!
//! The root starts as an empty folder on the stage (see `volumes`), so it shows only what is added.
//! A layout may put a volume in that folder's place.

use std::{
    ffi::OsStr,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Component, Path},
};

use common::{Context, Result};
use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::{
    fs::{self, FileType, Mode, OFlags, ResolveFlags},
    io::Errno,
    mount::{self, MountPropagationFlags, MoveMountFlags, UnmountFlags},
    process,
};

use super::{
    mounts::{FOLDER_MODE, MountPoint, OPEN_PATH, clone_mount, open_path, place_mount},
    volumes,
};
use crate::{
    device_copy, diagnosis,
    layout::{Access, Action, Step, VolumePath},
    sys::{self, MountScope},
};

/// On the stage: the empty folder that the root starts as.
const FIRST_ROOT: &str = "root";
/// On the stage: the volume that takes its place, if one does.
const SECOND_ROOT: &str = "system";
/// On the stage: the root that holds those, in a jail for a virtual machine.
const OUTER_ROOT: &str = "outer";

/// The jail's root while it is being built.
pub(super) struct Root {
    folder: OwnedFd,
    /// The mounts that Landlock is to let commands write.
    writable_mounts: Vec<OwnedFd>,
    /// The mounts that take new mount points until the jail is sealed, and are read-only then.
    scaffolding: Vec<OwnedFd>,
    /// What commands may do with the root's own files.
    access: Access,
}

impl Root {
    /// Creates the stage, with an empty root on it.
    pub(super) fn new() -> Result<Self> {
        // Nothing mounted here may show on the host, nor may the host's later mounts show here.
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
            .map_err(|errno| diagnosis::namespace_refused(errno.into()))?;
        let folder = create_root_folder().cannot("create the sandbox's root")?;
        Ok(Self {
            folder,
            writable_mounts: Vec::new(),
            scaffolding: Vec::new(),
            access: Access::Read,
        })
    }

    /// Returns what commands may do with the root's own files.
    pub(super) fn access(&self) -> Access {
        self.access
    }

    /// Carries out steps of the layout. `mapped_mounts` has a mount for each step that asks for one.
    pub(super) fn build(&mut self, steps: Vec<Step>, mapped_mounts: Vec<OwnedFd>) -> Result<()> {
        let mut mapped_mounts = mapped_mounts.into_iter();
        for Step { path, action } in steps {
            let result = match action {
                Action::Host { volume, is_mapped: false, .. } => {
                    volumes::add_host_path(volume, &path)
                }
                Action::Host { volume, is_mapped: true, .. } => {
                    volumes::add_mount(volume, mapped_mounts.next())
                }
                Action::Overlay { volume, lower, upper } => {
                    // This explains its own failures.
                    volumes::add_overlay(volume, &path, &lower, upper.as_ref())?;
                    Ok(())
                }
                Action::Files { volume, files } => volumes::add_files(volume, &files),
                Action::Attach { source, access } => self.attach_volume(&source, &path, access),
                Action::Replace(source) => self.replace(&path, &source),
                Action::Link(target) => self.link(&path, &target),
                Action::Cover => self.cover(&path),
                Action::Folder => self.create_folder(&path),
                Action::Nest => self.nest(&path),
                Action::Root { source, access } => self.set_root(&source, access),
                Action::Device { is_copied: false, .. } => self.add_device(&path, &path),
                Action::Device { volume, is_copied: true } => {
                    let node = Path::new(&volume.to_string()).join(device_copy::NODE);
                    volumes::add_mount(volume, mapped_mounts.next())
                        .and_then(|()| self.add_device(&node, &path))
                }
            };
            result.cannot_with(|| format!("set up {} in the sandbox", path.display()))?;
        }
        Ok(())
    }

    /// Puts a volume in the empty root's place, and carries over all that the root has.
    fn set_root(&mut self, source: &VolumePath, access: Access) -> io::Result<()> {
        let mount =
            clone_mount(volumes::open(source)?.as_fd(), MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)?;
        place_mount(&mount, fs::CWD, SECOND_ROOT.as_ref())?;
        // These folders get further mount points, which a read-only volume could not take.
        for folder in ["dev", "sys"] {
            MountPoint::Folder.create(self.folder.as_fd(), folder.as_ref())?;
        }
        let stage_device = fs::fstat(&self.folder)?.st_dev;
        for entry in std::fs::read_dir(FIRST_ROOT)? {
            let name = entry?.file_name();
            let folder = open_folder(&self.folder, name.as_ref())?;
            let carried = clone_mount(folder.as_fd(), 0)?;
            place_mount(&carried, mount.as_fd(), name.as_ref())?;
            if fs::fstat(&folder)?.st_dev == stage_device {
                self.scaffolding.push(carried);
            }
        }
        self.folder = mount;
        self.access = access;
        Ok(())
    }

    /// Moves the root to `path` in a new one.
    fn nest(&mut self, path: &Path) -> io::Result<()> {
        self.close_scaffolding()?;
        let inner = clone_mount(self.folder.as_fd(), 0)?;
        self.folder = create_mounted_folder(OUTER_ROOT)?;
        let access = std::mem::replace(&mut self.access, Access::Read);
        self.add_mount(inner, path, access)
    }

    /// Shows the character device `node` at `target`.
    fn add_device(&mut self, node: &Path, target: &Path) -> io::Result<()> {
        let node = open_path(node)?;
        if !FileType::from_raw_mode(fs::fstat(&node)?.st_mode).is_char_device() {
            return Err(Errno::NODEV.into());
        }
        // A read-only mount protects the node. The device itself can still be written.
        let mount = clone_mount(node.as_fd(), MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID)?;
        self.add_mount(mount, target, Access::Write)
    }

    pub(super) fn create_folder(&self, path: &Path) -> io::Result<()> {
        let (parent, name) = self.open_parent(path)?;
        MountPoint::Folder.create(parent.as_fd(), name.as_ref())
    }

    fn attach_volume(
        &mut self,
        source: &VolumePath,
        target: &Path,
        access: Access,
    ) -> io::Result<()> {
        let source = volumes::open(source)?;
        self.attach(source.as_fd(), target, access)
    }

    /// Binds `source`, with the mounts beneath it, at `target`.
    pub(super) fn attach(
        &mut self,
        source: BorrowedFd<'_>,
        target: &Path,
        access: Access,
    ) -> io::Result<()> {
        let mut attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
        if access == Access::Read {
            attributes |= MOUNT_ATTR_RDONLY;
        }
        let mount = clone_mount(source, attributes)?;
        self.add_mount(mount, target, access)
    }

    /// Puts a detached mount at `target`.
    pub(super) fn add_mount(
        &mut self,
        mount: OwnedFd,
        target: &Path,
        access: Access,
    ) -> io::Result<()> {
        let (parent, name) = self.open_parent(target)?;
        place_mount(&mount, parent.as_fd(), name.as_ref())?;
        if access == Access::Write {
            self.writable_mounts.push(mount);
        }
        Ok(())
    }

    /// Creates a symbolic link at `path`, unless something is there already.
    pub(super) fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = self.open_parent(path)?;
        match fs::symlinkat(target, parent, name) {
            Ok(()) | Err(Errno::EXIST) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Mounts `source` over a file, link or folder, if that exists and can be reached.
    fn replace(&self, target: &Path, source: &VolumePath) -> io::Result<()> {
        let target = match self.open_existing(target) {
            Ok(target) => target,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
            Err(errno) => return Err(errno.into()),
        };
        let source = volumes::open(source)?;
        mount_read_only_over(source, target)
    }

    /// Mounts something empty over a file, link or folder, if that exists. This hides files, so
    /// unlike `replace` it fails if the target cannot be reached.
    pub(super) fn cover(&self, target: &Path) -> io::Result<()> {
        let target = match self.open_existing(target) {
            Ok(target) => target,
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(()),
            Err(errno) => return Err(errno.into()),
        };
        let empty = volumes::open_empty(MountPoint::matching(target.as_fd())?)?;
        mount_read_only_over(empty, target)
    }

    /// Opens `path` as a command would find it. If it is itself a link, the link is opened.
    fn open_existing(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        fs::openat2(&self.folder, path, OPEN_PATH | OFlags::NOFOLLOW, Mode::empty(), resolve)
    }

    /// Opens the folder that is to hold `target`, and creates it if need be. Also returns the name
    /// of `target` in it.
    fn open_parent<'a>(&self, target: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let parent = target.parent().ok_or(Errno::INVAL)?;
        let name = target.file_name().ok_or(Errno::INVAL)?;
        if let Ok(folder) = open_folder(&self.folder, parent) {
            return Ok((folder, name));
        }
        let mut folder = self.folder.try_clone()?;
        for component in parent.components() {
            if let Component::Normal(part) = component {
                MountPoint::Folder.create(folder.as_fd(), part.as_ref())?;
                folder = open_folder(&folder, part.as_ref())?;
            }
        }
        Ok((folder, name))
    }

    /// Makes the new root the only one. Returns the mounts that commands may write.
    pub(super) fn enter(mut self) -> Result<Vec<OwnedFd>> {
        self.pivot().cannot("enter the sandbox's root")?;
        Ok(self.writable_mounts)
    }

    /// Makes read-only all that was writable only to take mount points.
    fn close_scaffolding(&mut self) -> io::Result<()> {
        let read_only_root = (self.access == Access::Read).then_some(&self.folder);
        for mount in self.scaffolding.iter().chain(read_only_root) {
            sys::set_mount_attributes(mount.as_fd(), MOUNT_ATTR_RDONLY, MountScope::Top, None)?;
        }
        self.scaffolding.clear();
        Ok(())
    }

    fn pivot(&mut self) -> io::Result<()> {
        self.close_scaffolding()?;
        process::fchdir(&self.folder)?;
        // This stacks the old root, with the stage on top of it, on the new root.
        process::pivot_root(".", ".")?;
        // The first call detaches the stage, and the second the old root.
        mount::unmount(".", UnmountFlags::DETACH)?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        process::chdir("/")?;
        Ok(())
    }
}

fn create_root_folder() -> io::Result<OwnedFd> {
    volumes::enter_stage()?;
    create_mounted_folder(FIRST_ROOT)
}

fn create_mounted_folder(name: &str) -> io::Result<OwnedFd> {
    fs::mkdir(name, FOLDER_MODE)?;
    // `pivot_root` takes only a mount point.
    mount::mount_bind(name, name)?;
    open_path(name)
}

/// Opens a folder beneath `start`. An earlier run may have left a link on the way, so none is
/// followed.
fn open_folder(start: &OwnedFd, path: &Path) -> rustix::io::Result<OwnedFd> {
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    fs::openat2(start, path, OPEN_PATH | OFlags::DIRECTORY, Mode::empty(), resolve)
}

fn mount_read_only_over(source: OwnedFd, target: OwnedFd) -> io::Result<()> {
    let mount = clone_mount(source.as_fd(), MOUNT_ATTR_RDONLY)?;
    let by_descriptors =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    mount::move_mount(mount, "", target, "", by_descriptors)?;
    Ok(())
}
