//! The rows for a sandbox's resource limits.

use audit::Limit;
use engine::ops::Survey;
use policy::{Limits, LimitsConfig};

use super::rows::{RowBuilder, Topic};

/// The survey's word for a limit that cofferdam polls, because the kernel does not enforce it.
const WATCHED: &str = "watched";

/// Adds each limit, with its value and what keeps the sandbox to it.
pub fn add_limits(builder: &mut RowBuilder<'_>, survey: &Survey) {
    let limits = builder.policy.limits;
    for (&limit, enforcement) in &survey.enforcement {
        let how = match limit {
            Limit::Time if limits.time.get().is_none() => String::new(),
            _ if builder.policy.on.is_remote() => {
                format!(", {enforcement} by {}", builder.policy.on)
            }
            Limit::Time => format!(", {enforcement} by cofferdam"),
            _ if enforcement == WATCHED => {
                ", checked by cofferdam, so it can be exceeded briefly".into()
            }
            _ => format!(", {enforcement} by the kernel"),
        };
        let what = format!("{limit} {}{how}", value(&limits, limit));
        builder.add_setting(Topic::Limits, what, &format!("limits.{limit}"), |layer| {
            is_set(&layer.limits, limit)
        });
    }
}

fn value(limits: &Limits, limit: Limit) -> String {
    match limit {
        Limit::Memory => limits.memory.rounded(),
        Limit::Cpus => limits.cpus.to_string(),
        Limit::Processes => limits.processes.to_string(),
        Limit::Disk => limits.disk.rounded(),
        Limit::Time => limits.time.to_string(),
    }
}

fn is_set(config: &LimitsConfig, limit: Limit) -> bool {
    match limit {
        Limit::Memory => config.memory.is_some(),
        Limit::Cpus => config.cpus.is_some(),
        Limit::Processes => config.processes.is_some(),
        Limit::Disk => config.disk.is_some(),
        Limit::Time => config.time.is_some(),
    }
}
