//! What a dev container is made from, and where in it the project is expected.

mod compose;
mod image;
mod workspace;

pub(crate) use compose::read_service;
pub(crate) use image::read_source;
pub use image::{Build, Source};
pub use workspace::Workspace;
pub(crate) use workspace::read_workspace_mount;
