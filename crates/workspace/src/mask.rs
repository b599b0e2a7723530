//! One sandbox's layer over the shared snapshot: hidden paths are left out, and secrets are masked.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use common::{Context, Error, Result};
use gix_ignore::glob::{Pattern, pattern::Mode};
use policy::Placeholders;

use crate::{
    LayerId, Project, Snapshot, Store, TREE, View,
    content::Content,
    folder::times_of,
    git::{self, Files, Ignores},
    layer,
    secrets::Holding,
    view::Merged,
};

/// Patterns as in `.gitignore`, with no negation.
#[derive(Default)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a String>) -> Self {
        Self(
            texts
                .into_iter()
                .filter_map(|text| Pattern::from_bytes_without_negation(text.as_bytes()))
                .collect(),
        )
    }

    /// Whether the path, or a folder above it, is matched.
    pub fn cover(&self, path: &Path, is_folder: bool) -> bool {
        let named = path.ancestors().filter(|path| !path.as_os_str().is_empty());
        named.enumerate().any(|(up, path)| self.name(path, is_folder || up > 0))
    }

    pub(crate) fn name(&self, path: &Path, is_folder: bool) -> bool {
        self.0.iter().any(|pattern| git::matches(pattern, path, is_folder))
    }

    /// `*.key` or `config` is not meant for git's own files, unless a pattern says so.
    fn name_git(&self) -> bool {
        self.0.iter().any(|pattern| pattern.text.windows(5).any(|part| part == b".git/"))
    }

    /// False only if nothing in this folder can match, so that it need not be read.
    pub(crate) fn may_match_within(&self, folder: &Path) -> bool {
        let folder = [folder.as_os_str().as_bytes(), b"/"].concat();
        self.0.iter().any(|pattern| {
            let anchored =
                pattern.mode.contains(Mode::ABSOLUTE) || !pattern.mode.contains(Mode::NO_SUB_DIR);
            let literal = &pattern.text[..pattern.first_wildcard_pos.unwrap_or(pattern.text.len())];
            !anchored || literal.starts_with(&folder) || folder.starts_with(literal)
        })
    }
}

pub struct Masking {
    pub hide: Patterns,
    pub reveal: Patterns,
    pub placeholders: Placeholders,
}

/// What a sandbox gets of a file that holds secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    Masked,
    Revealed,
    Nothing,
}

impl Masking {
    /// `path` is one of a snapshot's `withheld`. `None` if it is hidden, or has gone.
    pub fn shown(&self, project: &Project, path: &Path) -> Option<Shown> {
        self.copy_of(project, path).map(|(shown, ..)| shown)
    }

    fn copy_of(
        &self,
        project: &Project,
        path: &Path,
    ) -> Option<(Shown, Content, rustix::fs::Stat)> {
        let within =
            path.strip_prefix(TREE).ok().filter(|path| path.iter().all(|part| part != ".git"));
        if path.strip_prefix(TREE).is_ok_and(|path| {
            self.hide.cover(path, false)
                && (within.is_some()
                    || self.hide.name_git()
                    || path.parent().is_some_and(|folder| self.hide.cover(folder, true)))
        }) {
            return None;
        }
        let file = project.read_withheld(path)?;
        Some(match file.holding {
            Some(_) if within.is_some_and(|path| self.reveal.cover(path, false)) => {
                (Shown::Revealed, file.content, file.stat)
            }
            Some(Holding::Mixed(mixed)) => {
                (Shown::Masked, Content::Bytes(mixed.masked(&self.placeholders, b"")), file.stat)
            }
            _ => (Shown::Nothing, file.content, file.stat),
        })
    }
}

#[derive(Default)]
pub struct Mask {
    /// To lay over the snapshot. `None` if there is nothing to hide or mask.
    pub layer: Option<LayerId>,
    /// The files that are all secret, relative to the project.
    pub left_out: Vec<PathBuf>,
}

impl Store {
    pub fn mask(&self, project: &Project, snapshot: &Snapshot, masking: &Masking) -> Result<Mask> {
        let hide = &masking.hide;
        if hide.0.is_empty() && snapshot.left_out.is_empty() && snapshot.withheld.is_empty() {
            return Ok(Mask::default());
        }
        let view = self.view(&snapshot.layers)?;
        let copies: Vec<_> =
            snapshot.withheld.iter().map(|path| (path, masking.copy_of(project, path))).collect();
        let altered =
            copies.iter().filter(|(_, copy)| !matches!(copy, Some((Shown::Revealed, ..))));
        let altered: Vec<_> = altered
            .filter_map(|(path, _)| Some(path.strip_prefix(TREE).ok()?.to_owned()))
            .collect();
        let (left_out, copies): (Vec<_>, Vec<_>) = copies
            .into_iter()
            .filter_map(|(path, copy)| Some((path, copy?)))
            .partition(|(_, (shown, ..))| *shown == Shown::Nothing);
        let left_out = left_out
            .iter()
            .map(|(path, _)| path.strip_prefix(TREE).unwrap_or(path).into())
            .collect();
        let mut hidden = Vec::new();
        if !hide.0.is_empty() {
            view.folder(TREE.as_ref())
                .and_then(|tree| find_hidden(&tree, Path::new(""), hide, &mut hidden))
                .cannot("find the hidden files")?;
        }
        let absent =
            hidden.iter().chain(&altered).chain(snapshot.left_out.iter().map(|left| &left.path));
        let indexes = marked_indexes(project, &view, absent)?;
        if hidden.is_empty() && indexes.is_empty() && copies.is_empty() {
            return Ok(Mask { layer: None, left_out });
        }
        let write = || {
            let (id, layer) = self.new_layer()?;
            let mut mask = layer::Builder::new(layer);
            for path in &hidden {
                mask.put(&Path::new(TREE).join(path), layer::make_whiteout)?;
            }
            let is_hidden = |path: &Path| {
                hidden.iter().any(|hidden| path.starts_with(Path::new(TREE).join(hidden)))
            };
            for (path, bytes) in indexes.iter().filter(|(path, _)| !is_hidden(path)) {
                mask.put(path, |folder, name| {
                    let mut file = folder.create_file(name)?;
                    file.write_all(bytes)?;
                    // git rereads the files that are as new as its index.
                    view.stat(path)?
                        .map_or(Ok(()), |old| Ok(rustix::fs::futimens(file, &times_of(&old))?))
                })?;
            }
            for (path, (_, content, stat)) in &copies {
                mask.put(path, |folder, name| {
                    let file = folder.create_file(name)?;
                    content.copy_to(&file)?;
                    rustix::fs::fchmod(
                        &file,
                        rustix::fs::Mode::from_raw_mode(stat.st_mode & 0o777),
                    )?;
                    Ok(rustix::fs::futimens(file, &times_of(stat))?)
                })?;
            }
            mask.finish(&view).map(|()| id)
        };
        Ok(Mask { layer: Some(write().cannot("hide files from the sandbox")?), left_out })
    }
}

fn find_hidden(
    folder: &Merged,
    path: &Path,
    hide: &Patterns,
    hidden: &mut Vec<PathBuf>,
) -> io::Result<()> {
    for name in folder.names()? {
        let (Some(entry), path) = (folder.entry(&name)?, path.join(&name)) else { continue };
        if hide.name(&path, entry.is_folder()) {
            hidden.push(path);
        } else if entry.is_folder()
            && hide.may_match_within(&path)
            && (name != ".git" || hide.name_git())
        {
            find_hidden(&folder.child(&name)?, &path, hide, hidden)?;
        }
    }
    Ok(())
}

/// Without skip-worktree, `git commit -a` would record an absent file as deleted, and placeholders.
fn marked_indexes<'a>(
    project: &Project,
    view: &View,
    absent: impl Iterator<Item = &'a PathBuf>,
) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut ignores = Ignores::new(project, Files::View(view), &[]);
    let mut by_repository = BTreeMap::new();
    for path in absent {
        let repository = ignores.repository_of(path);
        let within = path.strip_prefix(&repository.worktree).unwrap_or(path);
        by_repository
            .entry(repository.worktree.clone())
            .or_insert((repository, HashSet::new()))
            .1
            .insert(within);
    }
    let mut indexes = Vec::new();
    for (repository, paths) in by_repository.into_values() {
        let index_path = repository
            .git_folder
            .as_ref()
            .and_then(|folder| project.layer_path(&folder.join("index")));
        let Some(index_path) = index_path.filter(|path| matches!(view.stat(path), Ok(Some(_))))
        else {
            continue;
        };
        let index = ignores.index_of(&repository).ok_or_else(|| {
            Error::new("cannot hide files: git's index is split or damaged")
                .hint("run `git update-index --no-split-index`")
        })?;
        let marked = index.skipping(|path| path.ancestors().any(|path| paths.contains(path)));
        indexes.extend(
            marked.cannot("mark hidden files in git's index")?.map(|bytes| (index_path, bytes)),
        );
    }
    Ok(indexes)
}
