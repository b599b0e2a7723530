//! Finds the project: the top of the git worktree, or else the folder itself.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use common::{Context, Error, Result};

use super::git_files::{config_value, pointer_target};
use crate::layers::format::{GIT, TREE};

/// No file that is read to find a repository is this large.
const MAX_GIT_FILE_BYTES: u64 = 1 << 20;
const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
const POINTER_NOT_FOLLOWED: &str =
    ".git leads to a repository that does not point back here, so git has none inside";

/// The folder that a sandbox gets a copy of, and its git repository if it has one.
#[derive(Clone, Debug)]
pub struct Project {
    /// The project's top folder, as an absolute path with no link in it.
    pub root: PathBuf,
    pub(crate) repository: Option<Repository>,
    /// A message that tells the user why a `.git` file was not followed.
    pub notice: Option<String>,
}

/// The git folders of a project. The two differ only for a linked worktree.
#[derive(Clone, Debug)]
pub(crate) struct Repository {
    /// The folder with this worktree's HEAD and index.
    pub own: PathBuf,
    /// The folder with the objects and the branches.
    pub common: PathBuf,
}

impl Project {
    /// Finds the project that `start` lies in. `home` is the user's home, and must be canonical.
    pub fn find(start: &Path, home: &Path) -> Result<Self> {
        let start = start.canonicalize().cannot_at("find", start)?;
        // A dotfiles repository in the home does not make every folder beneath it one project.
        let mut candidates = start.ancestors().take_while(|folder| !is_too_wide(folder, home));
        let root = candidates.find(|folder| has_repository(folder)).unwrap_or(&start);
        check_root(root, home)?;
        Ok(Self::at(root))
    }

    /// Takes a folder that is known to be a project's top. It need not exist any more.
    pub fn at(root: &Path) -> Self {
        let mut project = Self::plain(root);
        let dot_git = root.join(".git");
        match fs::symlink_metadata(&dot_git) {
            Ok(found) if found.is_dir() => {
                project.repository = Some(Repository { own: dot_git.clone(), common: dot_git });
            }
            Ok(_) => match follow_pointer(root) {
                Some(repository) => project.repository = Some(repository),
                None => project.notice = Some(POINTER_NOT_FOLLOWED.to_owned()),
            },
            Err(_) => {}
        }
        project
    }

    /// Describes a project of another machine, by its paths there. Nothing is read.
    pub fn elsewhere(root: &Path, outer_repository: Option<&Path>) -> Self {
        let repository =
            outer_repository.map(|path| Repository { own: path.into(), common: path.into() });
        Self { repository, ..Self::plain(root) }
    }

    /// Says whether an absolute path lies in the project, or in its repository.
    pub fn contains(&self, path: &Path) -> bool {
        self.layer_path(path).is_some()
    }

    /// Takes a folder as a project, without looking for its repository.
    pub(crate) fn plain(root: &Path) -> Self {
        Self { root: root.to_owned(), repository: None, notice: None }
    }

    /// Returns the repository of a linked worktree or submodule, if it lies outside the project.
    pub fn outer_repository(&self) -> Option<&Path> {
        let common = &self.repository.as_ref()?.common;
        if common.starts_with(&self.root) { None } else { Some(common) }
    }

    /// Returns the host's absolute path for a layer path.
    pub(crate) fn host_path(&self, layer_path: &Path) -> Option<PathBuf> {
        if let Ok(within) = layer_path.strip_prefix(TREE) {
            return Some(self.root.join(within));
        }
        let within = layer_path.strip_prefix(GIT).ok()?;
        Some(self.outer_repository()?.join(within))
    }

    /// Returns the layer path for an absolute path of the host, if layers have a place for it.
    pub(crate) fn layer_path(&self, host_path: &Path) -> Option<PathBuf> {
        if let Ok(within) = host_path.strip_prefix(&self.root) {
            return Some(Path::new(TREE).join(within));
        }
        let within = host_path.strip_prefix(self.outer_repository()?).ok()?;
        Some(Path::new(GIT).join(within))
    }
}

/// Says whether a folder is `/tmp`, the home, or above the home.
fn is_too_wide(folder: &Path, home: &Path) -> bool {
    home.starts_with(folder) || folder == Path::new("/tmp")
}

/// Refuses a folder that would show a sandbox far more than one project.
fn check_root(root: &Path, home: &Path) -> Result<()> {
    let is_kernel_folder = KERNEL_FOLDERS.iter().any(|folder| root == Path::new(folder));
    if !is_too_wide(root, home) && !is_kernel_folder {
        return Ok(());
    }
    let what = if root == home { "your home folder" } else { "too much of this machine" };
    Err(Error::new(format!("{} is {what}, and cannot be a project", root.display()))
        .hint("change to the project's own folder and try again"))
}

fn has_repository(folder: &Path) -> bool {
    let Ok(found) = fs::symlink_metadata(folder.join(".git")) else { return false };
    // As with git, another user's `.git` in a shared parent folder must not capture this one.
    let user = rustix::process::geteuid();
    let is_trusted = user.is_root() || found.uid() == user.as_raw();
    is_trusted && (!found.is_dir() || folder.join(".git/HEAD").exists())
}

/// Finds the repository that a `.git` file points to, if that repository points back at `root`.
/// The file can name any folder, and following it blindly would copy that folder into the sandbox.
fn follow_pointer(root: &Path) -> Option<Repository> {
    let dot_git = root.join(".git");
    let own = pointer_target(root, &read_small_file(&dot_git)?)?.canonicalize().ok()?;
    let resolve = |text: &[u8]| own.join(OsStr::from_bytes(text.trim_ascii())).canonicalize().ok();

    let Some(common) = read_small_file(&own.join("commondir")) else {
        // A submodule's repository names its worktree in its config.
        let worktree = config_value(&read_small_file(&own.join("config"))?, "core.worktree")?;
        if resolve(&worktree)? != root {
            return None;
        }
        return Some(Repository { common: own.clone(), own });
    };
    // A linked worktree's git folder lies inside its repository. One that the project brought
    // along does not.
    let common = resolve(&common)?;
    if own.parent() != Some(&common.join("worktrees")) {
        return None;
    }
    if resolve(&read_small_file(&own.join("gitdir"))?)? != dot_git {
        return None;
    }
    Some(Repository { own, common })
}

fn read_small_file(path: &Path) -> Option<Vec<u8>> {
    let found = fs::symlink_metadata(path).ok()?;
    if !found.is_file() || found.len() >= MAX_GIT_FILE_BYTES {
        return None;
    }
    fs::read(path).ok()
}
