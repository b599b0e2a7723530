//! Resource limits. The kernel enforces what it can, and a watchdog outside the jail does the rest.

mod cgroup;
mod disk;
mod hierarchy;
mod memory;
mod model;
mod systemd;
mod watchdog;

pub(crate) use self::{cgroup::Cgroups, watchdog::WatchdogInputs};
pub use self::{
    hierarchy::remove_abandoned_cgroups,
    model::{Enforcement, ExceededLimit, Limits},
    watchdog::{Denial, Watchdog},
};
