//! Runs a dev container's life-cycle commands, between the sandbox's start and its first command.
//!
//! They run from a thread of the supervisor, whichever client started the sandbox. So the main loop
//! keeps the time limit and takes answers meanwhile, and a server that one starts outlives that client.

mod hooks;
mod output;
mod probe;
mod runner;
mod warnings;

pub(super) use hooks::LifeCycle;
pub(super) use probe::ShellVariables;
pub(super) use runner::Runner;
pub(super) use warnings::record_warnings;
