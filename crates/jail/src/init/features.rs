//! Checks each kernel feature that a jail needs, for `doctor`.
//!
//! A check uses the code that builds a real jail, in a child process that then exits.

use std::{fs, io, path::Path};

use common::{Context, Error, Result};
use rustix::process::{getegid, geteuid};

use super::{confine, devices, network, root::Root, seccomp, set_up::NAMESPACES, sudo};
use crate::{
    channel::Channel,
    diagnosis,
    layout::{Layout, Owner, Upper},
    spawn, sys,
};

const LANDLOCK_CREATE_RULESET_VERSION: libc::c_int = 1;

/// A feature of the kernel that a jail uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Creating a user namespace, and the other namespaces within it.
    UserNamespaces,
    /// Mounting `/proc`, `/dev` and a tmpfs in those namespaces.
    Mounts,
    /// Mounting a writable overlay on the file system that holds the state.
    Overlay,
    /// Restricting paths with Landlock.
    Landlock,
    /// Filtering system calls.
    Seccomp,
    /// Being notified of system calls. A jail works without it, with some limitations.
    SeccompListener,
    /// Redirecting connections to the gateway. A jail works without it, with some limitations.
    Nftables,
    /// A second user namespace, and a seccomp listener within it. Only `sudo` needs that.
    Sudo,
}

impl Feature {
    /// Checks that the feature works. Returns a detail to show, such as a version, or else an empty
    /// string.
    ///
    /// `scratch` is an empty folder beside the state. This process must have one thread.
    pub fn check(self, scratch: &Path) -> Result<String> {
        run_in_child(|| {
            match self {
                Self::UserNamespaces => enter_namespaces()?,
                Self::Mounts => check_mounts()?,
                Self::Overlay => check_overlay(scratch)?,
                Self::Landlock => return check_landlock(scratch),
                Self::Seccomp => check_seccomp()?,
                Self::SeccompListener => check_seccomp_listener()?,
                Self::Nftables => check_nftables()?,
                Self::Sudo => check_sudo()?,
            }
            Ok(String::new())
        })
    }
}

fn run_in_child(check: impl FnOnce() -> Result<String>) -> Result<String> {
    let (parents_end, childs_end) =
        Channel::<(), Result<String>>::pair().cannot("create a socket")?;
    let Some(child) = sys::fork().cannot("start a process")? else {
        let _ = childs_end.send(&check());
        sys::exit(0)
    };
    drop(childs_end);
    let received = parents_end.receive();
    spawn::reap(child);
    match received.cannot("read from a process")? {
        Some((result, _)) => result,
        None => Err(Error::new("the process that tried it was killed").hint("check `dmesg`")),
    }
}

fn enter_namespaces() -> Result<()> {
    unshare_and_map_user().map_err(diagnosis::namespace_refused)
}

fn unshare_and_map_user() -> io::Result<()> {
    let uid = geteuid().as_raw();
    let gid = getegid().as_raw();
    sys::unshare(libc::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))?;
    sys::unshare(NAMESPACES | libc::CLONE_NEWPID)
}

fn check_mounts() -> Result<()> {
    enter_namespaces()?;
    // Only this process's children are in the new PID namespace, and can mount its /proc.
    run_in_child(|| {
        let mut root = Root::new()?;
        devices::mount_all(&mut root, 1 << 20)?;
        Ok(String::new())
    })?;
    Ok(())
}

fn check_overlay(scratch: &Path) -> Result<()> {
    enter_namespaces()?;
    for name in ["lower", "upper", "work"] {
        common::record::private_folder(&scratch.join(name))?;
    }
    let mut layout = Layout::default();
    let volume = layout.host_volume(scratch, Owner::System);
    let upper = Upper { files: volume.join("upper"), work: volume.join("work") };
    let name = scratch.parent().unwrap_or(scratch);
    layout.overlay_volume(name, vec![volume.join("lower")], Some(upper));
    Root::new()?.build(layout.steps, Vec::new())
}

/// Returns the kernel's version of Landlock.
fn check_landlock(scratch: &Path) -> Result<String> {
    confine::forbid_new_privileges()?;
    confine::restrict_paths(Vec::new())?;
    // SAFETY: with this flag and no attributes, the call touches no memory and returns a number.
    let version = unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, LANDLOCK_CREATE_RULESET_VERSION)
    };
    if fs::write(scratch.join("written"), "").is_ok() {
        return Err(Error::new("Landlock refuses nothing").hint("report this as a bug"));
    }
    Ok(format!("version {version}"))
}

fn check_seccomp() -> Result<()> {
    confine::forbid_new_privileges()?;
    let _listener = seccomp::install(seccomp::Options::default())?;
    if sys::open_io_uring().is_ok() {
        return Err(Error::new("the filter refuses nothing").hint("report this as a bug"));
    }
    Ok(())
}

fn check_seccomp_listener() -> Result<()> {
    confine::forbid_new_privileges()?;
    match seccomp::install(seccomp::Options::default())? {
        Some(_listener) => Ok(()),
        None => Err(diagnosis::no_seccomp_listener()),
    }
}

fn check_sudo() -> Result<()> {
    enter_namespaces()?;
    sudo::launcher::become_root_in_name()?;
    check_seccomp_listener().map_err(|_| diagnosis::no_listener_for_sudo())
}

fn check_nftables() -> Result<()> {
    enter_namespaces()?;
    network::redirect_to_gateway().map_err(diagnosis::no_nftables)
}
