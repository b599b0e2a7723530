//! What other crates need to read and write layers in overlayfs's format, without following a link.

pub use crate::{
    fs::{
        entry::{file_type, times_of},
        folder::Folder,
        paths::{names_in, split_name},
        remove::remove_entry,
    },
    layers::{
        fold::fold_into,
        format::{copy_folder_attributes, is_opaque, is_whiteout, make_opaque, make_whiteout},
    },
};
