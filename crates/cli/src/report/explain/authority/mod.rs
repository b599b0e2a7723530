//! Lists all that a sandbox could do, with a row for each power and the setting that it comes from.

mod files;
mod github;
mod image;
mod limits;
mod list;
mod network;
mod rows;
mod setup;

pub use list::{render, rows};
