//! Follows a path and the links in it one name at a time, as the kernel would inside a root.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use crate::{
    errors::malformed_io,
    limits::{MAX_DEPTH, too_deep},
};

/// The most names that are taken for one path, with those in its links.
const MAX_STEPS: usize = 4 * MAX_DEPTH;

/// The state of a walk. The caller looks each name up, and then enters or follows it.
pub(super) struct Walk<'a> {
    path: &'a Path,
    /// The names that are still to be taken, the next one last. `/` and `..` are among them.
    pending: Vec<OsString>,
    real_path: PathBuf,
    steps: usize,
}

impl<'a> Walk<'a> {
    /// Starts at the top of a root, whether or not `path` is absolute.
    pub(super) fn new(path: &'a Path) -> Self {
        let mut walk = Self { path, pending: Vec::new(), real_path: PathBuf::new(), steps: 0 };
        walk.follow(path);
        walk
    }

    /// Returns how far the walk has come, as a relative path with no link in it.
    pub(super) fn real_path(&self) -> &Path {
        &self.real_path
    }

    /// Returns the next name to look up, or `None` at the end. `..` never leads above the top.
    pub(super) fn next_name(&mut self) -> io::Result<Option<OsString>> {
        while let Some(name) = self.pending.pop() {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                let path = self.path.display();
                return Err(malformed_io(format!("the links in the path {path} have no end")));
            }
            if name == "/" {
                self.real_path.clear();
            } else if name == ".." {
                self.real_path.pop();
            } else if name != "." {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Goes on from a name that is no link.
    pub(super) fn enter(&mut self, name: &OsStr) -> io::Result<()> {
        self.real_path.push(name);
        if self.real_path.iter().count() > MAX_DEPTH {
            return Err(too_deep());
        }
        Ok(())
    }

    /// Goes on from a name that is a link to `target`.
    pub(super) fn follow(&mut self, target: &Path) {
        self.pending.extend(target.iter().rev().map(OsStr::to_owned));
    }
}
