//! Remembers where the programs on `PATH` lead, for as long as nothing on the way changes.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use common::{
    record::{self, Durability, Record},
    time::now_millis,
};
use serde::{Deserialize, Serialize};

use super::follower::Found;

/// A second change so soon after another may leave a file's time as it is.
const CLOCK_TICK_SECONDS: i64 = 2;

/// An inode's number and the time of its last change, or `None` where there is no file.
type Stamp = Option<(u64, i64, i64)>;

#[derive(Serialize, Deserialize)]
struct Cache {
    /// The paths that the search was given.
    inputs: Vec<PathBuf>,
    /// The paths that it consulted, as they were then.
    stamps: BTreeMap<PathBuf, Stamp>,
    found: Found,
}

impl Record for Cache {
    const VERSION: u32 = 1;
}

/// Returns the result that `file` has for these inputs, if it still holds.
pub(super) fn load(file: &Path, inputs: &[PathBuf]) -> Option<Found> {
    let cache: Cache = record::load(file).ok()??;
    let is_current =
        cache.inputs == inputs && cache.stamps.iter().all(|(path, known)| stamp(path) == *known);
    is_current.then_some(cache.found)
}

/// Stores a result if it can, and hands it back.
pub(super) fn save(
    file: &Path,
    inputs: Vec<PathBuf>,
    consulted: impl Iterator<Item = PathBuf>,
    found: Found,
) -> Found {
    let stamps = consulted.map(|path| (path.clone(), stamp(&path))).collect();
    let cache = Cache { inputs, stamps, found };
    let settled = (now_millis() / 1000) as i64 - CLOCK_TICK_SECONDS;
    if cache.stamps.values().flatten().all(|(_, seconds, _)| *seconds < settled) {
        let _ = record::save(file, &cache, Durability::Cached);
    }
    cache.found
}

fn stamp(path: &Path) -> Stamp {
    let file = path.symlink_metadata().ok()?;
    Some((file.ino(), file.ctime(), file.ctime_nsec()))
}
