//! The kernel's own folders, made fresh: `/proc`, `/dev`, `/dev/shm` and `/run`.

use std::{io, os::fd::AsFd, path::Path};

use common::{Context, Error, Result};
use rustix::fs::{self, Mode, OFlags};

use super::root::{Root, clone_mount, new_file_system};
use crate::{Access, diagnosis};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

pub(super) fn mount(root: &mut Root, memory: u64) -> Result<()> {
    let proc = match common::walls::is_out("pid") {
        true => std::fs::File::open("/proc").and_then(|host| clone_mount(host.as_fd(), 0)),
        false => new_file_system("proc", &[]),
    };
    // The kernel refuses a new /proc where part of the old one is covered, as containers do.
    let proc = proc.map_err(|error| {
        Error::os("mount /proc in the sandbox", error).hint(diagnosis::CONTAINER_FLAGS)
    })?;
    root.place(proc, "/proc".as_ref(), Access::Write).cannot("mount /proc in the sandbox")?;
    // Keys are not namespaced: this lists the user's own.
    root.replace("/proc/keys".as_ref(), None).cannot("cover /proc/keys")?;
    devices(root).cannot("set up /dev in the sandbox")?;
    memory_folders(root, memory).cannot("set up /dev/shm in the sandbox")
}

fn devices(root: &mut Root) -> io::Result<()> {
    for name in DEVICES {
        let path = Path::new("/dev").join(name);
        let node = fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        // A read-only mount protects the host's node; the device can still be written.
        let mount = clone_mount(node.as_fd(), libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID)?;
        root.place(mount, &path, Access::Write)?;
    }
    // Terminals come from a pool that the whole machine shares.
    let terminals =
        new_file_system("devpts", &[("ptmxmode", "666"), ("mode", "620"), ("max", "256")])?;
    root.place(terminals, "/dev/pts".as_ref(), Access::Write)?;
    LINKS.iter().try_for_each(|(path, to)| root.link(path.as_ref(), to.as_ref()))
}

/// One tmpfs holds both, so that one size bounds them and one look measures them.
fn memory_folders(root: &mut Root, memory: u64) -> io::Result<()> {
    let (size, inodes) = (memory.to_string(), (memory / 8192).to_string());
    let tmpfs = new_file_system("tmpfs", &[("size", &size), ("nr_inodes", &inodes)])?;
    fs::mkdir("memory", Mode::RWXU)?;
    let from_descriptor = rustix::mount::MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
    rustix::mount::move_mount(&tmpfs, "", fs::CWD, "memory", from_descriptor)?;
    for (name, target, mode) in [("shm", "/dev/shm", 0o1777), ("run", "/run", 0o755)] {
        fs::mkdirat(&tmpfs, name, Mode::RWXU)?;
        let folder = fs::openat(&tmpfs, name, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        fs::fchmod(&folder, Mode::from_raw_mode(mode))?;
        root.attach(folder.as_fd(), target.as_ref(), Access::Write)?;
    }
    Ok(())
}
