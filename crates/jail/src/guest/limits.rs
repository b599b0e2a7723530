//! The guest's limit on processes, and the counts of the limits that it has hit.
//!
//! Its memory needs no limit here, since the machine has just as much as the sandbox may use. The
//! guest's root can lift the limit on processes, but not that.

use std::{fs, io};

use crate::vm::protocol::{HIT_MEMORY, HIT_PROCESSES};

const CGROUPS: &str = "/sys/fs/cgroup";
/// The cgroup that holds both the commands and the containers.
pub(super) const SANDBOX_CGROUP: &str = "/sandbox";

/// Makes the cgroups.
pub(super) fn set_up(max_tasks: u64) -> io::Result<()> {
    fs::write(format!("{CGROUPS}/cgroup.subtree_control"), "+pids")?;
    fs::create_dir_all(format!("{CGROUPS}{SANDBOX_CGROUP}/commands"))?;
    fs::write(format!("{CGROUPS}{SANDBOX_CGROUP}/pids.max"), max_tasks.to_string())
}

/// Makes this process, and all that it starts, subject to the limits.
pub(super) fn join() -> io::Result<()> {
    fs::write(format!("{CGROUPS}{SANDBOX_CGROUP}/commands/cgroup.procs"), "0")?;
    fs::write("/proc/self/oom_score_adj", "0")
}

/// How often the kernel had killed for memory, and refused a fork, at the last look.
#[derive(Default)]
pub(super) struct Counts {
    kills: u64,
    refused_forks: u64,
}

impl Counts {
    /// Looks again, and returns the bits of the limits whose counts have risen.
    pub(super) fn update(&mut self) -> u8 {
        // Older kernels count a refusal in the cgroup of the process, and newer ones in that of the limit.
        let refusals =
            |name| read_count(&format!("{CGROUPS}{SANDBOX_CGROUP}{name}/pids.events"), "max");
        let now = Self {
            kills: read_count("/proc/vmstat", "oom_kill"),
            refused_forks: refusals("") + refusals("/commands"),
        };
        let mut bits = 0;
        if now.kills > self.kills {
            bits |= HIT_MEMORY;
        }
        if now.refused_forks > self.refused_forks {
            bits |= HIT_PROCESSES;
        }
        *self = now;
        bits
    }
}

/// Returns the number on the line `NAME NUMBER` of a file, or 0 if there is none.
fn read_count(path: &str, name: &str) -> u64 {
    let text = fs::read_to_string(path).unwrap_or_default();
    let number = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    number.and_then(|number| number.parse().ok()).unwrap_or(0)
}
