//! Fills a layer from a folder in overlayfs's format, such as one that a sandbox wrote.

use std::{ffi::OsStr, io, path::Path};

use rustix::fs::{self, AtFlags, FileType, Stat};
use workspace::overlay::{
    Folder, copy_folder_attributes, file_type, is_opaque, make_opaque, make_whiteout, times_of,
};

use super::{owners::copy_owner, tree::file_mode};
use crate::limits::{Budget, MAX_DEPTH, too_deep};

/// Makes the empty folder `to` show what `from` shows. Files become hard links where they can, so
/// nothing may write to `from` now or later.
pub(crate) fn copy_layer(from: &Path, to: &Path, budget: &Budget) -> io::Result<()> {
    copy_folder(&Folder::open(from)?, &Folder::open(to)?, budget, 0)
}

fn copy_folder(from: &Folder, to: &Folder, budget: &Budget, depth: usize) -> io::Result<()> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    for name in from.names()? {
        let Some(stat) = from.stat(&name)? else { continue };
        budget.spend_entry()?;
        match file_type(&stat) {
            FileType::Directory => {
                let source = from.unlocked_child(&name, 0o500)?;
                to.make_child(&name, 0o700)?;
                let copy = to.child(&name)?;
                if is_opaque(&source) {
                    make_opaque(&copy)?;
                }
                copy_owner(&source, &copy)?;
                copy_folder(&source, &copy, budget, depth + 1)?;
                copy_folder_attributes(&copy, &stat)?;
            }
            FileType::RegularFile => {
                budget.spend_bytes(stat.st_size as u64)?;
                copy_file(from, to, &name, &stat)?;
            }
            FileType::Symlink => {
                fs::symlinkat(from.link_target(&name)?, to, &name)?;
                fs::utimensat(to, &name, &times_of(&stat), AtFlags::SYMLINK_NOFOLLOW)?;
            }
            // A pipe or socket is left out, but like a whiteout it hides what lies below.
            _ => make_whiteout(to, &name)?,
        }
    }
    Ok(())
}

fn copy_file(from: &Folder, to: &Folder, name: &OsStr, stat: &Stat) -> io::Result<()> {
    let mode = file_mode(stat.st_mode);
    let has_right_mode = mode.as_raw_mode() == stat.st_mode & 0o7777;
    if has_right_mode && fs::linkat(from, name, to, name, AtFlags::empty()).is_ok() {
        return Ok(());
    }
    let mut copy = to.create_file(name)?;
    let mut original = from.unlocked_file(name)?;
    io::copy(&mut original, &mut copy)?;
    copy_owner(&original, &copy)?;
    fs::fchmod(&copy, mode)?;
    Ok(fs::futimens(&copy, &times_of(stat))?)
}
