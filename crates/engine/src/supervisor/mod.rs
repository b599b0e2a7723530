//! The process that owns a running sandbox: its runtime, gateway and log.
//!
//! It has a session of its own, so that limits are still watched while the user's job is suspended.
//! [`process`] has its life in outline: [`boot`], then [`serve`], then [`finalize`].

mod agent;
mod boot;
mod collector;
mod crashes;
mod devcontainer;
mod dotfiles;
mod examiner;
mod finalize;
mod jobs;
mod layers;
mod live;
mod members;
mod network;
mod process;
mod recorder;
mod running;
mod serve;
mod services;
mod shared;
mod startup;
mod subscribers;
mod system;
#[cfg(test)]
mod tests;
mod user;
mod web_usage;

pub use crashes::clean_up_after_crashes;
pub(crate) use crashes::remove_abandoned_cgroups;
pub(crate) use process::fork;
#[cfg(test)]
pub(crate) use process::supervise;
pub(crate) use startup::Client;
