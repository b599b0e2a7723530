//! Removes a tree that a sandbox wrote. It may have any depth, any modes, and links to anywhere.

use std::{ffi::OsStr, io, path::Path};

use common::{Context, Result};
use rustix::{
    fs::{self, AtFlags},
    io::Errno,
};

use super::{folder::Folder, paths::split_name};

/// Deeper folders are first moved to the top, so that neither the stack nor the descriptors run out.
const MAX_DEPTH: usize = 64;

/// Removes a file, or a folder with all that it holds. It is no error if there is nothing there.
pub fn remove_tree(path: &Path) -> Result<()> {
    let Ok((parent, name)) = split_name(path) else { return Ok(()) };
    loop {
        match Folder::open(parent).and_then(|parent| remove_entry(&parent, name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(error).cannot_at("remove", path);
            }
            // Another process has just removed a part of it, so try again.
            Err(_) if path.symlink_metadata().is_ok() => {}
            _ => return Ok(()),
        }
    }
}

/// Removes whatever has this name in `parent`, with all that it holds.
pub fn remove_entry(parent: &Folder, name: &OsStr) -> io::Result<()> {
    if try_unlink(parent, name)? {
        return Ok(());
    }
    let top = parent.unlocked_child(name, 0o700)?;
    loop {
        let has_moved_folders = remove_contents(&top, &top, 0)?;
        if !has_moved_folders {
            return Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?);
        }
    }
}

/// Removes a file or an empty folder. Returns false for a folder that has to be emptied first.
fn try_unlink(parent: &Folder, name: &OsStr) -> io::Result<bool> {
    match fs::unlinkat(parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(true),
        Err(Errno::ISDIR) => Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR).is_ok()),
        Err(errno) => Err(errno.into()),
    }
}

/// Empties `folder`. Returns true if it moved folders that lay too deep into `top`, which then
/// needs another pass.
fn remove_contents(folder: &Folder, top: &Folder, depth: usize) -> io::Result<bool> {
    let mut has_moved_folders = false;
    for name in folder.names()? {
        if try_unlink(folder, &name)? {
            continue;
        }
        // Moving a folder needs the right to write to it, just as emptying it does.
        let child = folder.unlocked_child(&name, 0o700)?;
        if depth < MAX_DEPTH {
            has_moved_folders |= remove_contents(&child, top, depth + 1)?;
            fs::unlinkat(folder, &name, AtFlags::REMOVEDIR)?;
        } else {
            fs::renameat(folder, &name, top, common::random::hex::<8>()?)?;
            has_moved_folders = true;
        }
    }
    Ok(has_moved_folders)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_deep_tree_is_removed_and_what_its_links_point_at_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let kept = scratch.path().join("kept");
        std::fs::create_dir_all(kept.join("inner")).unwrap();
        let deep_path = format!("removed{}", "/d".repeat(3000));
        let deep = Folder::open(scratch.path()).unwrap().make_path(deep_path.as_ref()).unwrap();
        fs::symlinkat(&kept, deep, "link").unwrap();

        remove_tree(&scratch.path().join("removed")).unwrap();
        assert!(!scratch.path().join("removed").exists());
        assert!(kept.join("inner").exists());
    }
}
