//! Makes an image a sandbox's root.
//!
//! The root is an overlay of the image's layers, under a layer of our own that is held in memory.
//! That has a real folder on the way to each mount point, so no link of the image can move a mount.
//! It also has the files that must differ from the image's: accounts, the resolver and the CAs.
//!
//! The image is untrusted. `contents` is the only module that reads it.

mod accounts;
mod authorities;
mod commands;
mod contents;
mod driver;
mod lending;
mod mount;
mod own_layer;
mod terminal;
mod writable;

pub(crate) use commands::ImageCommands;
pub use commands::OWN_SHELL;
pub use lending::LENT_PROGRAMS_FOLDER;
pub(super) use lending::{LentProgram, programs_to_lend};
pub(super) use mount::ImageRoot;
