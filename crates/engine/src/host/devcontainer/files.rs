//! The project's files, as a dev container's definition is read from them.

use std::path::{Path, PathBuf};

use common::{Context, Error, Result};
use devcontainer::{Location, MAX_FILE_BYTES, ProjectFiles};
use policy::Policy;

use crate::{
    host::{masked_project::MaskedProject, source_tree::SourceTree},
    store::ProjectContext,
};

/// The project as a sandbox would see it. So a token in `containerEnv` goes in as a placeholder, and no
/// link leads to a file of the host. No sandbox of the project can start while this lives.
pub(crate) struct MaskedFiles {
    root: PathBuf,
    tree: SourceTree,
    /// Keeps the layers of `tree`.
    _masked: Option<MaskedProject>,
}

impl MaskedFiles {
    pub(crate) fn open(context: &ProjectContext, policy: &Policy) -> Result<Self> {
        let masked = MaskedProject::open(context, policy)?;
        Ok(Self {
            root: context.project.root.clone(),
            tree: masked.tree.clone(),
            _masked: Some(masked),
        })
    }

    /// Returns whether the project at `root` has a dev container for `folder`. This reads no file, so
    /// it is spared the cost of masking.
    pub(super) fn has_devcontainer(root: &Path, folder: &Path) -> Result<bool> {
        let files = Self { root: root.into(), tree: SourceTree::of_host(root)?, _masked: None };
        Ok(!Location::list(&files, folder).is_empty())
    }

    /// Reads a file that the dev container cannot do without.
    pub(crate) fn read_required(&self, path: &Path) -> Result<Vec<u8>> {
        self.read(path)?.ok_or_else(|| {
            Error::new(format!("the dev container needs {}, which is missing", path.display()))
                .hint("check its path; a file that is hidden or outside the project cannot be used")
        })
    }
}

impl ProjectFiles for MaskedFiles {
    fn root(&self) -> &Path {
        &self.root
    }

    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.tree.read(path, MAX_FILE_BYTES).cannot_at("read", path).map_err(|error| {
            error.hint("each of a dev container's files must be a plain file of at most 1MiB")
        })
    }

    fn exists(&self, path: &Path) -> bool {
        self.tree.resolve(path).is_ok_and(|real| real.is_some())
    }

    fn names(&self, folder: &Path) -> Vec<String> {
        let tree = &self.tree;
        let Ok(Some(real)) = tree.resolve(folder) else { return Vec::new() };
        let names = tree.names(&real).unwrap_or_default();
        names.into_iter().filter_map(|name| name.into_string().ok()).collect()
    }
}
