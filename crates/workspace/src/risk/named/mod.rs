//! Finds the files that are risky because something that runs by itself names them, or links to them.
//!
//! The search `starts` at git's hooks and config, at the manifests, and at the files whose group in
//! `paths.toml` has a reach. The `follower` splits each such text into `words`, tries their
//! `spellings` as paths, and has the `marker` note the files that it finds. A script that is found
//! is read in turn.

pub(super) mod files;
pub(super) mod follower;
pub(super) mod marker;
pub(super) mod spellings;
pub(super) mod starts;
pub(super) mod trigger;
pub(super) mod words;
