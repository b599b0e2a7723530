//! Keeps folder layers between starts, since writing one takes a second or two.
//!
//! An *index* names the layer for one division of the host into parts. A start trusts it if the
//! package databases and a few folders are unchanged, and otherwise surveys the host again. A layer is
//! named by its content, so a survey that finds the same folders writes nothing.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use common::{
    Context, Result,
    record::{self, Durability, Record},
    time::{from_millis, now_millis},
};
use serde::{Deserialize, Serialize};
use workspace::remove_tree;

use super::{
    parts::{Parts, Section},
    stamp::{host_system_stamp, key_of, stamp_of},
    survey::Survey,
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// After this long the host is surveyed again, for the new folders that no stamp tells of.
const MAX_INDEX_AGE: Duration = DAY;
/// An index that has not been renewed for this long is out of use.
const INDEX_LIFETIME: Duration = DAY.saturating_mul(30);
/// A layer has this name while it is being written or removed.
const DRAFT: &str = "draft";
const INDEX_EXTENSION: &str = "json";

/// What the last survey found.
#[derive(Serialize, Deserialize)]
struct Index {
    /// The name of its layer.
    layer: String,
    /// When it was taken, in milliseconds since 1970.
    surveyed: u64,
    /// The stamp of the host's packages, from before the survey.
    packages: String,
    /// The boot in which it was taken, if its layer has not been synced.
    boot: Option<String>,
    #[serde(with = "common::raw_path::list")]
    watched: Vec<PathBuf>,
    /// The stamp of the watched paths.
    stamp: String,
}

impl Record for Index {
    const VERSION: u32 = 1;
}

impl Index {
    /// An index is only a cache, so one that cannot be read counts as missing.
    fn load(path: &Path) -> Option<Self> {
        record::load(path).ok()?
    }

    fn is_younger_than(&self, limit: Duration) -> bool {
        from_millis(self.surveyed).elapsed().is_ok_and(|age| age < limit)
    }

    fn is_up_to_date(&self) -> bool {
        self.is_younger_than(MAX_INDEX_AGE)
            && self.boot.as_ref().is_none_or(|boot| *boot == record::boot_id())
            && self.packages == host_system_stamp()
            && self.stamp == stamp_of(&self.watched)
    }
}

/// A folder layer, which is not removed for as long as this lives.
pub(crate) struct FolderLayer {
    pub(super) path: PathBuf,
    _lock: File,
}

impl FolderLayer {
    /// Returns the layer for the host as it is now, and writes it into `cache` if need be.
    pub(super) fn provide(cache: &Path, parts: &Parts) -> Result<Self> {
        // Another version may put other things into the layer.
        let key = key_of(&(parts, env!("CARGO_PKG_VERSION")));
        let index_path = cache.join(key).with_extension(INDEX_EXTENSION);
        if let Some(layer) = Self::from_index(cache, &index_path) {
            return Ok(layer);
        }
        record::private_folder(cache)?;
        let lock = lock_cache(cache)?;
        // Another start may have done the work meanwhile.
        if let Some(layer) = Self::from_index(cache, &index_path) {
            return Ok(layer);
        }

        let packages = host_system_stamp();
        let survey = Survey::take(parts)?;
        let watched = survey.watched_paths();
        let stamp = stamp_of(&watched);
        // A small layer is written again after each boot sooner than the disk is synced once.
        let boot = (parts.section == Section::Settings).then(record::boot_id);
        let layer = key_of(&(survey.key(), &boot));
        let index = Index { layer, surveyed: now_millis(), packages, boot, watched, stamp };
        let path = cache.join(&index.layer);
        if !path.exists() {
            let draft = write_draft(cache, &survey)?;
            if index.boot.is_none() {
                rustix::fs::syncfs(&lock).cannot_at("sync", cache)?;
            }
            fs::rename(draft, &path).cannot_at("create", &path)?;
        }
        record::save(&index_path, &index, Durability::Cached)?;
        let layer = Self::open(path)?;
        remove_layers(cache, &layers_in_indexes(cache))?;
        Ok(layer)
    }

    fn from_index(cache: &Path, index_path: &Path) -> Option<Self> {
        let index = Index::load(index_path).filter(Index::is_up_to_date)?;
        // It may have been removed before the lock was ours.
        Self::open(cache.join(index.layer)).ok().filter(|layer| layer.path.exists())
    }

    fn open(path: PathBuf) -> Result<Self> {
        let lock = File::open(&path).cannot_at("open", &path)?;
        lock.lock_shared().cannot_at("lock", &path)?;
        Ok(Self { path, _lock: lock })
    }
}

/// Removes every folder layer in `cache` that no running sandbox has mounted.
pub fn remove_unused_folder_layers(cache: &Path) -> Result<()> {
    if !cache.exists() {
        return Ok(());
    }
    let _lock = lock_cache(cache)?;
    remove_layers(cache, &[])
}

/// Only the holder of this lock may add or remove a layer.
fn lock_cache(cache: &Path) -> Result<File> {
    let lock = File::open(cache).cannot_at("open", cache)?;
    lock.lock().cannot_at("lock", cache)?;
    Ok(lock)
}

/// Writes a layer under a name that no start trusts, and returns its path.
fn write_draft(cache: &Path, survey: &Survey) -> Result<PathBuf> {
    let draft = cache.join(DRAFT);
    remove_tree(&draft)?;
    fs::create_dir(&draft).cannot_at("create", &draft)?;
    if let Err(error) = survey.write(&draft) {
        remove_tree(&draft)?;
        return Err(error);
    }
    Ok(draft)
}

/// Returns the layers that the indexes name, and removes the indexes that are out of use.
fn layers_in_indexes(cache: &Path) -> Vec<PathBuf> {
    let mut layers = Vec::new();
    for path in paths_in(cache).into_iter().filter(|path| path.is_file()) {
        match Index::load(&path).filter(|index| index.is_younger_than(INDEX_LIFETIME)) {
            Some(index) => layers.push(cache.join(index.layer)),
            None => drop(fs::remove_file(path)),
        }
    }
    layers
}

/// Removes the layers that are neither `kept` nor mounted.
fn remove_layers(cache: &Path, kept: &[PathBuf]) -> Result<()> {
    let draft = cache.join(DRAFT);
    remove_tree(&draft)?;
    for path in paths_in(cache).into_iter().filter(|path| path.is_dir() && !kept.contains(path)) {
        let lock = File::open(&path).cannot_at("open", &path)?;
        if lock.try_lock().is_ok() {
            fs::rename(&path, &draft).cannot_at("remove", &path)?;
            remove_tree(&draft)?;
        }
    }
    Ok(())
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
