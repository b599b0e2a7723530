//! The two kinds of tree that can be sent, behind one way of reading a folder.

use std::{ffi::OsStr, ffi::OsString, io, os::fd::AsFd, path::Path};

use rustix::fs::{self, Stat};

use super::step::{MAX_OWNER_BYTES, OWNER_ATTRIBUTE};
use crate::{
    fs::folder::Folder,
    layers::{format::is_opaque, merged::MergedFolder, view::View},
};

/// A tree to send.
#[derive(Clone, Copy)]
pub enum Tree<'a> {
    /// A folder as it is. If it is a layer, its whiteouts and opaque folders are sent as such.
    Folder(&'a Path),
    /// What a stack of layers shows. Nothing that one layer hides in another is sent.
    Stack(&'a View),
}

/// One open folder of a [`Tree`].
pub(super) enum Source {
    Plain(Folder),
    Merged(MergedFolder),
}

impl Tree<'_> {
    pub(super) fn open(self) -> io::Result<Source> {
        match self {
            Self::Folder(path) => {
                let (parent, name) = crate::fs::paths::split_name(path)?;
                Source::Plain(Folder::open(parent)?).child(name)
            }
            Self::Stack(view) => view.folder("".as_ref()).map(Source::Merged),
        }
    }
}

impl Source {
    /// Lists every name that it may hold, in byte order.
    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        match self {
            Self::Plain(folder) => folder.names(),
            Self::Merged(folder) => folder.names(),
        }
    }

    /// Describes what has this name, and returns the real folder that holds it.
    pub(super) fn locate(&self, name: &OsStr) -> io::Result<Option<(&Folder, Stat)>> {
        Ok(match self {
            Self::Plain(folder) => folder.stat(name)?.map(|stat| (folder, stat)),
            Self::Merged(folder) => folder.locate(name)?.map(|found| (found.folder, found.stat)),
        })
    }

    pub(super) fn child(&self, name: &OsStr) -> io::Result<Self> {
        match self {
            Self::Plain(folder) => folder.unlocked_child(name, 0o500).map(Self::Plain),
            Self::Merged(folder) => folder.child(name).map(Self::Merged),
        }
    }

    pub(super) fn is_opaque(&self) -> bool {
        matches!(self, Self::Plain(folder) if is_opaque(folder))
    }

    pub(super) fn owner(&self) -> Vec<u8> {
        match self {
            Self::Plain(folder) => pretended_owner(folder),
            Self::Merged(_) => Vec::new(),
        }
    }
}

pub(super) fn pretended_owner(file: impl AsFd) -> Vec<u8> {
    let mut value = [0; MAX_OWNER_BYTES];
    let length = fs::fgetxattr(file, OWNER_ATTRIBUTE, &mut value).unwrap_or(0);
    value[..length].to_vec()
}
