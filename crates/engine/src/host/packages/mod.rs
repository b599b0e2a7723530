//! The host's side of installing packages: it finds the user's registries, and indexes advisories.
//! What each package manager's config means is decided in the `ecosystems` crate.

mod advisories;
mod config_source;
mod defaults;
mod image_config;
mod probe;
mod registries;
mod zip_member;

pub(crate) use self::{
    advisories::open_advisories,
    probe::ProbeSandbox,
    registries::{asked_by_project, find_registries},
};
pub use self::{
    advisories::{Indexed, update_advisories},
    registries::Registries,
};
