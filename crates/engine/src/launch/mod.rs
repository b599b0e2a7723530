//! The one path by which a sandbox is started: [`prepare`], then [`start`].
//!
//! Both may fork, so they need a process with one thread. A program with threads calls
//! [`start_in_helper`], which has a fresh process take the same two steps.

mod devcontainer;
mod helper;
mod notice;
mod prepare;
mod projects;
mod recovery;
mod registries;
mod spec;
mod start;
mod system;
#[cfg(test)]
mod tests;

pub use helper::{init, start_in_helper};
pub use notice::LaunchNotice;
pub use prepare::prepare;
pub use recovery::{recover, recover_apply};
pub use registries::find_registries;
pub use spec::{LaunchSpec, Settings, restore_secrets};
pub use start::start;

pub use crate::protocol::{LaunchPlan, Target};
