//! Answers requests.
//!
//! `dispatch` has `access` check each request's credential, and passes it to one of three sets of routes:
//!
//! - `control` needs the key: `life_cycle`, `creation`, `network`, `listing`, `templates`, `builds` and `snapshots`.
//! - `inside` works in one sandbox: `processes`, `files`, `transfers` and `watching`.
//! - `ports` relays to a server in one sandbox.

mod access;
mod builds;
mod control;
mod creation;
mod descriptions;
mod dispatch;
mod files;
mod inside;
mod life_cycle;
mod listing;
mod network;
mod ports;
mod processes;
mod snapshots;
mod templates;
mod transfers;
mod watching;

pub(crate) use dispatch::handler;
