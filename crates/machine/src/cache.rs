//! The folder that keeps what was fetched or built.
//!
//! It holds `packages/NAME` for each bundle, `boot/KEY` for each kernel and boot program, and
//! `found/KEY.json` for each request. A folder is filled as `draft`, and then renamed. Whoever writes
//! holds the lock on the file `lock`, and whoever uses the cache holds a shared lock on the folder.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use common::{Context, Result, random, record};

pub(crate) const PACKAGES: &str = "packages";
pub(crate) const BOOT: &str = "boot";
pub(crate) const FOUND: &str = "found";
const DRAFT: &str = "draft";
/// Bundles that were replaced, and that a running machine may still use.
const RETIRED: &str = "retired";
const LOCK: &str = "lock";

/// Keeps [`remove_unused`] from emptying the cache, until the result is dropped.
pub fn hold(cache: &Path) -> Result<File> {
    record::private_folder(cache)?;
    let folder = File::open(cache).cannot_at("open", cache)?;
    folder.lock_shared().cannot_at("lock", cache)?;
    Ok(folder)
}

/// Empties the cache, unless a machine is using it. The next start fetches what it needs again.
pub fn remove_unused(cache: &Path) -> Result<()> {
    let Ok(folder) = File::open(cache) else { return Ok(()) };
    if folder.try_lock().is_err() {
        return Ok(());
    }
    let draft = cache.join(DRAFT);
    remove(&draft)?;
    for name in [FOUND, BOOT, PACKAGES, RETIRED] {
        // A removal that is cut short must not leave half of a bundle in its place.
        match fs::rename(cache.join(name), &draft) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            moved => moved.cannot_at("remove", cache.join(name))?,
        }
        remove(&draft)?;
    }
    Ok(())
}

/// Lists the folders of the bundles that have been fetched.
pub(crate) fn bundles(cache: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.join(PACKAGES)).into_iter().flatten().flatten();
    let mut bundles: Vec<_> = entries.map(|entry| entry.path()).collect();
    bundles.sort();
    bundles
}

/// Derives a file's name from everything that decides its content.
pub(crate) fn key(inputs: &str, boot_program: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(blake3::hash(boot_program).as_bytes());
    hasher.update(inputs.as_bytes());
    hasher.finalize().to_hex()[..32].to_owned()
}

/// The right to change the cache.
pub(crate) struct Writer<'a> {
    cache: &'a Path,
    _lock: File,
}

impl<'a> Writer<'a> {
    /// Waits until no other process is changing the cache.
    pub(crate) fn lock(cache: &'a Path) -> Result<Self> {
        let path = cache.join(LOCK);
        let lock = record::private_file().create(true).open(&path).cannot_at("open", &path)?;
        lock.lock().cannot_at("lock", &path)?;
        for name in [PACKAGES, BOOT, FOUND, RETIRED] {
            record::private_folder(&cache.join(name))?;
        }
        Ok(Self { cache, _lock: lock })
    }

    /// Makes the folder `target` whole or not at all, in place of any earlier one.
    ///
    /// `fill` is given the empty folder to fill, and a second one for its temporary files.
    pub(crate) fn create(
        &self,
        target: &Path,
        fill: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<()> {
        let draft = self.cache.join(DRAFT);
        remove(&draft)?;
        let (content, temporary) = (draft.join("content"), draft.join("temporary"));
        record::private_folder(&content)?;
        record::private_folder(&temporary)?;
        let created = fill(&content, &temporary).and_then(|()| self.publish(&content, target));
        let removed = remove(&draft);
        created.and(removed)
    }

    fn publish(&self, content: &Path, target: &Path) -> Result<()> {
        sync_tree(content).cannot_at("write", content)?;
        if target.exists() {
            let retired = self.cache.join(RETIRED).join(random::hex::<8>().cannot("make a name")?);
            fs::rename(target, retired).cannot_at("replace", target)?;
        }
        fs::rename(content, target).cannot_at("create", target)
    }
}

/// Puts a folder's files on the disk, so that a power cut cannot leave empty ones under its name.
fn sync_tree(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() {
            sync_tree(&entry.path())?;
        } else if kind.is_file() {
            File::open(entry.path())?.sync_all()?;
        }
    }
    Ok(())
}

fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.cannot_at("remove", folder),
    }
}

#[cfg(test)]
mod tests {
    use common::Error;

    use super::*;

    fn write(text: &str) -> impl FnOnce(&Path, &Path) -> Result<()> {
        move |folder, _| fs::write(folder.join("file"), text).cannot("write")
    }

    #[test]
    fn a_failed_fill_keeps_the_old_folder_and_only_an_unused_cache_is_emptied() {
        let scratch = tempfile::tempdir().unwrap();
        let cache = scratch.path();
        let bundle = cache.join(PACKAGES).join("a");
        let held = hold(cache).unwrap();
        let writer = Writer::lock(cache).unwrap();
        writer.create(&bundle, write("first")).unwrap();
        writer.create(&bundle, write("second")).unwrap();
        let failing =
            |folder: &Path, other: &Path| write("third")(folder, other).and(Err(Error::new("no")));
        writer.create(&bundle, failing).unwrap_err();
        remove_unused(cache).unwrap();
        assert_eq!(fs::read_to_string(bundle.join("file")).unwrap(), "second");

        held.unlock().unwrap();
        remove_unused(cache).unwrap();
        assert_eq!(fs::read_dir(cache).unwrap().count(), 1);
        assert!(bundles(cache).is_empty());
    }
}
