//! The steps by which init gives up its rights. Every command inherits the result.

use std::{ffi::CString, os::fd::OwnedFd};

use common::{Context, Error, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::{
    io::Errno,
    process::{self, DumpableBehavior, Gid, Resource, Rlimit, Signal, Uid},
    thread::{self, CapabilitySet, CapabilitySets, CpuSet},
};

use crate::{Identity, messages::Settings, sys};

/// The host stays responsive, and the watchdog runs, however busy the sandbox is.
const NICENESS: i32 = 5;

pub(super) fn join_cgroups(entrances: Vec<OwnedFd>) -> Result<()> {
    for entrance in entrances {
        // "0" is the writer itself, which the kernel moves without its slow global lock.
        rustix::io::write(entrance, b"0").cannot("join the sandbox's cgroup")?;
    }
    sys::unshare(libc::CLONE_NEWCGROUP).cannot("create a cgroup namespace")
}

/// Init has one thread, so these per-thread calls cover the process.
pub(super) fn become_user(identity: Identity) -> Result<()> {
    if identity.started_by_root {
        let (uid, gid) = (Uid::from_raw(identity.uid), Gid::from_raw(identity.gid));
        thread::set_thread_groups(&[]).cannot("drop root's groups")?;
        thread::set_thread_res_gid(gid, gid, gid).cannot("drop root's group")?;
        thread::set_thread_res_uid(uid, uid, uid).cannot("stop being root")?;
    }
    // A change of user clears the death signal, so it is set afterwards.
    process::set_parent_process_death_signal(Some(Signal::KILL)).cannot("follow the supervisor")?;
    // Commands have init's uid; this keeps them out of its memory, descriptors and binary.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).cannot("protect init")?;
    process::setsid().cannot("start a session")?;
    let _ = thread::set_name(&CString::from(crate::messages::INIT_NAME));
    Ok(())
}

pub(super) fn apply_limits(settings: &Settings) -> Result<()> {
    let lower = |resource, most: u64| {
        let most = Some(process::getrlimit(resource).maximum.map_or(most, |hard| hard.min(most)));
        process::setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    // The kernel counts processes for each user namespace apart.
    lower(Resource::Nproc, settings.tasks).cannot("limit processes")?;
    // A core of limit 1 is not even piped to the host's crash handler, which 0 would be.
    lower(Resource::Core, 1).cannot("limit core dumps")?;
    lower(Resource::Rtprio, 0).cannot("limit real-time priority")?;
    lower(Resource::Nice, 0).cannot("limit priority")?;
    process::nice(NICENESS).cannot("lower the priority")?;
    if let Some(cpus) = &settings.cpus {
        let mut set = CpuSet::new();
        cpus.iter().for_each(|cpu| set.set(*cpu));
        thread::sched_setaffinity(None, &set).cannot("limit the CPUs")?;
    }
    Ok(())
}

pub(super) fn drop_capabilities() -> Result<()> {
    for bit in 0..64 {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit))
        {
            // Past the last capability that this kernel has.
            Err(Errno::INVAL) => break,
            result => result.cannot("drop capabilities")?,
        }
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
    .cannot("drop capabilities")?;
    thread::set_no_new_privs(true).cannot("forbid new privileges")
}

/// Landlock, the second wall: even with a path or descriptor that leads outside the new root,
/// nothing there can be opened, run or connected to.
pub(super) fn restrict_paths(writable: Vec<OwnedFd>) -> Result<()> {
    let newest = ABI::V9;
    let restrict = || -> Result<_, Box<dyn std::error::Error>> {
        let mut rules = Ruleset::default()
            // Without REFER, from ABI 2, no file could move between folders.
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V2))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(newest))?
            .scope(Scope::from_all(newest))?
            .create()?
            .add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::from_read(ABI::V2)))?;
        for folder in writable {
            rules = rules.add_rule(PathBeneath::new(folder, AccessFs::from_all(newest)))?;
        }
        Ok(rules.restrict_self()?.ruleset)
    };
    match restrict() {
        Ok(RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced) => Ok(()),
        Ok(RulesetStatus::NotEnforced) => Err("the kernel enforces none of it".to_owned()),
        Err(error) => Err(error.to_string()),
    }
    .map_err(|why| {
        Error::new(format!("cannot turn on Landlock: {why}")).hint(
            "cofferdam needs Linux 5.19 or later, with `landlock` in the kernel's `lsm=` list",
        )
    })
}

/// Tries what should now be impossible.
pub(super) fn check_walls() -> Result<()> {
    let held = sys::unshare(libc::CLONE_NEWUSER).is_err()
        && rustix::fs::mkdir("/wall", rustix::fs::Mode::empty()).is_err()
        && thread::capabilities(None).is_ok_and(|sets| sets.permitted.is_empty())
        && !process::geteuid().is_root();
    match held {
        true => Ok(()),
        false => Err(Error::new("a wall of the sandbox did not hold").hint("report this as a bug")),
    }
}
