//! Risk flags, which mark the changes that could act on the host or fool a reader.
//!
//! A flag is a one-line reason. `flags` gives each change its own by asking the `rules`, and each
//! of the other modules has one rule, or something that the rules look at.

mod cache;
mod deletions;
mod exposure;
mod flags;
mod host_facts;
mod host_git;
mod host_tree;
mod instructions;
mod language;
mod links;
mod named;
mod paths;
mod probes;
mod repositories;
mod routine;
mod rules;
mod survey;
#[cfg(test)]
mod tests;
mod unicode;
mod version;

pub use self::{
    cache::RiskCache,
    deletions::{Deletions, MASS_DELETION},
    flags::{examine_changes, examine_further_changes},
    named::words::PossiblePaths,
    survey::watched_folders,
};
pub(crate) use self::{instructions::flag_as_instructions, rules::Rules, version::Version};
