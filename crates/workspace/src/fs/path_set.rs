//! A set of paths within one tree, in which a folder can stand for all that it holds.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use super::paths::names_in;

/// The set of all paths, for a walk to borrow.
pub(crate) static EVERYTHING: PathSet = PathSet::everything();
static NOTHING: PathSet = PathSet { is_everything: false, children: BTreeMap::new() };

/// Some relative paths. It is a tree of names, so a walk can follow it from folder to folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PathSet {
    is_everything: bool,
    children: BTreeMap<OsString, PathSet>,
}

impl PathSet {
    /// Returns the set of all paths.
    pub const fn everything() -> Self {
        Self { is_everything: true, children: BTreeMap::new() }
    }

    /// Says whether it has all paths.
    pub fn is_everything(&self) -> bool {
        self.is_everything
    }

    /// Says whether it has no path.
    pub fn is_empty(&self) -> bool {
        !self.is_everything && self.children.is_empty()
    }

    /// Adds a path, with all that is beneath it.
    pub fn insert(&mut self, path: &Path) {
        *self.make_node(path) = Self::everything();
    }

    /// Adds a folder, without what it holds.
    pub fn insert_folder_only(&mut self, path: &Path) {
        self.make_node(path);
    }

    /// Adds all the paths of another set.
    pub fn merge(&mut self, other: &Self) {
        if other.is_everything {
            *self = Self::everything();
        } else if !self.is_everything {
            for (name, child) in &other.children {
                self.children.entry(name.clone()).or_default().merge(child);
            }
        }
    }

    /// Says whether this path was added with all that is beneath it, or a folder above it was.
    pub fn contains(&self, path: &Path) -> bool {
        names_in(path).fold(self, Self::within).is_everything
    }

    /// Lists the paths at which its branches end, in order. That of the whole tree is empty.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if !self.is_empty() {
            self.list(&mut PathBuf::new(), &mut paths);
        }
        paths
    }

    /// Returns the names at its top, in byte order, or `None` if it has every name.
    pub(crate) fn names(&self) -> Option<Vec<OsString>> {
        if self.is_everything { None } else { Some(self.children.keys().cloned().collect()) }
    }

    /// Returns the part of it that lies beneath a name.
    pub fn within(&self, name: &OsStr) -> &Self {
        if self.is_everything { &EVERYTHING } else { self.children.get(name).unwrap_or(&NOTHING) }
    }

    /// Returns the node of a path, or of the folder above it that stands for it already.
    fn make_node(&mut self, path: &Path) -> &mut Self {
        let mut node = self;
        for name in names_in(path) {
            if node.is_everything {
                break;
            }
            node = node.children.entry(name.to_owned()).or_default();
        }
        node
    }

    fn list(&self, path: &mut PathBuf, paths: &mut Vec<PathBuf>) {
        if self.children.is_empty() {
            paths.push(path.clone());
        }
        for (name, child) in &self.children {
            path.push(name);
            child.list(path, paths);
            path.pop();
        }
    }
}

impl<P: AsRef<Path>> Extend<P> for PathSet {
    fn extend<I: IntoIterator<Item = P>>(&mut self, paths: I) {
        for path in paths {
            self.insert(path.as_ref());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_stands_for_what_it_holds_unless_it_is_added_alone() {
        let mut set = PathSet::default();
        set.extend(["a/b/c", "a/b", "a/b/d"]);
        set.insert_folder_only("e".as_ref());
        assert_eq!(set.paths(), ["a/b", "e"].map(PathBuf::from));
        assert!(set.contains("a/b/x/y".as_ref()));
        assert!(!set.contains("a".as_ref()));
        assert!(!set.contains("e/f".as_ref()));

        set.merge(&PathSet::everything());
        assert_eq!(set.paths(), [PathBuf::new()]);
        assert!(PathSet::default().paths().is_empty());
    }
}
