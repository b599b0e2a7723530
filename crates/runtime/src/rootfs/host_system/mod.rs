//! Lays system layers, and perhaps a writable one, over the host's system folders.
//!
//! A folder of the host cannot be a part of one overlay with the others, so each of the `parts` gets
//! its own, and a further one holds the rest of the root. Nothing can be made in a folder whose owner
//! the sandbox has no id for. So just above the host lies the *folder layer*, which has all of the host's
//! folders as the user's. The `survey` lists them, and the `cache` keeps that layer up to date.

mod accounts;
mod cache;
mod dpkg;
mod mount;
mod parts;
mod stamp;
mod survey;

pub(crate) use cache::FolderLayer;
pub use cache::remove_unused_folder_layers;
pub(super) use mount::LayeredHost;
pub(super) use parts::take_over_system_folders;
pub use stamp::host_system_stamp;
