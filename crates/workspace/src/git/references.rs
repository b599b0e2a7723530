//! A repository's HEAD, branches, tags and stashes, read from a view without running git.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{is_object_id, setting};
use crate::{Kind, Project, View};

const LARGEST_FILE: u64 = 64 << 20;
const DEEPEST: usize = 32;
pub(super) const HEAD: &str = "HEAD";

/// Where a repository is on the host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// Relative to the project.
    pub worktree: PathBuf,
    pub git_folder: PathBuf,
    pub(super) common: PathBuf,
}

impl Location {
    /// The repository that a git folder, given as a path in a layer, belongs to.
    pub(super) fn of(folder: &Path, project: &Project, view: &View) -> Option<Self> {
        let path = project.host_path(folder)?;
        if let Some(main) =
            project.repository.as_ref().filter(|main| main.own == path || main.common == path)
        {
            return Some(Self {
                worktree: PathBuf::new(),
                git_folder: main.own.clone(),
                common: main.common.clone(),
            });
        }
        // Other worktrees' folders have a HEAD, but no config.
        let config = read(view, &folder.join("config"))?;
        let worktree = setting(&config, "core.worktree")
            .map_or_else(|| "..".into(), |path| path.to_path_lossy().into_owned());
        let worktree =
            crate::normalize(&path.join(worktree)).strip_prefix(&project.root).ok()?.to_owned();
        Some(Self { worktree, git_folder: path.clone(), common: path })
    }
}

#[derive(Default)]
pub(super) struct References {
    /// The branch that is checked out, or `HEAD` when none is.
    pub current: Option<String>,
    /// Full names. A stash is `refs/stash/ID`, and a detached head `HEAD`.
    pub tips: BTreeMap<String, String>,
}

impl References {
    pub(super) fn read(view: &View, location: &Location, project: &Project) -> io::Result<Self> {
        let in_layer = |path: &Path| project.layer_path(path).ok_or(io::ErrorKind::NotFound);
        let (own, common) = (in_layer(&location.git_folder)?, in_layer(&location.common)?);
        if view.stat(&common.join("reftable"))?.is_some() {
            return Err(io::Error::other(
                "it keeps its references in a reftable, which cofferdam cannot read",
            ));
        }
        let mut found = Self::default();
        for line in read(view, &common.join("packed-refs")).unwrap_or_default().lines() {
            line.split_once_str(" ").into_iter().for_each(|(id, name)| found.add(name, id));
        }
        for kind in ["refs/heads", "refs/tags"] {
            found.add_loose(view, &common, kind.as_ref())?;
        }
        for line in read(view, &common.join("logs/refs/stash")).unwrap_or_default().lines() {
            let id = line.fields().nth(1).unwrap_or_default();
            found.add(&[b"refs/stash/", &id[..id.len().min(12)]].concat(), id);
        }
        let head = read(view, &own.join(HEAD)).unwrap_or_default();
        found.add(HEAD.as_bytes(), head.trim());
        found.current = match head.trim().strip_prefix(b"ref: ") {
            Some(branch) => branch
                .to_str()
                .ok()
                .filter(|name| name.starts_with("refs/heads/") && is_valid(name))
                .map(str::to_owned),
            None => found.tips.contains_key(HEAD).then(|| HEAD.to_owned()),
        };
        Ok(found)
    }

    fn add_loose(&mut self, view: &View, common: &Path, folder: &Path) -> io::Result<()> {
        let merged = view.folder(&common.join(folder))?;
        for name in merged.names()? {
            let path = folder.join(&name);
            match merged.entry(&name)?.map(|entry| entry.kind) {
                Some(Kind::Folder) if path.iter().count() < DEEPEST => {
                    self.add_loose(view, common, &path)?
                }
                _ => self.add(
                    path.as_os_str().as_encoded_bytes(),
                    read(view, &common.join(&path)).unwrap_or_default().trim(),
                ),
            }
        }
        Ok(())
    }

    /// Both go into git's arguments and input, so both are checked.
    fn add(&mut self, name: &[u8], id: &[u8]) {
        let wanted = |name: &&str| {
            *name == HEAD
                || ["refs/heads/", "refs/tags/", "refs/stash/"]
                    .iter()
                    .any(|kind| name.starts_with(kind))
                    && is_valid(name)
        };
        if let Some(name) = name.to_str().ok().filter(wanted).filter(|_| is_object_id(id)) {
            self.tips.insert(name.to_owned(), id.to_str_lossy().to_lowercase());
        }
    }
}

fn is_valid(name: &str) -> bool {
    gix_index::validate::reference::name(name.into()).is_ok()
}

pub(super) fn read(view: &View, path: &Path) -> Option<Vec<u8>> {
    crate::Entry::of(&view.stat(path).ok()??).filter(|entry| entry.kind == Kind::File)?;
    view.content(path).ok()?.load(LARGEST_FILE).ok()?
}
