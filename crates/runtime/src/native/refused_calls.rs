//! Puts the system calls that a jail has refused into words.

use audit::{Obstacle, ObstacleKind};
use jail::{CallRefusal, RefusedCall};

pub(super) fn obstacle(call: RefusedCall) -> Obstacle {
    let because = |reason: &str| Obstacle::new(ObstacleKind::SystemCall, &call.name, reason);
    match call.refusal {
        CallRefusal::Forbidden => because("no sandbox may use it, even through sudo"),
        CallRefusal::NewNamespace => because(
            "a sandbox cannot make namespaces, so a program's own sandbox must be turned off",
        ),
        CallRefusal::PerformanceCounters => {
            because("performance counters are off").with_remedy("system.perf = true")
        }
    }
}
