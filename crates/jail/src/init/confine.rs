//! The steps by which init gives up its rights. Every command inherits the result.

use std::os::fd::OwnedFd;

use common::{Context, Error, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::{
    fs::{self, Mode},
    io::Errno,
    process::{self, DumpableBehavior, Resource, Rlimit, Signal},
    thread::{self, CapabilitySet, CapabilitySets, CpuSet},
};

use super::calls::BYPASS_TRAP;
use crate::{
    identity::{self, Identity},
    layout,
    messages::Settings,
    spawn::INIT_NAME,
    sys,
};

/// With this, the host stays responsive and the watchdog runs, however busy the sandbox is.
const NICENESS: i32 = 5;
/// The oldest version of Landlock that will do. Before it, no file could move between folders.
const REQUIRED_LANDLOCK: ABI = ABI::V2;
/// The rights that later versions add, up to this one, are restricted where the kernel has them.
const NEWEST_LANDLOCK: ABI = ABI::V9;

/// Joins the jail's cgroups, and then hides the host's behind a cgroup namespace.
pub(super) fn join_cgroups(join_files: Vec<OwnedFd>) -> Result<()> {
    for file in join_files {
        // "0" means the writer itself, which the kernel moves without its slow global lock.
        rustix::io::write(file, b"0").cannot("join the sandbox's cgroup")?;
    }
    sys::unshare(libc::CLONE_NEWCGROUP).cannot("create a cgroup namespace")
}

/// Stops being the host's root, if root started the jail.
pub(super) fn become_user(identity: Identity) -> Result<()> {
    if !identity.started_by_root {
        return Ok(());
    }
    identity::become_user(identity.uid, identity.gid, &[]).cannot("stop being root")
}

/// Ties init's life to the supervisor's, and separates it from commands and the caller's session.
/// It must follow [`become_user`], because a change of user resets the first two settings.
pub(super) fn protect_init() -> Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL)).cannot("follow the supervisor")?;
    // Commands have init's uid. This keeps them out of its memory, descriptors and binary.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).cannot("protect init")?;
    process::setsid().cannot("start a session")?;
    let _ = thread::set_name(INIT_NAME);
    Ok(())
}

/// Sets the limits that need no cgroup: on processes, core dumps, priority and CPUs.
pub(super) fn apply_limits(settings: &Settings) -> Result<()> {
    // The kernel counts processes for each user namespace apart.
    lower_limit(Resource::Nproc, settings.max_tasks).cannot("limit processes")?;
    // With a limit of 0, a core is still piped to the host's crash handler. With 1 it is not.
    lower_limit(Resource::Core, 1).cannot("limit core dumps")?;
    lower_limit(Resource::Rtprio, 0).cannot("limit real-time priority")?;
    lower_limit(Resource::Nice, 0).cannot("limit priority")?;
    process::nice(NICENESS).cannot("lower the priority")?;
    if let Some(cpus) = &settings.cpus {
        let mut set = CpuSet::new();
        for cpu in cpus {
            set.set(*cpu);
        }
        thread::sched_setaffinity(None, &set).cannot("limit the CPUs")?;
    }
    Ok(())
}

/// Sets both the soft and the hard limit to `wanted`, or to the hard limit if that is lower.
fn lower_limit(resource: Resource, wanted: u64) -> rustix::io::Result<()> {
    let limit = match process::getrlimit(resource).maximum {
        Some(hard_limit) => hard_limit.min(wanted),
        None => wanted,
    };
    process::setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })
}

/// Drops every capability, and makes sure that no program can bring one back.
pub(super) fn drop_capabilities() -> Result<()> {
    for bit in 0..64 {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        match thread::remove_capability_from_bounding_set(capability) {
            // This is past the last capability that the kernel has.
            Err(Errno::INVAL) => break,
            result => result.cannot("drop capabilities")?,
        }
    }
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    thread::set_capabilities(None, sets).cannot("drop capabilities")?;
    forbid_new_privileges()
}

/// Makes set-uid programs and file capabilities have no effect. Without privilege, Landlock and
/// seccomp require this.
pub(super) fn forbid_new_privileges() -> Result<()> {
    thread::set_no_new_privs(true).cannot("forbid new privileges")
}

/// Turns on Landlock, the second wall around files. Even through a path or descriptor that leads
/// outside the new root, nothing there can be opened, run or connected to.
pub(super) fn restrict_paths(writable_mounts: Vec<OwnedFd>) -> Result<()> {
    restrict_paths_with_root(writable_mounts, layout::Access::Read)
}

/// Works like [`restrict_paths`], for a root that may itself be writable.
pub(super) fn restrict_paths_with_root(
    writable_mounts: Vec<OwnedFd>,
    root_access: layout::Access,
) -> Result<()> {
    let reason = match enforce_landlock(writable_mounts, root_access) {
        Ok(RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced) => return Ok(()),
        Ok(RulesetStatus::NotEnforced) => "the kernel enforces none of it".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(format!("cannot turn on Landlock: {reason}"))
        .hint("cofferdam needs Linux 5.19 or later, with `landlock` in the kernel's `lsm=` list"))
}

fn enforce_landlock(
    writable_mounts: Vec<OwnedFd>,
    root_access: layout::Access,
) -> Result<RulesetStatus, Box<dyn std::error::Error>> {
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED_LANDLOCK))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST_LANDLOCK))?
        .scope(Scope::from_all(NEWEST_LANDLOCK))?
        .create()?;
    let root = PathFd::new("/")?;
    let root_rights = match root_access {
        layout::Access::Read => AccessFs::from_read(REQUIRED_LANDLOCK),
        // This also covers the host's folders that are mounted beneath it, so it leaves out the
        // rights over sockets and devices.
        layout::Access::Write => AccessFs::from_all(ABI::V3),
    };
    rules = rules.add_rule(PathBeneath::new(root, root_rights))?;
    for mount in writable_mounts {
        rules = rules.add_rule(PathBeneath::new(mount, AccessFs::from_all(NEWEST_LANDLOCK)))?;
    }
    Ok(rules.restrict_self()?.ruleset)
}

/// Tries to make a user namespace, and says whether that was refused. The call is not trapped, since
/// the process that would answer it may be this one.
pub(super) fn refuses_namespaces() -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_unshare, libc::CLONE_NEWUSER, 0, 0, 0, 0, BYPASS_TRAP) != 0 }
}

/// Tries what the walls should have made impossible, and fails if any of it works.
pub(super) fn check_walls(root_access: layout::Access) -> Result<()> {
    let cannot_unshare = refuses_namespaces();
    // Where the root is the sandbox's own copy, its `/dev` is still not.
    let wall = if root_access == layout::Access::Write { "/dev/wall" } else { "/wall" };
    let cannot_write_root = fs::mkdir(wall, Mode::empty()).is_err();
    let has_no_capability = thread::capabilities(None).is_ok_and(|sets| sets.permitted.is_empty());
    let is_not_root = !process::geteuid().is_root();
    if cannot_unshare && cannot_write_root && has_no_capability && is_not_root {
        return Ok(());
    }
    Err(Error::new("a wall of the sandbox did not hold").hint("report this as a bug"))
}
