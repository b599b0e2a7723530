//! Where a dev container expects the project.
//!
//! A sandbox has the project at the path that it has on the host. So each other path at which the file
//! would mount a part of the project becomes a link to that part.

use std::path::{Component, Path, PathBuf};

use common::Result;

use crate::{document::Node, fields::Reader, location::project_path, variables::last_name};

/// A folder of the project that the file wants at some path in the container.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mount {
    /// The folder, relative to the project's root.
    pub source: PathBuf,
    pub target: PathBuf,
}

impl Mount {
    /// Returns the mount of `source`, as it was written in a file in `folder`. It is `None` unless that
    /// lies in the project at `root`, and `target` is a plain, absolute path.
    pub(crate) fn new(root: &Path, folder: &Path, source: &str, target: &str) -> Option<Self> {
        Some(Self { source: project_path(root, folder, source)?, target: plain_path(target)? })
    }
}

/// The project's place in a dev container.
#[derive(Clone, Debug, PartialEq)]
pub struct Workspace {
    /// The folder in which life-cycle commands run, relative to the project's root.
    pub folder: PathBuf,
    /// Each path in the container that should lead into the project, with where it leads from the root.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Workspace {
    /// Works it out from the `mounts` that the file gives, and its `workspaceFolder`. `opened` is the
    /// folder that the file describes, within the project at `root`.
    pub(crate) fn new(
        root: &Path,
        opened: &Path,
        mut mounts: Vec<Mount>,
        workspace_folder: Option<&str>,
    ) -> Self {
        if mounts.is_empty() {
            let target = Path::new("/workspaces").join(last_name(root));
            mounts.push(Mount { source: PathBuf::new(), target });
        }
        mounts.push(Mount { source: PathBuf::new(), target: root.into() });

        let mut folder = opened.to_owned();
        if let Some(wanted) = workspace_folder.and_then(plain_path) {
            let around = mounts.iter().filter(|mount| wanted.starts_with(&mount.target));
            match around.max_by_key(|mount| &mount.target) {
                Some(Mount { source, target }) => {
                    let rest = wanted.strip_prefix(target).unwrap_or(&wanted);
                    folder = source.components().chain(rest.components()).collect();
                }
                // The file counts on a mount that is not made here, or on another name for the clone.
                None => mounts.push(Mount { source: opened.into(), target: wanted }),
            }
        }

        // The outermost of nested mounts is kept, since no link can be made within a link.
        mounts.sort_by(|a, b| a.target.cmp(&b.target));
        mounts.retain(|mount| !overlaps(&mount.target, root));
        mounts.dedup_by(|later, earlier| later.target.starts_with(&earlier.target));
        let links = mounts.into_iter().map(|mount| (mount.target, mount.source)).collect();
        Self { folder, links }
    }
}

fn overlaps(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// Returns an absolute path that has no `..`, and is not the root.
fn plain_path(text: &str) -> Option<PathBuf> {
    let path: PathBuf = Path::new(text).components().collect();
    let has_dots = path.components().any(|part| part == Component::ParentDir);
    (path.is_absolute() && !has_dots && path.parent().is_some()).then_some(path)
}

/// Reads `workspaceMount`, which has the form of Docker's `--mount`.
pub(crate) fn read_workspace_mount(node: &Node, reader: &mut Reader<'_>) -> Result<Option<Mount>> {
    let text = reader.text(node)?;
    let option = |keys: &[&str]| {
        let mut options = text.split(',').filter_map(|option| option.trim().split_once('='));
        options.find(|(key, _)| keys.contains(key)).map_or("", |(_, value)| value)
    };
    let source = option(&["source", "src"]);
    let target = option(&["target", "destination", "dst"]);
    let mount = Mount::new(reader.root, Path::new(""), source, target);
    let mount = mount.filter(|_| source.starts_with('/'));
    if mount.is_none() && !text.is_empty() {
        reader.ignore(node, "workspaceMount", "it mounts something other than the project");
    }
    Ok(mount)
}
