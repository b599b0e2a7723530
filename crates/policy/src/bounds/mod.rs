//! An organisation's bounds: the outer limits of what any layer of config may ask for.
//!
//! `file` is their syntax. `required` makes the layer that every policy starts from, `narrow` takes
//! out of each later layer what goes too far, and `checks` judges what only shows as a sandbox runs.

pub(crate) mod checks;
mod excess;
pub(crate) mod file;
pub(crate) mod narrow;
pub(crate) mod patterns;
mod required;
