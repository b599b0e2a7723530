//! Templates and snapshots that clients make.
//!
//! Each is a stopped sandbox, and a new sandbox starts as its fork. A `build` runs a template's
//! `steps` in that sandbox, under the server's policy. The `store` keeps the results by name.

pub(crate) mod build;
pub(crate) mod steps;
pub(crate) mod store;
