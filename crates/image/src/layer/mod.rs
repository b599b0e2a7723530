//! Writes one layer, and reads a stack of them.
//!
//! `archive` reads a tar file and has `tree` write each entry. An archive may lean on the layers
//! below it, which may not have arrived yet, so `fit` settles that afterwards. `copy` makes a layer
//! from a folder instead.
//!
//! Whatever its source, a layer holds only files, links, folders and whiteouts. Its owner can read
//! all of it, and nothing in it has a set-id bit.

mod archive;
mod compression;
mod copy;
mod fit;
mod owners;
#[cfg(test)]
mod tests;
mod tree;
mod view;
mod walk;

pub(crate) use self::{
    archive::unpack,
    compression::{decompress, is_compressed},
    copy::copy_layer,
    fit::fit,
    owners::copy_folder_owners,
    tree::Tree,
};
pub use self::{compression::is_archive, view::RootView};
