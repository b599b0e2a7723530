//! Holds a jail to its memory limit where no cgroup does, by killing its largest process.

use std::{
    fs::File,
    io::{Read, Seek},
    os::fd::OwnedFd,
};

use rustix::process::Signal;

use crate::processes::{self, Nameless, Process};

/// A change in the machine's shared memory that makes memfd files worth counting again.
const RECOUNT_BYTES: u64 = 8 << 20;

pub(super) struct MemoryWatch {
    limit: u64,
    system_v: File,
    tmpfs: OwnedFd,
    /// The size of the memfd files, and the machine's shared memory when they were counted.
    memfd: (u64, u64),
    /// Killed, but still giving their pages back.
    dying: Vec<u32>,
}

pub(super) enum Verdict {
    Headroom(u64),
    Killed,
}

/// Private and shared bytes.
type Usage = (u64, u64);

impl MemoryWatch {
    pub(super) fn new(limit: u64, system_v: File, tmpfs: OwnedFd) -> Self {
        Self { limit, system_v, tmpfs, memfd: (0, 0), dying: Vec::new() }
    }

    pub(super) fn check(&mut self, all: &[Process<'_>]) -> Verdict {
        self.dying
            .retain(|pid| all.iter().any(|process| process.pid == *pid && process.has_memory()));
        let living: Vec<_> = all
            .iter()
            .filter(|process| process.pid != 1 && !self.dying.contains(&process.pid))
            .collect();
        let held = self.held_without_mapping(&living);
        let total = |usages: &[Usage]| {
            let (private, shared) =
                usages.iter().fold((0, 0), |sum, usage| (sum.0 + usage.0, sum.1 + usage.1));
            // Shared memory that is mapped shows in both figures.
            private + held.max(shared)
        };
        // The quick figure counts a page once for each process that shares it.
        let mut usages: Vec<_> = living.iter().map(|process| resident(process)).collect();
        if total(&usages) > self.limit {
            usages = living
                .iter()
                .map(|process| proportional(process).unwrap_or_else(|| resident(process)))
                .collect();
        }
        if let Some(headroom) = self.limit.checked_sub(total(&usages)) {
            return Verdict::Headroom(headroom);
        }
        let weight =
            |(process, usage): &(&&Process<'_>, Usage)| usage.0 + usage.1 + memfd_bytes(&[process]);
        match living.iter().zip(usages).max_by_key(weight) {
            Some((largest, _)) if largest.signal(Signal::KILL).is_ok() => {
                self.dying.push(largest.pid);
                self.memfd = (0, 0);
                Verdict::Killed
            }
            _ => Verdict::Headroom(0),
        }
    }

    /// `/dev/shm` and `/run`, System V segments, and memfd files.
    fn held_without_mapping(&mut self, living: &[&Process<'_>]) -> u64 {
        let machine = rustix::system::sysinfo();
        let shared = machine.sharedram * u64::from(machine.mem_unit);
        if shared.abs_diff(self.memfd.1) > RECOUNT_BYTES {
            self.memfd = (memfd_bytes(living), shared);
        }
        let tmpfs = rustix::fs::fstatvfs(&self.tmpfs)
            .map_or(0, |fs| (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
        let mut table = String::new();
        let _ = self.system_v.rewind().and_then(|()| self.system_v.read_to_string(&mut table));
        // The last two columns are a segment's resident and swapped bytes.
        let segments = table.lines().skip(1).flat_map(|line| line.split_whitespace().rev().take(2));
        self.memfd.0 + tmpfs + segments.filter_map(|bytes| bytes.parse::<u64>().ok()).sum::<u64>()
    }
}

fn resident(process: &Process<'_>) -> Usage {
    let private = ["RssAnon", "VmSwap", "VmPTE"].iter().map(|key| process.status_bytes(key)).sum();
    (private, process.status_bytes("RssShmem"))
}

fn proportional(process: &Process<'_>) -> Option<Usage> {
    let report = process.report("smaps_rollup").ok()?;
    let bytes = |key| processes::field(&report, key) * 1024;
    Some((bytes("Pss_Anon") + bytes("SwapPss") + process.status_bytes("VmPTE"), bytes("Pss_Shmem")))
}

fn memfd_bytes(holders: &[&Process<'_>]) -> u64 {
    let mut files = Nameless::new();
    for process in holders {
        process.add_nameless_files(&mut files);
    }
    let device = processes::memfd_device();
    files.iter().filter(|(file, _)| Some(file.0) == device).map(|(_, bytes)| bytes).sum()
}
