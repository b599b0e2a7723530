//! Keeps kits in the user's cache.
//!
//! A kit's folder is named by the files that it was made from, and counts only once it has its
//! manifest. Each sandbox that uses it holds a shared lock on it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use common::{
    Context, Error, Result,
    record::{self, Durability},
    stamp::Stamp,
};

use super::{
    build::build,
    manifest::{KitSpec, MOUNTED, Manifest, Portable, slot_folder},
    survey::shebang,
};

const MANIFEST_FILE: &str = "kit.json";
/// It is written anew whenever the host's libraries change.
const LIBRARY_INDEX: &str = "/etc/ld.so.cache";

/// A kit that is in use. It stays in the cache until this is dropped.
pub(crate) struct Kit {
    folder: PathBuf,
    slot: char,
    manifest: Manifest,
    _lock: File,
}

impl Kit {
    /// The folder within a kit that a sandbox sees.
    pub(crate) const MOUNTED: &str = MOUNTED;

    /// Opens the kit for some programs in the cache's folder `kits`. It is made if need be.
    pub(crate) fn open(kits: &Path, spec: &KitSpec<'_>) -> Result<Self> {
        let boot = record::boot_id();
        let sources = sources(spec);
        let name = blake3::hash(format!("{boot} {} {sources:?}", spec.slot).as_bytes()).to_hex();
        let folder = kits.join(&name[..32]);
        if let Some(kit) = Self::find(&folder, spec.slot) {
            return Ok(kit);
        }

        record::private_folder(kits)?;
        let _lock = lock_store(kits)?;
        if let Some(kit) = Self::find(&folder, spec.slot) {
            return Ok(kit);
        }
        remove_kits(kits, |manifest| {
            manifest.boot == boot && manifest.sources.iter().all(Stamp::is_current)
        })?;
        record::private_folder(&folder)?;
        let built = build(&folder, spec).and_then(|manifest| {
            let manifest = Manifest { boot, sources, ..manifest };
            record::save(&folder.join(MANIFEST_FILE), &manifest, Durability::Cached)
        });
        if built.is_err() {
            let _ = workspace::remove_tree(&folder);
        }
        built?;
        Self::find(&folder, spec.slot).ok_or_else(|| {
            Error::new(format!("cannot read {}", folder.display())).hint("try again")
        })
    }

    fn find(folder: &Path, slot: char) -> Option<Self> {
        let lock = File::open(folder).ok()?;
        lock.lock_shared().ok()?;
        let manifest = read_manifest(folder)?;
        Some(Self { folder: folder.to_owned(), slot, manifest, _lock: lock })
    }

    /// Returns its folder on the host.
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns where [`Self::MOUNTED`] must be inside.
    pub(crate) fn folder_inside(&self) -> PathBuf {
        slot_folder(self.slot)
    }

    /// Returns, for each of its programs, how it runs or why it cannot.
    pub(crate) fn programs(&self) -> &[Result<Portable, String>] {
        &self.manifest.programs
    }

    /// Lists the host's files that it has an edited copy of, each with that copy's path within it.
    pub(crate) fn copies(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let current = self.manifest.copies.iter().filter(|copy| copy.original.is_current());
        current.map(|copy| (&*copy.original.path, &*copy.copy))
    }
}

/// Removes the kits that no sandbox is using. A start makes those that it needs again.
pub fn remove_unused_kits(kits: &Path) -> Result<()> {
    if !kits.exists() {
        return Ok(());
    }
    let _lock = lock_store(kits)?;
    remove_kits(kits, |_| false)
}

/// Returns the files that decide what a kit holds.
fn sources(spec: &KitSpec<'_>) -> Vec<Stamp> {
    let mut sources = vec![Stamp::of(LIBRARY_INDEX.as_ref())];
    for program in spec.programs {
        sources.push(Stamp::of(program));
        if let Ok(Some(shebang)) = shebang(program, spec.on_host) {
            sources.push(Stamp::of(&shebang.interpreter));
        }
    }
    sources
}

/// Whoever makes or removes a kit holds this lock.
fn lock_store(kits: &Path) -> Result<File> {
    let folder = File::open(kits).cannot_at("open", kits)?;
    folder.lock().cannot_at("lock", kits)?;
    Ok(folder)
}

fn read_manifest(folder: &Path) -> Option<Manifest> {
    record::load(&folder.join(MANIFEST_FILE)).ok().flatten()
}

/// Removes each kit that is unfinished, or else is neither in use nor wanted.
fn remove_kits(kits: &Path, is_wanted: impl Fn(&Manifest) -> bool) -> Result<()> {
    for entry in fs::read_dir(kits).cannot_at("list", kits)?.flatten() {
        let folder = entry.path();
        let Ok(lock) = File::open(&folder) else { continue };
        if let Some(manifest) = read_manifest(&folder)
            && (is_wanted(&manifest) || lock.try_lock().is_err())
        {
            continue;
        }
        let _ = fs::remove_file(folder.join(MANIFEST_FILE));
        workspace::remove_tree(&folder)?;
    }
    Ok(())
}
