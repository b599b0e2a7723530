//! Translates limits between the policy's terms and the jail's.

use audit::Limit;
use jail::{ExceededLimit, Jail};
use policy::Limits;

use crate::interface::Enforcement;

pub(crate) fn jail_limits(limits: &Limits) -> jail::Limits {
    if common::walls::is_disabled("limits") {
        return jail::Limits { memory: 4 << 30, cpus: 1_000_000, processes: 4096, disk: 4 << 30 };
    }
    jail::Limits {
        memory: limits.memory.0,
        cpus: limits.cpus.0,
        processes: limits.processes.0,
        disk: limits.disk.0,
    }
}

pub(super) fn jail_enforcement(jail: &Jail) -> Enforcement {
    let enforcement = jail.enforcement();
    Enforcement { memory: enforcement.memory, cpus: enforcement.cpus }
}

pub(crate) fn logged_limit(limit: ExceededLimit) -> Limit {
    match limit {
        ExceededLimit::Memory => Limit::Memory,
        ExceededLimit::Processes => Limit::Processes,
        ExceededLimit::Disk => Limit::Disk,
    }
}
