//! Makes a jail with little memory look like a machine that has no more.
//!
//! Runtimes such as Java's size their heaps by the machine. They ask `sysinfo`, `/proc/meminfo` or
//! the files of a cgroup, so each of those tells them the limit. This is a convenience, and limits
//! nothing.

use std::{fs, io, mem, os::fd::AsFd, path::Path};

use super::{
    calls::Abi,
    calls::BYPASS_TRAP,
    mounts::open_path,
    root::Root,
    trapped_call::{Answer, TrappedCall},
};
use crate::layout::Access;

/// Sizes are given in this unit, so that they fit a 32-bit program's fields.
const UNIT_BYTES: u64 = 4096;

/// The files in which either version of cgroups states a limit on memory.
const CGROUP_FILES: [&str; 4] = [
    "memory.max",
    "memory.high",
    "memory/memory.limit_in_bytes",
    "memory/memory.soft_limit_in_bytes",
];

/// Says whether a limit is reported: that is, whether it is below the default of half the machine,
/// within which runtimes stay by themselves. The default is rounded down to whole mebibytes.
pub(super) fn is_reported(memory_limit: u64) -> bool {
    let machine = machine_info();
    (memory_limit >> 20) < (machine.totalram * u64::from(machine.mem_unit) / 2) >> 20
}

/// Adds the files that state the limit to `root`. They are written on the stage.
pub(super) fn mount_files(root: &mut Root, memory_limit: u64) -> io::Result<()> {
    let machine = fs::read_to_string("/proc/meminfo")?;
    fs::write("meminfo", limited_meminfo(&machine, memory_limit))?;
    root.attach(open_path("meminfo")?.as_fd(), "/proc/meminfo".as_ref(), Access::Read)?;

    fs::create_dir_all("cgroup/memory")?;
    for name in CGROUP_FILES {
        fs::write(Path::new("cgroup").join(name), format!("{memory_limit}\n"))?;
    }
    root.attach(open_path("cgroup")?.as_fd(), "/sys/fs/cgroup".as_ref(), Access::Read)
}

/// Rewrites `/proc/meminfo` for an idle machine of this size. Each line stays, for parsers' sake.
fn limited_meminfo(machine: &str, memory_limit: u64) -> String {
    let mut text = String::new();
    for line in machine.lines() {
        let key = line.split(':').next().unwrap_or_default();
        let kibibytes = match key {
            "MemTotal" | "MemFree" | "MemAvailable" | "CommitLimit" => memory_limit >> 10,
            _ if line.ends_with("kB") && key != "Hugepagesize" && key != "VmallocTotal" => 0,
            _ => {
                text += &format!("{line}\n");
                continue;
            }
        };
        text += &format!("{:<15} {kibibytes:>8} kB\n", format!("{key}:"));
    }
    text
}

/// Carries out a `sysinfo`. If the caller's memory is closed to init, it gets the kernel's answer.
pub(super) fn answer_sysinfo(call: &TrappedCall<'_>, memory_limit: u64) -> Answer {
    let report = encode(&machine_info(), memory_limit, call.abi);
    match call.write(call.arguments[0], &report) {
        Ok(()) => Answer::Return(0),
        Err(_) => Answer::GoOn,
    }
}

/// Calls `sysinfo` past the trap. Init would otherwise wait for its own answer.
fn machine_info() -> libc::sysinfo {
    // SAFETY: the structure holds only integers.
    let mut info: libc::sysinfo = unsafe { mem::zeroed() };
    // SAFETY: the kernel writes one `sysinfo`, which `info` is, and ignores the other arguments.
    unsafe { libc::syscall(libc::SYS_sysinfo, &mut info, 0, 0, 0, 0, BYPASS_TRAP) };
    info
}

/// Returns the bytes of a `struct sysinfo`, as a program of this ABI lays it out.
fn encode(machine: &libc::sysinfo, memory_limit: u64, abi: Abi) -> Vec<u8> {
    let word_bytes = if abi == Abi::I386 { 4 } else { 8 };
    let total = memory_limit / UNIT_BYTES;
    let free = total.min(machine.freeram * u64::from(machine.mem_unit) / UNIT_BYTES);

    // Padding makes each field a word long.
    let mut fields = vec![machine.uptime as u64];
    fields.extend(machine.loads);
    fields.extend([total, free]);
    // There is no shared memory, buffer or swap.
    fields.extend([0; 4]);
    fields.push(machine.procs.into());
    // Nor is there any high memory.
    fields.extend([0; 2]);
    fields.push(UNIT_BYTES);

    let mut bytes = Vec::new();
    for field in fields {
        bytes.extend(&field.to_le_bytes()[..word_bytes]);
    }
    bytes
}
