//! Works out from a policy what its virtual machine has.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use common::{Error, Result};
use jail::{GuestSettings, Hardware, Identity, SystemChanges};
use machine::Parts;
use policy::{Limits, Policy, Size};

use crate::{native::jail_limits, rootfs::Role};

/// The distributions' kernels do not boot in much less.
const MIN_MEMORY: Size = Size(256 << 20);
/// What QEMU and virtiofsd may use beside the guest's memory. Half is for emulated code.
const HYPERVISOR_MEMORY: u64 = 512 << 20;
/// The jail's own limit on processes. Each running command takes a few, and the guest's take none.
const HYPERVISOR_TASKS: u32 = 4096;
/// The most processors that every board of QEMU's takes.
const MAX_CPUS: u32 = 255;

/// The programs and the kernel of a virtual machine.
pub struct VmParts {
    /// Where they are.
    pub parts: Parts,
    /// Keeps those in the cache from being freed.
    pub hold: File,
}

/// Returns the image of a guest's disk, within its sandbox's state folder. It is alone in its folder.
pub fn disk_file(sandbox_folder: &Path) -> PathBuf {
    sandbox_folder.join("vm/disk/image")
}

/// Fails if the policy asks for something that cannot go with its `[vm]` settings.
pub fn check_policy(policy: &Policy) -> Result<()> {
    if !policy.vm.is_enabled() {
        if policy.vm.has_docker() {
            return Err(Error::new("vm.docker is set, but vm.enabled is false")
                .hint("Docker runs only in a virtual machine; remove one of the two settings"));
        }
        return Ok(());
    }
    if policy.system.has_gpu() {
        return Err(Error::new("a virtual machine cannot use the host's GPUs")
            .hint("passing a device through needs root on the host; leave out --gpu or --vm"));
    }
    if policy.limits.memory < MIN_MEMORY {
        let limit = policy.limits.memory;
        return Err(Error::new(format!("a virtual machine cannot boot in {limit} of memory"))
            .hint(format!("give it at least {MIN_MEMORY} with --memory")));
    }
    Ok(())
}

/// Returns the limits of the jail that holds the machine.
pub(super) fn hypervisor_limits(limits: &Limits) -> jail::Limits {
    let limits = jail_limits(limits);
    let memory = limits.memory.saturating_add(HYPERVISOR_MEMORY);
    jail::Limits { memory, processes: HYPERVISOR_TASKS, ..limits }
}

/// Returns the guest's settings. Its paths and Docker's variables are filled in later.
pub(super) fn guest_settings(policy: &Policy, role: Role) -> GuestSettings {
    let system = match role {
        _ if !policy.has_sudo() => SystemChanges::Refused,
        Role::Work => SystemChanges::OnDisk,
        // What a step writes must become a layer.
        Role::SetUp | Role::Build => SystemChanges::InLayer,
    };
    GuestSettings {
        identity: Identity::current(),
        max_tasks: jail_limits(&policy.limits).max_tasks(),
        system,
        docker: policy.vm.has_docker().then(Vec::new),
        changing_paths: Vec::new(),
    }
}

pub(super) fn hardware(policy: &Policy, guest: &GuestSettings) -> Hardware {
    let limits = jail_limits(&policy.limits);
    let available = rustix::thread::sched_getaffinity(None).map_or(1, |cpus| cpus.count());
    Hardware {
        memory: limits.memory,
        cpus: limits.whole_cpus().min(available).min(MAX_CPUS),
        is_emulated: policy.vm.is_emulated(),
        has_disk: guest.needs_disk(),
    }
}
