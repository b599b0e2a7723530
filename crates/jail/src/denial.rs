//! What a jail tells its supervisor that it has denied to a command.

use serde::{Deserialize, Serialize};

/// A system call that the filter has refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusedCall {
    /// Its name in the kernel.
    pub name: String,
    /// Why it was refused.
    pub refusal: CallRefusal,
}

/// The reason for which the filter refuses a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallRefusal {
    /// The call is for administering a machine, as `mount` is.
    Forbidden,
    /// The call asked for a new namespace.
    NewNamespace,
    /// The call asked for performance counters, which this jail was not given.
    PerformanceCounters,
}
