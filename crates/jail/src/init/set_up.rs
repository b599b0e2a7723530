//! Builds a jail's walls, one step after another. Each step relies on those before it.

use std::{
    fs::File,
    os::fd::{AsFd, OwnedFd},
};

use common::{
    Context, Error, Result,
    walls::{self, is_disabled},
};

use super::{
    confine, devices, memory_report, network,
    root::Root,
    seccomp,
    sudo::launcher::Launcher,
    supervisor::{SupervisorChannel, next_request, unexpected_request},
    traps::Traps,
    vm::runner,
};
use crate::{
    diagnosis,
    layout::Access,
    messages::{InitRequest, InitResponse},
    shims, spawn,
    sys::{self, SignalSet},
    vm::places::{SANDBOX_FOLDER, SHARED_FOLDER},
};

/// The namespaces that init makes for itself. It is started in new user and PID namespaces, and
/// makes its cgroup namespace once it has joined its cgroups.
pub(super) const NAMESPACES: libc::c_int =
    libc::CLONE_NEWNS | libc::CLONE_NEWNET | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;

/// Builds the jail around this process, and tells the supervisor when it is sealed.
pub(super) fn build_jail(supervisor: &SupervisorChannel) -> Result<Traps> {
    // These steps need no settings, so they run while the supervisor makes the cgroups.
    sys::reset_signal_actions();
    SignalSet::all().set_as_mask();
    enter_namespaces()?;
    let listeners = network::set_up()?;

    let (InitRequest::Begin(settings), mut descriptors) = next_request(supervisor) else {
        return Err(unexpected_request());
    };
    let join_files = descriptors.split_off(1);
    confine::join_cgroups(join_files)?;
    let watchdog = descriptors.pop().ok_or_else(unexpected_request)?;
    confine::become_user(settings.identity)?;
    confine::protect_init()?;
    rustix::system::sethostname(b"cofferdam").cannot("set the host name")?;
    // Without the redirects, every address would answer.
    let is_redirected = listeners.len() > 1;
    if is_redirected {
        network::allow_ping(settings.identity.gid);
    }

    let mut root = Root::new()?;
    if settings.holds_vm {
        devices::leave_room(&root)?;
    } else {
        devices::mount_all(&mut root, settings.memory)?;
    }
    let reports_memory = !settings.holds_vm && memory_report::is_reported(settings.memory);
    if reports_memory {
        memory_report::mount_files(&mut root, settings.memory).cannot("state the memory limit")?;
    }
    let allows_perf = mount_until_sealed(supervisor, &mut root)?;
    // By now the sandbox's root is nested, so these are the hypervisor's.
    if settings.holds_vm {
        devices::mount_all(&mut root, settings.memory)?;
    }
    if allows_perf {
        devices::mount_counters(&mut root).cannot("show the performance counters")?;
    }
    let root_access = root.access();
    let writable_mounts = root.enter()?;
    spawn::silence_standard_streams().cannot("open /dev/null")?;
    shims::install().cannot("write the sandbox's own programs")?;
    let mut for_supervisor = open_for_supervisor(settings.holds_vm)?;
    for_supervisor.extend(listeners);

    confine::apply_limits(&settings)?;
    if !is_disabled("privileges") {
        confine::drop_capabilities()?;
    }
    if !is_disabled("landlock") {
        confine::restrict_paths_with_root(writable_mounts, root_access)?;
    }
    let has_fixed_cpus = settings.cpus.is_some();
    let filter =
        seccomp::Options { has_fixed_cpus, allows_perf, reports_memory, pretends_root: false };
    let mut launcher = None;
    if root_access == Access::Write {
        launcher = Some(Launcher::start(|| install_launchers_filter(filter))?);
    }
    let seccomp_listener = seccomp::install(filter)?;
    // The check would fail in a test build that has a wall turned off on purpose.
    if walls::variable().is_none() {
        confine::check_walls(root_access)?;
    }

    let launchers_pid = launcher.as_ref().map(|launcher| launcher.pid.as_raw_pid() as u32);
    let sealed = InitResponse::Sealed {
        has_seccomp_listener: seccomp_listener.is_some(),
        helper: if settings.holds_vm { Some(runner::PID) } else { launchers_pid },
    };
    let sudo_listener = launcher.map(Launcher::wait_for_listener).transpose()?;
    let descriptors: Vec<_> = for_supervisor.iter().map(AsFd::as_fd).collect();
    supervisor.send_with(&sealed, &descriptors).cannot("answer the supervisor")?;
    Ok(Traps::new(seccomp_listener, sudo_listener, watchdog.into(), &settings))
}

fn enter_namespaces() -> Result<()> {
    let mut namespaces = NAMESPACES;
    if is_disabled("network") {
        namespaces &= !libc::CLONE_NEWNET;
    }
    sys::unshare(namespaces).map_err(diagnosis::namespace_refused)
}

/// Carries out the layout's steps as they arrive. Returns whether performance counters are allowed.
fn mount_until_sealed(supervisor: &SupervisorChannel, root: &mut Root) -> Result<bool> {
    loop {
        match next_request(supervisor) {
            (InitRequest::Mount(steps), mapped_mounts) => root.build(steps, mapped_mounts)?,
            (InitRequest::Seal { allows_perf }, _) => return Ok(allows_perf),
            _ => return Err(unexpected_request()),
        }
    }
}

/// Opens the paths through which the supervisor looks into the jail, in the order that
/// [`InitResponse::Sealed`] gives.
fn open_for_supervisor(holds_vm: bool) -> Result<Vec<OwnedFd>> {
    let root = if holds_vm { format!("{SHARED_FOLDER}/{SANDBOX_FOLDER}") } else { "/".to_owned() };
    let mut descriptors = Vec::new();
    for path in [&root, "/proc", "/proc/sysvipc/shm", "/dev/shm"] {
        // A kernel without System V IPC has no list of segments, and nothing to put on one.
        let file = File::open(path).or_else(|_| File::open("/dev/null"));
        descriptors.push(file.cannot_at("open", path)?.into());
    }
    Ok(descriptors)
}

/// Installs the filter of the commands that run through `sudo`, and tries what it must refuse.
fn install_launchers_filter(options: seccomp::Options) -> Result<Option<OwnedFd>> {
    let listener = seccomp::install(seccomp::Options { pretends_root: true, ..options })?;
    if !confine::refuses_namespaces() && !walls::is_disabled("seccomp") {
        return Err(Error::new("a wall of the sandbox did not hold").hint("report this as a bug"));
    }
    Ok(listener)
}
