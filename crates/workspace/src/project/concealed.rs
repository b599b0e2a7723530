//! The files of a project that a sandbox does not see as they are.

use std::path::{Path, PathBuf};

use crate::{fs::patterns::Patterns, layers::format::TREE};

/// The paths that are hidden from one sandbox, masked in it or left out of it. They are relative
/// to the project.
///
/// A project's own config can hide any file, so a review must not take a missing file for an empty
/// one. It reads these paths from the host instead.
#[derive(Default)]
pub struct ConcealedPaths {
    /// The patterns of the paths that are hidden.
    pub hidden: Patterns,
    /// The files that contain secrets, in order of path.
    pub withheld: Vec<PathBuf>,
}

impl ConcealedPaths {
    /// Takes the patterns to hide, and the layer paths of the files that contain secrets.
    pub fn new(hidden: &[String], withheld: &[PathBuf]) -> Self {
        let in_project = withheld.iter().filter_map(|path| path.strip_prefix(TREE).ok());
        let mut withheld: Vec<_> = in_project.map(Path::to_owned).collect();
        withheld.sort();
        Self { hidden: Patterns::new(hidden), withheld }
    }

    /// Says whether the path is concealed in any way.
    pub(crate) fn covers(&self, path: &Path, is_folder: bool) -> bool {
        self.is_withheld(path) || self.hidden.covers(path, is_folder)
    }

    /// Says whether the host's file at this path contains secrets.
    pub fn is_withheld(&self, path: &Path) -> bool {
        self.withheld.binary_search_by(|withheld| withheld.as_path().cmp(path)).is_ok()
    }
}
