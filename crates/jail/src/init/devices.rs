//! Gives the jail fresh copies of the kernel's own folders: `/proc`, `/dev`, `/dev/shm`, `/run`, and
//! the part of `/sys` that lists its network interfaces.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use common::{Context, Error, Result, walls::is_disabled};
use rustix::{
    fs::{self, Mode, OFlags},
    mount::{MoveMountFlags, move_mount},
};

use super::{
    mounts::{FOLDER_MODE, OPEN_PATH, clone_mount, new_file_system, open_path},
    root::Root,
};
use crate::{diagnosis, layout::Access};

/// The host's devices that a jail may use.
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

/// The usual links in `/dev`, each with its target.
pub(crate) const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// The folders that a system makes in `/run` as it boots, and in which servers expect to find room
/// for their sockets and locks.
pub(crate) const RUN_FOLDERS: [&str; 5] = ["lock", "postgresql", "mysqld", "redis", "php"];

/// The folders of sysfs that show only what is in the jail's network namespace.
const INTERFACE_FOLDERS: [&str; 2] = ["class/net", "devices/virtual/net"];

const SYSFS_ON_STAGE: &str = "sysfs";

/// The tmpfs gets one inode for this many bytes of the memory limit.
const BYTES_PER_INODE: u64 = 8192;

/// Mounts those folders in `root`. `memory_limit` bounds what `/dev/shm` and `/run` can hold.
pub(super) fn mount_all(root: &mut Root, memory_limit: u64) -> Result<()> {
    // The kernel refuses a new /proc where part of the old one is covered, as it is in containers.
    let proc = new_proc().map_err(|error| {
        Error::os("mount /proc in the sandbox", error).hint(diagnosis::CONTAINER_HINT)
    })?;
    root.add_mount(proc, "/proc".as_ref(), Access::Write).cannot("mount /proc in the sandbox")?;
    // Keys have no namespace, so this file would list the user's own.
    root.cover("/proc/keys".as_ref()).cannot("cover /proc/keys")?;
    mount_devices(root).cannot("set up /dev in the sandbox")?;
    mount_interfaces(root).cannot("set up /sys in the sandbox")?;
    mount_memory_folders(root, memory_limit).cannot("set up /dev/shm in the sandbox")
}

/// Makes only the empty folders, for a guest to mount its own kernel's on.
pub(super) fn leave_room(root: &Root) -> Result<()> {
    for path in ["/proc", "/sys", "/dev", "/run"] {
        root.create_folder(path.as_ref()).cannot_at("create", path)?;
    }
    Ok(())
}

fn new_proc() -> io::Result<OwnedFd> {
    if is_disabled("pid") {
        return clone_mount(File::open("/proc")?.as_fd(), 0);
    }
    new_file_system("proc", &[])
}

fn mount_devices(root: &mut Root) -> io::Result<()> {
    for name in DEVICES {
        let path = Path::new("/dev").join(name);
        let node = open_path(&path)?;
        // A read-only mount protects the host's node. The device itself can still be written.
        let mount = clone_mount(node.as_fd(), libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID)?;
        root.add_mount(mount, &path, Access::Write)?;
    }
    // Terminals come from a pool that the whole machine shares, so their number is limited.
    let options = [("ptmxmode", "666"), ("mode", "620"), ("max", "256")];
    let terminals = new_file_system("devpts", &options)?;
    root.add_mount(terminals, "/dev/pts".as_ref(), Access::Write)?;
    for (path, target) in LINKS {
        root.link(path.as_ref(), target.as_ref())?;
    }
    Ok(())
}

fn mount_interfaces(root: &mut Root) -> io::Result<()> {
    // The kernel refuses a new sysfs where part of the old one is covered. Little depends on it.
    let Ok(sysfs) = new_file_system("sysfs", &[]) else { return Ok(()) };
    put_on_stage(&sysfs, SYSFS_ON_STAGE)?;
    for name in INTERFACE_FOLDERS {
        let folder = fs::openat(&sysfs, name, OPEN_PATH, Mode::empty())?;
        root.attach(folder.as_fd(), &Path::new("/sys").join(name), Access::Read)?;
    }
    Ok(())
}

/// Shows the processor's performance counters, which `perf` looks up by name.
pub(super) fn mount_counters(root: &mut Root) -> io::Result<()> {
    let sysfs = Path::new(SYSFS_ON_STAGE);
    let Ok(links) = std::fs::read_dir(sysfs.join("bus/event_source/devices")) else {
        return Ok(());
    };
    for link in links {
        let link = link?;
        let target = Path::new("/sys/bus/event_source/devices").join(link.file_name());
        root.attach(open_path(link.path())?.as_fd(), &target, Access::Read)?;
    }
    Ok(())
}

/// Older kernels can bind part of a mount only once it is attached.
fn put_on_stage(mount: &OwnedFd, name: &str) -> io::Result<()> {
    fs::mkdir(name, Mode::RWXU)?;
    move_mount(mount, "", fs::CWD, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    Ok(())
}

/// One tmpfs holds both folders, so that one size bounds them and one call measures them.
fn mount_memory_folders(root: &mut Root, memory_limit: u64) -> io::Result<()> {
    let size = memory_limit.to_string();
    let inodes = (memory_limit / BYTES_PER_INODE).to_string();
    let tmpfs = new_file_system("tmpfs", &[("size", &size), ("nr_inodes", &inodes)])?;
    put_on_stage(&tmpfs, "memory")?;
    for (name, target, mode) in [("shm", "/dev/shm", 0o1777), ("run", "/run", 0o755)] {
        fs::mkdirat(&tmpfs, name, Mode::RWXU)?;
        let folder = fs::openat(&tmpfs, name, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        fs::fchmod(&folder, Mode::from_raw_mode(mode))?;
        root.attach(folder.as_fd(), target.as_ref(), Access::Write)?;
    }
    for name in RUN_FOLDERS {
        fs::mkdirat(&tmpfs, format!("run/{name}"), FOLDER_MODE)?;
    }
    Ok(())
}
