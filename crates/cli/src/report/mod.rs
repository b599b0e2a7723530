//! Puts results into words, tables and JSON. Most of these are pure functions that return text.

pub mod activity;
pub mod changes;
pub mod checks;
pub mod diff;
pub mod diff_json;
pub mod event;
pub mod explain;
pub mod follow;
pub mod lines;
pub mod machine_checks;
pub mod outcome;
pub mod packages;
pub mod pager;
mod patch;
pub mod progress;
pub mod pull;
pub mod reference;
pub mod sandboxes;
pub mod sbom;
pub mod scorecard;
pub mod starter_config;
pub mod steps;
pub mod suggestion;
pub mod summary;
pub mod table;
#[cfg(test)]
mod testing;
pub mod why;
