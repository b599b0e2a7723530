//! The runtime that isolates commands with the host's own kernel, through the jail.

mod instance;
mod limits;
mod preview;
mod refused_calls;
mod starting;

pub(crate) use instance::{RunningJail, add_to_path};
pub(crate) use limits::{jail_limits, logged_limit};
pub use preview::{Preview, enforcement, preview};
pub use starting::NativeRuntime;
pub(crate) use starting::StartingJail;
