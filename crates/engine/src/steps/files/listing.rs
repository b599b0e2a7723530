//! A list of the files, links and folders that a step takes from a tree.

use std::{
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use rustix::fs::{FileType, Stat};
use workspace::overlay::file_type;

use crate::host::source_tree::SourceTree;

const MAX_ITEMS: usize = 1_000_000;
/// Each folder on the way down is held open in each layer.
const MAX_DEPTH: usize = 128;
/// A file that was changed less long ago may change again and keep its times, which are coarse.
const SETTLING_SECONDS: i64 = 2;

/// What is taken from a tree. A folder comes before what it holds.
#[derive(Default)]
pub(in crate::steps) struct Listing {
    pub items: Vec<Item>,
}

/// One file, link or folder.
pub(in crate::steps) struct Item {
    /// Its path in the tree, with no link in it.
    pub source: PathBuf,
    /// Its path relative to where it is copied to.
    pub name: PathBuf,
    pub stat: Stat,
    /// Whether a source names it, and not only a folder above it.
    pub is_named: bool,
}

/// How a path is left out.
pub(in crate::steps) enum Skip {
    /// With all that is beneath it.
    All,
    /// While something beneath it may still be taken.
    Itself,
}

impl Listing {
    /// Adds what is at `source` under a `name`, with all beneath it but what `skip` leaves out.
    pub(in crate::steps) fn add(
        &mut self,
        tree: &SourceTree,
        source: &Path,
        name: &Path,
        skip: &dyn Fn(&Path) -> Option<Skip>,
    ) -> io::Result<()> {
        let mut pending = vec![(source.to_owned(), name.to_owned())];
        while let Some((path, name)) = pending.pop() {
            let skipped = skip(&path);
            if matches!(skipped, Some(Skip::All)) {
                continue;
            }
            if self.items.len() >= MAX_ITEMS || path.iter().count() > MAX_DEPTH {
                return Err(io::Error::other("there are too many files, or they lie too deep"));
            }
            let is_top = path.as_os_str().is_empty();
            let stat = if is_top { None } else { tree.stat(&path)? };
            if is_top || stat.is_some_and(|stat| file_type(&stat).is_dir()) {
                let children = tree.names(&path)?.into_iter().rev();
                pending.extend(children.map(|child| (path.join(&child), name.join(&child))));
            }
            if let Some(stat) = stat.filter(can_be_copied)
                && skipped.is_none()
            {
                self.items.push(Item { is_named: path == source, source: path, name, stat });
            }
        }
        Ok(())
    }

    /// Hashes all that the kernel says about the items, which tells that they are unchanged without
    /// reading them. Returns `None` if one has changed too shortly before `time` for that.
    pub(in crate::steps) fn stamp(&self, time: SystemTime) -> Option<blake3::Hash> {
        let settled_before =
            time.duration_since(UNIX_EPOCH).ok()?.as_secs() as i64 - SETTLING_SECONDS;
        let mut hasher = blake3::Hasher::new();
        for Item { source, name, stat, .. } in &self.items {
            for path in [source, name] {
                hasher.update(path.as_os_str().as_bytes()).update(b"\0");
            }
            hasher.update(&stat.st_mode.to_le_bytes());
            // A folder's own times change with files that are left out, too.
            if file_type(stat).is_dir() {
                continue;
            }
            if stat.st_ctime >= settled_before {
                return None;
            }
            hasher.update(&stat.st_ino.to_le_bytes()).update(&stat.st_size.to_le_bytes());
            hasher.update(&stat.st_ctime.to_le_bytes()).update(&stat.st_ctime_nsec.to_le_bytes());
        }
        Some(hasher.finalize())
    }
}

fn can_be_copied(stat: &Stat) -> bool {
    matches!(file_type(stat), FileType::RegularFile | FileType::Symlink | FileType::Directory)
}
