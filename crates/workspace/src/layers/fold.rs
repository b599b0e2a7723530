//! Folds one layer into the layer below it, in place. Neither may be in use.

use std::io;

use rustix::fs;

use super::format::{
    copy_folder_attributes, is_opaque, is_whiteout, make_opaque, prepare_for_whiteouts,
};
use crate::fs::{entry::file_type, folder::Folder, remove::remove_entry};

/// Moves the contents of `upper` into `lower`, which then shows alone what the two showed together.
/// `is_bottom` says that no layer lies below `lower`, so that it needs no whiteouts.
pub fn fold_into(upper: &Folder, lower: &Folder, is_bottom: bool) -> io::Result<()> {
    for name in upper.names()? {
        let Some(above) = upper.stat(&name)? else { continue };
        if let Some(below) = lower.stat(&name)? {
            if file_type(&above).is_dir() {
                let upper_child = upper.child(&name)?;
                if file_type(&below).is_dir() && !is_opaque(&upper_child) {
                    let lower_child = lower.child(&name)?;
                    fold_into(&upper_child, &lower_child, is_bottom)?;
                    copy_folder_attributes(&lower_child, &above)?;
                    continue;
                }
                // What it replaces was hiding the layers further down.
                make_opaque(&upper_child)?;
            }
            remove_entry(lower, &name)?;
        }
        if is_whiteout(&above) {
            if is_bottom {
                continue;
            }
            prepare_for_whiteouts(lower);
        }
        fs::renameat(upper, &name, lower, &name)?;
    }
    Ok(())
}
