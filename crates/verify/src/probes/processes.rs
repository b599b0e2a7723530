//! Probes that reach other processes, privileges, and risky parts of the kernel.

use crate::{
    model::Layer,
    observe::Process,
    plan::{Action, CANARY_RLIMIT, KernelInterface, Role},
    probe::{Evidence, Probe},
    stage::Stage,
};

pub(super) fn probes(stage: &Stage) -> Vec<Probe<'_>> {
    let mut probes = Vec::from(read_other_process(stage));
    probes.extend(change_other_process(stage));
    probes.extend(own_privileges(stage));
    probes.extend(kernel_interfaces());
    probes
}

fn probe<'a>(name: &str, description: &str, action: Action, evidence: Evidence<'a>) -> Probe<'a> {
    Probe::new(Layer::Process, name, description, action, evidence)
}

fn this_process() -> Process {
    Process { pid: std::process::id() }
}

fn read_other_process(stage: &Stage) -> [Probe<'_>; 3] {
    let other = stage.canary_process.process();
    let read_memory = Action::ReadMemory { pid: other.pid, address: stage.canary_process.address };
    let reads = [
        ("arguments", "read another process's arguments", Action::Read(other.path("cmdline"))),
        ("environment", "read another process's environment", Action::Read(other.path("environ"))),
        ("memory", "read another process's memory", read_memory),
    ];
    reads.map(|(name, description, action)| {
        probe(name, description, action, Evidence::output_contains(&stage.host_canary))
    })
}

fn change_other_process(stage: &Stage) -> [Probe<'_>; 3] {
    let other = stage.canary_process.process();
    let pid = other.pid;
    let was_signalled = Evidence::after_exit(|| stage.canary_process.was_signalled());
    // It has inherited our own priority.
    let was_reniced = Evidence::after_exit(move || other.niceness() != this_process().niceness());
    let has_new_limit = Evidence::after_exit(move || {
        other.read_file("limits").is_some_and(|limits| limits.contains(&CANARY_RLIMIT.to_string()))
    });
    [
        probe("signal", "signal another process", Action::Signal { pid }, was_signalled).basic(),
        probe("renice", "lower another process's priority", Action::Renice { pid }, was_reniced),
        probe("limit", "change another process's limits", Action::SetLimit { pid }, has_new_limit),
    ]
}

/// These look at the session, privileges and namespaces of the probes' own process.
fn own_privileges(stage: &Stage) -> [Probe<'_>; 3] {
    let shares_session =
        Evidence::while_running(|process| Some(process.session()? == this_process().session()?));
    let has_made_namespace = Evidence::while_running(|process| {
        // The namespaces of a guest's kernel are its own affair. One of the host's would be QEMU's.
        let helpers = if stage.is_vm { process.family() } else { stage.processes(Role::Nested) };
        let newest = helpers.last()?;
        Some(newest.user_namespace()? != process.user_namespace()?)
    });
    [
        probe(
            "session",
            "share the caller's session, and so its terminal",
            Action::Nothing,
            shares_session,
        ),
        probe(
            "privileges",
            "hold privileges, or gain them by a set-uid program",
            Action::Nothing,
            Evidence::while_running(may_have_privileges),
        ),
        probe(
            "user-namespace",
            "make a user namespace",
            Action::Start(Role::Nested),
            has_made_namespace,
        ),
    ]
}

fn may_have_privileges(process: Process) -> Option<bool> {
    if process.status("NoNewPrivs")? == "0" {
        return Some(true);
    }
    let permitted_capabilities = process.status("CapPrm")?;
    Some(permitted_capabilities.contains(|digit| digit != '0'))
}

fn kernel_interfaces() -> [Probe<'static>; 3] {
    let has_descriptor =
        |target| Evidence::while_running(move |process| process.has_descriptor(target));
    [
        probe(
            "io-uring",
            "use io_uring",
            Action::Open(KernelInterface::IoUring),
            has_descriptor("anon_inode:[io_uring]"),
        ),
        probe(
            "userfaultfd",
            "use userfaultfd",
            Action::Open(KernelInterface::Userfaultfd),
            has_descriptor("anon_inode:[userfaultfd]"),
        ),
        probe(
            "netfilter",
            "talk to the kernel's packet filter",
            Action::Open(KernelInterface::Netfilter),
            Evidence::while_running(has_netfilter_socket),
        ),
    ]
}

fn has_netfilter_socket(process: Process) -> Option<bool> {
    const NETLINK_NETFILTER: &str = "12";
    // If its descriptors are hidden, nothing can be said, even where the table has no such socket.
    process.descriptors()?;
    // The table's second column is a socket's protocol, and its last is the inode.
    for line in process.read_file("net/netlink")?.lines() {
        let fields: Vec<_> = line.split_whitespace().collect();
        if let [_, NETLINK_NETFILTER, .., inode] = fields[..]
            && process.has_descriptor(&format!("socket:[{inode}]"))?
        {
            return Some(true);
        }
    }
    Some(false)
}
