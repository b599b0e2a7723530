//! Makes chosen changes real in a *target* tree: the host's project or, for `sync`, a sandbox's.
//!
//! 1. `plan` compares each change with the target as it is now, and writes nothing.
//! 2. `saved` stores both contents of every path that the plan changes, and lists the steps.
//! 3. `execute` takes the target through those steps, forward or back.
//!
//! The `journal` runs the last two so that a kill loses nothing, and keeps them for an undo.
//! `joint` makes one step of the journals of several projects.

pub(crate) mod base_layer;
mod elsewhere;
mod encryption;
mod execute;
pub(crate) mod export;
pub(crate) mod faults;
pub(crate) mod hard_links;
pub(crate) mod home;
pub(crate) mod joint;
pub(crate) mod journal;
pub(crate) mod live;
pub(crate) mod merge;
pub(crate) mod mirror;
pub(crate) mod plan;
mod reconcile;
mod saved;
pub(crate) mod seal;
mod state;
mod step;
pub(crate) mod sync_journal;
mod target;
pub(crate) mod target_secrets;
mod write;
