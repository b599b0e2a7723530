//! Makes the host's programs run in an image, whatever C library that has.
//!
//! A *kit* holds copies of some programs, each with the host's loader and the libraries that it needs.
//! Each copy is edited to name those. So it needs no variable that its children would inherit, and
//! it can run itself again through `/proc/self/exe`.
//!
//! `survey` finds what a program consists of, `build` writes the copies, and `store` keeps them in
//! the user's cache. They read only the host's own files, never an image's.

mod build;
mod manifest;
mod store;
mod survey;

pub(crate) use manifest::{KitSpec, Portable, is_in_system, path_inside};
pub(crate) use store::Kit;
pub use store::remove_unused_kits;
