//! The processes that run a virtual machine in its jail. They have the walls of any command.
//!
//! The `runner` is a fork of init. It starts the `hypervisor`'s programs, and carries the streams to
//! the guest. For each command it forks a `stand_in`, which a console takes for the command's monitor.

mod hypervisor;
pub(super) mod runner;
mod stand_in;
