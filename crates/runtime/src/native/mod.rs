//! The runtime that isolates commands with the host's own kernel, through the jail.

mod instance;
mod limits;
mod preview;
mod refused_calls;
mod starting;

pub use preview::{Preview, enforcement, preview};
pub use starting::NativeRuntime;
