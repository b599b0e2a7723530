//! Reads the project's dev container, and says which of its wishes wait for the user's trust. Nothing
//! here fetches or runs anything.

mod files;
mod grants;
mod project;

pub(crate) use files::MaskedFiles;
pub use grants::{Grant, Grants};
pub use project::ProjectContainer;
pub(crate) use project::asked_by_devcontainers;
