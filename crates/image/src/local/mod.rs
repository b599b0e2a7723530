//! Reads images from the host's files. They may have come with a repository, so they are as
//! untrusted as a registry's replies.

mod docker;
mod files;
mod layout;

pub(crate) use self::{
    docker::SavedImage,
    files::{Files, stamp},
    layout::find_in_layout,
};
