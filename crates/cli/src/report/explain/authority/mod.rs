//! Lists all that a sandbox could do, with a row for each power and the setting that it comes from.

mod devcontainer;
mod files;
mod github;
mod image;
mod limits;
mod list;
mod network;
mod organisation;
mod rows;
mod setup;

pub use self::devcontainer::{devcontainer_rows, kept_devcontainer_rows};
pub use list::{render, rows};
