//! What a jail's limits are, and what can be said about them.

use common::{Context, Result};
use rustix::thread::{CpuSet, sched_getaffinity};

/// Init and one monitor are cofferdam's own processes, and do not count against the limit.
pub(super) const OWN_TASKS: u64 = 2;

/// The most that a jail may use of each resource.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Its memory, in bytes.
    pub memory: u64,
    /// Its CPU time, in thousandths of a CPU.
    pub cpus: u32,
    /// The number of its processes and threads.
    pub processes: u32,
    /// What it may write to disk, in bytes.
    pub disk: u64,
}

impl Limits {
    /// Returns the limit on processes as the kernel is given it, with room for our own.
    pub fn max_tasks(&self) -> u64 {
        u64::from(self.processes) + OWN_TASKS
    }

    /// Returns the CPU limit, rounded up to whole CPUs.
    pub fn whole_cpus(&self) -> u32 {
        self.cpus.div_ceil(1000)
    }

    /// Says whether the CPU limit has a fraction, which only a cgroup's quota can enforce.
    pub(super) fn needs_cpu_quota(&self) -> bool {
        !self.cpus.is_multiple_of(1000)
    }

    /// Returns the CPUs that the jail must stay on, or `None` if it may use all.
    pub(crate) fn choose_cpus(&self) -> Result<Option<Vec<usize>>> {
        let allowed = sched_getaffinity(None).cannot("list the CPUs")?;
        let mut cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).collect();
        let wanted = self.whole_cpus() as usize;
        if wanted >= cpus.len() {
            return Ok(None);
        }
        // Each sandbox starts at another CPU, so that they do not all crowd the first ones.
        let first = std::process::id() as usize % cpus.len();
        cpus.rotate_left(first);
        cpus.truncate(wanted);
        Ok(Some(cpus))
    }
}

/// Says which limits the kernel enforces exactly. It always enforces the limit on processes, and
/// never the one on disk.
#[derive(Clone, Copy, Debug)]
pub struct Enforcement {
    /// Whether a cgroup enforces the memory limit. Otherwise the watchdog does.
    pub memory: bool,
    /// Whether the CPU limit is exact. Otherwise its fraction is rounded up to a whole CPU.
    pub cpus: bool,
}

/// A limit that a jail has run into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExceededLimit {
    /// It ran out of memory, and its largest process was killed.
    Memory,
    /// It had too many processes, and a fork was refused.
    Processes,
    /// It wrote too much, and an allocation was refused or the whole jail was killed.
    Disk,
}
