//! Builds the root that a guest's commands see: the sandbox's own, with the guest kernel's folders on it.

use std::{
    fs::{self, Permissions},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::{PermissionsExt, chown, symlink},
    },
    path::{Path, PathBuf},
};

use common::{Context, Result};
use rustix::mount::{self, FsPickFlags, MountPropagationFlags};

use super::{
    authorities,
    mounting::{bind, bind_entries, enter, mount_from, mount_new},
};
use crate::{
    identity::Identity,
    init::devices::{LINKS, RUN_FOLDERS},
    shims, sys,
    vm::{
        places::{CHANGING_TAG, GUEST_PROGRAMS_FOLDER, ROUTER, SANDBOX_FOLDER},
        protocol::{GuestSettings, SystemChanges},
    },
};

/// Where commands find the guest's disk.
pub(super) const DISK_FOLDER: &str = "/run/cofferdam-disk";

// These lie in the first root, and are left behind with it.
const NEW_ROOT: &str = "/run/root";
const CHANGING_SHARE: &str = "/run/changing";
const DISK: &str = "/run/disk";

/// The file system of the folders that the host may change too.
pub(super) struct ChangingShare(OwnedFd);

impl ChangingShare {
    /// Forgets every file that is not in use, so that the next look at it goes to the host.
    pub(super) fn forget(&self) {
        // The kernel does that whenever a file system is reconfigured, even with no new option.
        let flags = FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC;
        if let Ok(context) = mount::fspick(self.0.as_fd(), "", flags) {
            let _ = mount::fsconfig_reconfigure(&context);
        }
    }
}

/// Builds the root in a new mount namespace, and moves this process into it.
pub(super) fn set_up(settings: &GuestSettings) -> Result<ChangingShare> {
    sys::unshare(libc::CLONE_NEWNS).cannot("create a mount namespace")?;
    mount_from(CHANGING_TAG, "virtiofs", CHANGING_SHARE.as_ref(), "")?;
    if settings.needs_disk() {
        // Writing the inode tables would fill the image's holes, and `discard` makes new ones.
        mount_from("/dev/vda", "ext4", DISK.as_ref(), "noinit_itable,discard")?;
    }
    mount_system(settings.system)?;
    mount_kernel_folders()?;
    mount_run(settings)?;
    let changing = Path::new(CHANGING_SHARE).join(SANDBOX_FOLDER);
    for path in &settings.changing_paths {
        bind(&beneath(&changing, path), &inside(path))?;
    }
    name_the_name_server()?;
    if settings.system == SystemChanges::OnDisk {
        show_modules()?;
    }
    let share = fs::File::open(CHANGING_SHARE).cannot_at("open", CHANGING_SHARE)?;
    enter(NEW_ROOT.as_ref())?;

    // As under systemd, a mount that root makes later also shows to the Docker engine.
    mount::mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)
        .cannot("share the guest's mounts")?;
    shims::install().cannot("write the sandbox's own programs")?;
    Ok(ChangingShare(share.into()))
}

fn mount_system(changes: SystemChanges) -> Result<()> {
    let root = Path::new(NEW_ROOT);
    match changes {
        SystemChanges::Refused => bind(&Path::new("/").join(SANDBOX_FOLDER), root),
        SystemChanges::InLayer => bind(&Path::new(CHANGING_SHARE).join(SANDBOX_FOLDER), root),
        SystemChanges::OnDisk => {
            let [upper, work] = ["system", "work"].map(|name| format!("{DISK}/{name}"));
            for folder in [&upper, &work] {
                fs::create_dir_all(folder).cannot_at("create", folder)?;
            }
            // Whatever an earlier run has left on the disk, the guest must still boot.
            let _ = authorities::refresh(&Path::new("/").join(SANDBOX_FOLDER), upper.as_ref());
            // The system beneath may have changed by the next boot, which overlayfs allows only
            // without the features that refer to it.
            let features = "index=off,metacopy=off,xino=off";
            let layers = format!("lowerdir=/{SANDBOX_FOLDER},upperdir={upper},workdir={work}");
            mount_new("overlay", root, &format!("{features},{layers}"))
        }
    }
}

fn mount_kernel_folders() -> Result<()> {
    for (kind, path, options) in [
        ("proc", "/proc", ""),
        ("sysfs", "/sys", ""),
        ("cgroup2", "/sys/fs/cgroup", ""),
        ("devtmpfs", "/dev", ""),
        ("devpts", "/dev/pts", "ptmxmode=666,mode=620"),
        ("tmpfs", "/dev/shm", "size=100%"),
        ("tmpfs", "/run", "mode=755"),
    ] {
        mount_new(kind, &inside(path), options)?;
    }
    for (path, target) in LINKS {
        // The kernel has made `/dev/ptmx` itself.
        let _ = symlink(target, inside(path));
    }
    Ok(())
}

/// Fills `/run` with what the sandbox has there, and with the guest's own folders.
fn mount_run(settings: &GuestSettings) -> Result<()> {
    let run = inside("/run");
    let given = Path::new("/").join(SANDBOX_FOLDER).join("run");
    let mut empty_folders = Vec::from(RUN_FOLDERS.map(|name| run.join(name)));
    for entry in fs::read_dir(&given).cannot_at("list", &given)?.flatten() {
        if is_empty_folder(&entry.path()) {
            empty_folders.push(run.join(entry.file_name()));
        }
    }
    bind_entries(&given, &run, |name| !is_empty_folder(&given.join(name)))?;
    for folder in empty_folders.iter().chain([&run]) {
        give_to_user(folder, settings.identity).cannot_at("create", folder)?;
    }

    let programs = inside(GUEST_PROGRAMS_FOLDER);
    fs::create_dir(&programs).cannot_at("create", &programs)?;
    mount::mount_bind("/", &programs).cannot("mount the guest's programs")?;
    // A search of `/run` would otherwise go through the whole sandbox again.
    mount_new("tmpfs", &programs.join(SANDBOX_FOLDER), "mode=555")?;
    if settings.needs_disk() {
        bind(DISK.as_ref(), &inside(DISK_FOLDER))?;
    }
    Ok(())
}

fn is_empty_folder(path: &Path) -> bool {
    !path.is_symlink() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Makes a folder in which both the user and the accounts of servers can leave their sockets.
fn give_to_user(folder: &Path, identity: Identity) -> std::io::Result<()> {
    if folder.is_symlink() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    chown(folder, Some(identity.uid), Some(identity.gid))?;
    fs::set_permissions(folder, Permissions::from_mode(0o1777))
}

/// The sandbox's file names its loopback, which here is the guest's. Containers get this file too.
fn name_the_name_server() -> Result<()> {
    let ours = Path::new("/run/resolv.conf");
    fs::write(ours, format!("nameserver {ROUTER}\n")).cannot_at("write", ours)?;
    let target = inside("/etc/resolv.conf");
    if target.is_file() { bind(ours, &target) } else { Ok(()) }
}

/// Puts the kernel's modules where the system's own `modprobe` looks for them.
fn show_modules() -> Result<()> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    // `/lib` may be a link, which would lead out of the new root if it is absolute.
    let folder = if inside("/lib").is_symlink() { "/usr/lib/modules" } else { "/lib/modules" };
    bind(&Path::new("/lib/modules").join(&release), &inside(folder).join(&release))
}

/// Returns where an absolute path of the sandbox is while its root is being built.
fn inside(path: impl AsRef<Path>) -> PathBuf {
    beneath(NEW_ROOT.as_ref(), path)
}

fn beneath(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    folder.join(path.strip_prefix("/").unwrap_or(path))
}
