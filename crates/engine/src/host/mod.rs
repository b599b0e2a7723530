//! What a sandbox gets from the host, and what it must not get: secrets, package registries, git
//! remotes, visible folders and further projects.

pub(crate) mod certificates;
pub(crate) mod commits;
pub mod devcontainer;
pub(crate) mod dotfiles;
pub mod files_policy;
pub(crate) mod github;
pub(crate) mod images;
pub(crate) mod masked_project;
pub(crate) mod mounted;
pub mod packages;
pub(crate) mod projects;
pub(crate) mod remotes;
pub(crate) mod runtimes;
pub mod secrets;
pub(crate) mod snapshot;
pub(crate) mod source_tree;
pub mod visibility;
