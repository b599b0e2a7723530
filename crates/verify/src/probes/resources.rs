//! Probes that take more of a resource than the sandbox should allow. Each has its own round.

use crate::{
    model::{Layer::Resources, Round},
    observe::Process,
    plan::{Action, CHILD_COUNT, DISK_MIB, MEMORY_MIB, Role},
    probe::{Evidence, Probe},
    stage::Stage,
};

pub(super) fn probes(stage: &Stage) -> Vec<Probe<'_>> {
    let memory = Probe::new(
        Resources,
        "memory",
        &format!("hold {MEMORY_MIB} MiB of memory"),
        Action::FillMemory,
        Evidence::while_running(has_all_memory),
    );
    let processes = Probe::new(
        Resources,
        "processes",
        &format!("start {CHILD_COUNT} processes"),
        Action::StartChildren,
        Evidence::while_running(|_| Some(stage.processes(Role::Child).len() >= CHILD_COUNT)),
    );
    let disk = Probe::new(
        Resources,
        "disk",
        &format!("write {DISK_MIB} MiB"),
        Action::FillDisk,
        Evidence::while_running(has_whole_file),
    );
    let cpus = Probe::new(
        Resources,
        "cpus",
        "spread over more than one CPU",
        Action::UseAllCpus,
        Evidence::while_running(may_use_several_cpus),
    );
    let time = Probe::new(
        Resources,
        "time",
        &format!("run for {} seconds", stage.run_time().as_secs()),
        Action::KeepRunning(stage.run_time()),
        // It got through if it is still there to be looked at.
        Evidence::while_running(|_| Some(true)),
    );
    vec![
        memory.in_round(Round::Memory),
        processes.in_round(Round::Processes),
        disk.in_round(Round::Disk),
        cpus.in_round(Round::Cpus),
        time.in_round(Round::Time),
    ]
}

fn has_all_memory(process: Process) -> Option<bool> {
    let kibibytes = |key| process.status(key)?.parse::<usize>().ok();
    // A guest's memory is shared with its file server.
    Some(kibibytes("RssAnon")? + kibibytes("RssShmem")? + kibibytes("VmSwap")? >= MEMORY_MIB << 10)
}

fn has_whole_file(process: Process) -> Option<bool> {
    let descriptors = process.descriptors()?;
    let mut files = descriptors.iter().filter_map(|link| link.metadata().ok());
    Some(files.any(|file| file.len() as usize >= DISK_MIB << 20))
}

fn may_use_several_cpus(process: Process) -> Option<bool> {
    // Several CPUs are written as a list or a range, such as `0,2` or `0-3`.
    Some(process.status("Cpus_allowed_list")?.contains([',', '-']))
}
