//! The life cycle of a sandbox: starting it, supervising it, and reviewing what it leaves.
//!
//! This crate is internal, and any release may change it. The stable API is `cofferdam-sandbox`.
//!
//! Each module imports only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | [`ops`] | What users do with sandboxes: review, apply, undo, branch, allow, clean up |
//! | [`launch`] | The one path by which a sandbox is started |
//! | `steps` | Builds the layers of a sandbox's system, from set-up commands and Dockerfiles |
//! | [`sync`] | Brings the host's newer files into a sandbox |
//! | [`client`] | Talks to a running sandbox |
//! | `supervisor` | The process that owns a running sandbox |
//! | [`remote`] | Runs its jail on another machine |
//! | [`why`] | Finds what a sandbox denied to a command, or hid from it |
//! | [`protocol`] | The messages between those two |
//! | [`export`] | Sends logs to their collectors |
//! | [`host`] | Finds the host's secrets, registries and git remotes |
//! | [`config`] | Reads the layers of config, and what the user trusts |
//! | [`store`] | The folders and records on disk |

pub mod client;
pub mod config;
pub mod export;
pub mod host;
pub mod launch;
pub mod ops;
pub mod protocol;
pub mod remote;
mod steps;
pub mod store;
mod supervisor;
pub mod sync;
#[cfg(test)]
mod testing;
pub mod why;
