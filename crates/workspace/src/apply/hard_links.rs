//! Finds the hard links that an apply will break.
//!
//! A file is replaced by a rename, so its other names keep the old content. They are not given the
//! new one, because nobody has reviewed a change to them.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::plan::Plan;
use crate::{changes::change::Ignored, fs::entry::Kind, snapshot::writer::LARGE_FILE_BYTES};

/// The search for other names looks at no more files than this.
const MAX_SEARCHED_FILES: usize = 200_000;

/// A file that will no longer be one with its other names.
#[derive(Clone, Debug)]
pub struct BrokenLink {
    /// The path that is replaced, relative to the project.
    pub path: PathBuf,
    /// One of its other names, if the project has one.
    pub other_name: Option<PathBuf>,
}

/// The device and the inode number, which all names of a file share.
type FileId = (u64, u64);

impl Plan<'_> {
    /// Lists the hard links that carrying this plan out would break.
    pub fn broken_links(&self) -> Vec<BrokenLink> {
        let mut linked = Vec::new();
        for (path, step) in &self.steps {
            let is_replaced =
                step.before.is_some_and(|before| before.kind == Kind::File) && step.after.is_some();
            if is_replaced
                && let Ok(file) = self.root.join(path).symlink_metadata()
                && file.nlink() > 1
            {
                linked.push((path, file));
            }
        }
        if linked.is_empty() {
            return Vec::new();
        }

        let mut names = linked.iter().map(|(_, file)| (file_id(file), Vec::new())).collect();
        find_names(&self.root, &mut names);
        let mut broken = Vec::new();
        for (path, file) in linked {
            let other_name = names[&file_id(&file)].iter().find(|name| *name != path).cloned();
            let is_ignored = self.set.find(path).is_none_or(|change| change.ignored != Ignored::No);
            let may_be_linked_by_snapshot = is_ignored || file.len() >= LARGE_FILE_BYTES;
            if other_name.is_some() || !may_be_linked_by_snapshot {
                broken.push(BrokenLink { path: path.clone(), other_name });
            }
        }
        broken
    }
}

fn file_id(file: &fs::Metadata) -> FileId {
    (file.dev(), file.ino())
}

/// Adds to each file's list the names that it has beneath `root`.
fn find_names(root: &Path, names: &mut HashMap<FileId, Vec<PathBuf>>) {
    let mut pending = vec![PathBuf::new()];
    let mut searched = 0;
    while searched < MAX_SEARCHED_FILES
        && let Some(folder) = pending.pop()
    {
        let Ok(entries) = fs::read_dir(root.join(&folder)) else { continue };
        for entry in entries.flatten() {
            searched += 1;
            let Ok(file) = entry.metadata() else { continue };
            if file.is_dir() {
                pending.push(folder.join(entry.file_name()));
            } else if let Some(list) = names.get_mut(&file_id(&file)) {
                list.push(folder.join(entry.file_name()));
            }
        }
    }
}
