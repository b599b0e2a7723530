//! Fits a layer that has been unpacked to the layers below it.
//!
//! An archive is a list of changes to the tree below, while overlayfs merges only by name. The two
//! differ for a folder that has no entry of its own: it must keep its mode from below, and if it is
//! a link there, as `/bin` often is, its files belong where that link leads.

use std::{
    ffi::OsStr,
    io, mem,
    path::{Path, PathBuf},
};

use rustix::fs::{self, Mode, Stat};
use workspace::overlay::{
    Folder, copy_folder_attributes, file_type, fold_into, is_opaque, remove_entry, split_name,
};

use super::{
    owners::copy_owner,
    tree::{Attributes, Tree, WaitingLink, open_beneath},
    view::RootView,
};
use crate::errors::malformed_io;

/// Where a folder waits while it is moved. No entry of an archive is unpacked under such a name.
const MOVING: &str = ".wh..wh.moving";
/// The mode of a folder that has no entry, and no part in a lower layer.
const USUAL_FOLDER_MODE: u32 = 0o755;

/// Finishes a layer. `below` has the folders of the layers beneath it, the bottom one first.
pub(crate) fn fit(mut tree: Tree<'_>, below: &[PathBuf]) -> io::Result<()> {
    let lower = open(below)?;
    // overlayfs pays no heed to an opaque mark on a layer's top folder.
    if tree.hides_all_below {
        for name in lower.stack.names(Path::new(""))? {
            tree.hide(name.as_ref())?;
        }
    }
    let whole_stack = [below, std::slice::from_ref(&tree.location)].concat();
    let mut settled = Vec::new();
    settle_folders(&mut tree, &lower, &whole_stack, &mut settled)?;
    for link in mem::take(&mut tree.waiting_links) {
        add_waiting_link(&mut tree, &link, &whole_stack)?;
    }
    settle_folders(&mut tree, &lower, &whole_stack, &mut settled)?;
    for (path, attributes) in settled {
        set_attributes(&tree, &path, attributes, &lower)?;
    }
    Ok(())
}

fn open(layers: &[PathBuf]) -> io::Result<RootView> {
    RootView::open(layers).map_err(io::Error::other)
}

/// Moves each implied folder that would cover a link, and adds the other folders to `settled`.
/// A folder comes before those in it.
fn settle_folders(
    tree: &mut Tree<'_>,
    lower: &RootView,
    whole_stack: &[PathBuf],
    settled: &mut Vec<(PathBuf, Option<Attributes>)>,
) -> io::Result<()> {
    while let Some((path, attributes)) = tree.folders.pop_first() {
        let covers_link = attributes.is_none()
            && covered(tree, &path, lower)?.is_some_and(|stat| file_type(&stat).is_symlink());
        if covers_link {
            move_through_link(tree, &path, whole_stack)?;
        } else {
            settled.push((path, attributes));
        }
    }
    Ok(())
}

/// Describes what the layers below have where this one has a folder, unless this one hides it.
fn covered(tree: &Tree<'_>, path: &Path, lower: &RootView) -> io::Result<Option<Stat>> {
    let Some(stat) = lower.stack.stat(path)? else { return Ok(None) };
    for ancestor in path.ancestors() {
        // A later entry may have taken the folder's place.
        if open_beneath(&tree.top, ancestor).ok().is_none_or(|folder| is_opaque(&folder)) {
            return Ok(None);
        }
    }
    Ok(Some(stat))
}

fn move_through_link(tree: &mut Tree<'_>, path: &Path, whole_stack: &[PathBuf]) -> io::Result<()> {
    let (parent, name) = split_name(path)?;
    fs::renameat(open_beneath(&tree.top, parent)?, name, &tree.top, MOVING)?;
    let target = open(whole_stack)?.real_path(path)?;
    let destination = tree.make_folders(&target)?.folder;
    fold_into(&tree.top.child(MOVING.as_ref())?, &destination, false)?;
    remove_entry(&tree.top, MOVING.as_ref())?;

    let later = tree.folders.range(path.to_owned()..).map(|(inner, _)| inner);
    let moved: Vec<_> = later.take_while(|inner| inner.starts_with(path)).cloned().collect();
    for inner in moved {
        let attributes = tree.folders.remove(&inner).flatten();
        let rest = inner.strip_prefix(path).map_err(io::Error::other)?;
        tree.remember_folder(target.join(rest), attributes)?;
    }
    Ok(())
}

fn add_waiting_link(
    tree: &mut Tree<'_>,
    link: &WaitingLink,
    whole_stack: &[PathBuf],
) -> io::Result<()> {
    let view = open(whole_stack)?;
    let path = real_parent(&view, &link.path)?;
    // A later entry may have taken the link's place.
    if view.stack.layer_with(&path)?.as_ref() == Some(&tree.location) {
        return Ok(());
    }
    let Some((source, name)) = find_target(&view, &link.target)? else {
        return Err(malformed_io(format!(
            "the hard link {} leads to {}, which is no file of the image",
            link.path.display(),
            link.target.display()
        )));
    };
    tree.link(&path, &source, name)
}

/// Follows the links in a path, apart from one at its very end.
fn real_parent(view: &RootView, path: &Path) -> io::Result<PathBuf> {
    let (parent, name) = split_name(path)?;
    Ok(view.real_path(parent)?.join(name))
}

fn find_target<'a>(view: &RootView, target: &'a Path) -> io::Result<Option<(Folder, &'a OsStr)>> {
    let Some(name) = target.file_name() else { return Ok(None) };
    let real_path = real_parent(view, target)?;
    if view.stack.stat(&real_path)?.is_none_or(|stat| file_type(&stat).is_dir()) {
        return Ok(None);
    }
    Ok(view.holder(&real_path)?.map(|folder| (folder, name)))
}

/// A folder's owner keeps every right, so that the layer can be read and removed.
fn set_attributes(
    tree: &Tree<'_>,
    path: &Path,
    attributes: Option<Attributes>,
    lower: &RootView,
) -> io::Result<()> {
    // A later entry may have taken the folder's place.
    let Ok(folder) = open_beneath(&tree.top, path) else { return Ok(()) };
    if let Some(attributes) = attributes {
        if let Some(owner) = attributes.owner {
            owner.give(&folder)?;
        }
        fs::fchmod(&folder, Mode::from_raw_mode(attributes.mode & 0o1777 | 0o700))?;
        return Ok(fs::futimens(&folder, &attributes.times())?);
    }
    match covered(tree, path, lower)? {
        Some(original) if file_type(&original).is_dir() => {
            if tree.keeps_owners
                && let Some(layer) = lower.stack.layer_with(path)?
            {
                copy_owner(open_beneath(&Folder::open(&layer)?, path)?, &folder)?;
            }
            copy_folder_attributes(&folder, &original)
        }
        _ => Ok(fs::fchmod(&folder, Mode::from_raw_mode(USUAL_FOLDER_MODE))?),
    }
}
