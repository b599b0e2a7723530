//! A plain folder that stands in for the mount of a stack that is on another machine.
//!
//! Code that writes into a sandbox, or watches it, can use the folder as it would that mount. Its
//! files are hard links to those of the layers, so they must be replaced and never edited.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    io::{self, Write},
    os::unix::ffi::OsStringExt,
    path::Path,
};

use rustix::fs::{self, AtFlags, FileType, Stat};

use super::{
    output::Output,
    step::{Attributes, MAX_DEPTH, Name, Step},
};
use crate::{
    fs::{entry::file_type, folder::Folder, path_set::PathSet, remove::remove_entry},
    layers::{merged::MergedFolder, view::View},
};

/// The stand-in for one top folder of a stack, and what that stack shows now.
pub struct StandIn {
    folder: Folder,
    shown: MergedFolder,
}

impl StandIn {
    /// Opens the existing `folder`, which stands for the folder `top` of the stack.
    pub fn open(folder: &Path, stack: &View, top: &str) -> io::Result<Self> {
        Ok(Self { folder: Folder::open(folder)?, shown: stack.folder(top.as_ref())? })
    }

    /// Makes it show, at these paths, what the stack does.
    pub fn refresh(&self, paths: &PathSet) -> io::Result<()> {
        refresh(&self.folder, &self.shown, paths, 0)
    }

    /// Sends what has been written to it at these paths, as a tree for a [`Receiver`](super::Receiver).
    pub fn send_edits(&self, paths: &PathSet, stream: &mut dyn Write) -> io::Result<()> {
        let mut output = Output::new(stream);
        send_edits(&self.folder, &self.shown, paths, &mut output, 0)?;
        output.end().map(drop)
    }
}

fn refresh(folder: &Folder, shown: &MergedFolder, paths: &PathSet, depth: usize) -> io::Result<()> {
    for name in names_to_compare(folder, shown, paths, depth)? {
        let present = folder.stat(&name)?;
        let Some(wanted) = shown.locate(&name)? else {
            remove_entry(folder, &name)?;
            continue;
        };
        if !is_folder(Some(&wanted.stat)) {
            if !is_same_file(present.as_ref(), Some(&wanted.stat)) {
                remove_entry(folder, &name)?;
                fs::linkat(wanted.folder, &name, folder, &name, AtFlags::empty())?;
            }
            continue;
        }

        let mut within = paths.within(&name);
        if !is_folder(present.as_ref()) {
            remove_entry(folder, &name)?;
            folder.make_child(&name, 0o700)?;
            within = &crate::fs::path_set::EVERYTHING;
        }
        let mut child = folder.unlocked_child(&name, 0o700)?;
        refresh(&child, &shown.child(&name)?, within, depth + 1)?;
        if !is_same_folder(present.as_ref(), Some(&wanted.stat)) {
            child.set_mode(wanted.stat.st_mode & 0o1777)?;
        }
    }
    Ok(())
}

fn send_edits(
    folder: &Folder,
    shown: &MergedFolder,
    paths: &PathSet,
    output: &mut Output<'_>,
    depth: usize,
) -> io::Result<()> {
    for listed in names_to_compare(folder, shown, paths, depth)? {
        let name = Name::listed(&listed);
        let earlier = shown.stat(&listed)?;
        let Some(stat) = folder.stat(&listed)? else {
            if earlier.is_some() {
                output.write(Step::Remove(name))?;
            }
            continue;
        };
        let attributes = Attributes::new(&stat, Vec::new());
        if is_folder(Some(&stat)) {
            output.enter(Step::Enter { name, attributes, is_opaque: false, is_whole: false });
            if !is_same_folder(earlier.as_ref(), Some(&stat)) {
                output.release()?;
            }
            let child = folder.unlocked_child(&listed, 0o500)?;
            send_edits(&child, &shown.child(&listed)?, paths.within(&listed), output, depth + 1)?;
            output.leave()?;
        } else if !is_same_file(earlier.as_ref(), Some(&stat)) {
            send_file_or_link(folder, &listed, &stat, output)?;
        }
    }
    Ok(())
}

fn send_file_or_link(
    folder: &Folder,
    listed: &OsStr,
    stat: &Stat,
    output: &mut Output<'_>,
) -> io::Result<()> {
    let name = Name::listed(listed);
    if file_type(stat) == FileType::Symlink {
        let target = folder.link_target(listed)?.into_vec();
        return output.write(Step::Link {
            name,
            attributes: Attributes::new(stat, Vec::new()),
            target,
        });
    }
    output.send_file(&name, &folder.unlocked_file(listed)?, None).map(drop)
}

fn names_to_compare(
    folder: &Folder,
    shown: &MergedFolder,
    paths: &PathSet,
    depth: usize,
) -> io::Result<BTreeSet<OsString>> {
    // The stack's top folder counts towards the depth of a transfer.
    if depth + 1 >= MAX_DEPTH {
        return Ok(BTreeSet::new());
    }
    match paths.names() {
        Some(names) => Ok(names.into_iter().collect()),
        None => Ok(folder.names()?.into_iter().chain(shown.names()?).collect()),
    }
}

fn is_folder(stat: Option<&Stat>) -> bool {
    stat.is_some_and(|stat| file_type(stat).is_dir())
}

fn is_same_folder(first: Option<&Stat>, second: Option<&Stat>) -> bool {
    let outline = |stat: &Stat| (file_type(stat), stat.st_mode & 0o1777);
    first.map(outline) == second.map(outline)
}

fn is_same_file(first: Option<&Stat>, second: Option<&Stat>) -> bool {
    first.map(|stat| stat.st_ino) == second.map(|stat| stat.st_ino)
}
