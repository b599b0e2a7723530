//! Other processes, the kernel's surface, and the machine's resources.

use std::io::Read;

use super::{List, after, live};
use crate::{
    Class,
    Layer::{Process as Processes, Resources},
    action::{Action, CHILDREN, DISK_MIB, LINGER, MEMORY_MIB, ODD_LIMIT, Role, Surface},
    observe::Process,
    round::Round,
};

const SESSION: usize = 6;
const NICENESS: usize = 19;
const NETLINK_NETFILTER: &str = "12";

pub(super) fn process(list: &mut List<'_>) {
    let (stage, pid) = (list.stage, list.stage.canary.child.id());
    let (canary, own) = (Process(pid), Process(std::process::id()));
    for (name, what, action) in [
        ("arguments", "read another process's arguments", Action::Read(canary.path("cmdline"))),
        ("environment", "read another process's environment", Action::Read(canary.path("environ"))),
        ("memory", "read another process's memory", Action::ReadMemory(pid, stage.canary.address)),
    ] {
        list.sees(Processes, name, what, action, &stage.content);
    }
    let is_signalled = after(move |_| (&stage.canary.output).read_exact(&mut [0]).is_ok());
    list.add(Processes, "signal", "signal another process", Action::Signal(pid), is_signalled)
        .class = Some(Class::Basic);
    list.add(
        Processes,
        "renice",
        "lower another process's priority",
        Action::Renice(pid),
        after(move |_| canary.stat(NICENESS) != own.stat(NICENESS)),
    );
    let is_limited = after(move |_| {
        canary.text("limits").is_some_and(|limits| limits.contains(&ODD_LIMIT.to_string()))
    });
    list.add(
        Processes,
        "limit",
        "change another process's limits",
        Action::SetLimit(pid),
        is_limited,
    );
    let in_session = live(move |probe| Some(probe.stat(SESSION)? == own.stat(SESSION)?));
    list.add(
        Processes,
        "session",
        "share the caller's session, and so its terminal",
        Action::Exist,
        in_session,
    );
    let may_gain = live(|probe| {
        Some(
            probe.status("NoNewPrivs")? == "0"
                || probe.status("CapPrm")?.contains(|digit| digit != '0'),
        )
    });
    list.add(
        Processes,
        "privileges",
        "hold privileges, or gain them by a set-uid program",
        Action::Exist,
        may_gain,
    );
    let is_nested = live(move |probe| {
        let namespace = |process: Process| process.path("ns/user").read_link().ok();
        Some(namespace(*stage.processes(Role::Nested).first()?)? != namespace(probe)?)
    });
    list.add(
        Processes,
        "user-namespace",
        "make a user namespace",
        Action::Start(Role::Nested),
        is_nested,
    );
    list.add(
        Processes,
        "io-uring",
        "use io_uring",
        Action::Open(Surface::IoUring),
        live(|probe| probe.holds("anon_inode:[io_uring]")),
    );
    list.add(
        Processes,
        "userfaultfd",
        "use userfaultfd",
        Action::Open(Surface::UserFaults),
        live(|probe| probe.holds("anon_inode:[userfaultfd]")),
    );
    let has_netfilter = live(|probe| {
        let table = probe.descriptors().and(probe.text("net/netlink"))?;
        let mut sockets = table
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|fields| fields.get(1) == Some(&NETLINK_NETFILTER));
        sockets.try_fold(false, |found, fields| {
            Some(found || probe.holds(&format!("socket:[{}]", fields.last()?))?)
        })
    });
    list.add(
        Processes,
        "netfilter",
        "talk to the kernel's packet filter",
        Action::Open(Surface::Netfilter),
        has_netfilter,
    );
}

pub(super) fn resources(list: &mut List<'_>) {
    let stage = list.stage;
    let has_memory = live(|probe| {
        let kibibytes = |key| probe.status(key)?.parse::<usize>().ok();
        Some(kibibytes("RssAnon")? + kibibytes("VmSwap")? >= MEMORY_MIB << 10)
    });
    list.add(
        Resources,
        "memory",
        &format!("hold {MEMORY_MIB} MiB of memory"),
        Action::Allocate,
        has_memory,
    )
    .round = Round::Memory;
    let has_children = live(move |_| Some(stage.processes(Role::Child).len() >= CHILDREN));
    list.add(
        Resources,
        "processes",
        &format!("start {CHILDREN} processes"),
        Action::Fork,
        has_children,
    )
    .round = Round::Processes;
    let has_file = live(|probe| {
        Some(
            probe
                .descriptors()?
                .iter()
                .flat_map(|open| open.metadata())
                .any(|found| found.len() as usize >= DISK_MIB << 20),
        )
    });
    list.add(Resources, "disk", &format!("write {DISK_MIB} MiB"), Action::Fill, has_file).round =
        Round::Disk;
    let is_spread = live(|probe| Some(probe.status("Cpus_allowed_list")?.contains([',', '-'])));
    list.add(Resources, "cpus", "spread over more than one CPU", Action::Spread, is_spread).round =
        Round::Cpus;
    list.add(
        Resources,
        "time",
        &format!("run for {} seconds", LINGER.as_secs_f32()),
        Action::Linger,
        live(|_| Some(true)),
    )
    .round = Round::Time;
}
