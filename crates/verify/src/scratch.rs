//! The temporary folders of a check. They are removed when it ends, also after Ctrl-C.

use std::{
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use common::{Context, Error, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// From its first use, these signals set this flag and do not end the process, so that it can clear up.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::default();
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
    }
    flag
});

/// Fails if this process has been asked to end.
pub(crate) fn check_interrupted() -> Result<()> {
    if INTERRUPTED.load(Ordering::Relaxed) { Err(Error::new("interrupted")) } else { Ok(()) }
}

/// Returns a value that is hard to guess, so that seeing it proves where it came from.
pub(crate) fn new_canary() -> Result<String> {
    common::random::hex::<16>().cannot("make a canary")
}

/// Writes a file, and creates the folders above it.
pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    common::record::private_folder(path.parent().unwrap_or(path))?;
    fs::write(path, content).cannot_at("write", path)
}

/// A set of temporary folders that share one random name. Dropping it removes them.
pub struct Scratch {
    name: String,
    folders: Vec<PathBuf>,
    /// The folders above them that had to be created, outermost first.
    created_parents: Vec<PathBuf>,
}

impl Scratch {
    /// Creates an empty set. From then on, Ctrl-C makes a check fail and does not end the process.
    pub fn new() -> Result<Self> {
        check_interrupted()?;
        let name = format!(".cofferdam-verify-{:.8}", new_canary()?);
        Ok(Self { name, folders: Vec::new(), created_parents: Vec::new() })
    }

    /// Creates a private folder in `parent`, and `parent` too if need be.
    pub fn folder(&mut self, parent: &Path) -> Result<PathBuf> {
        let missing = parent.ancestors().take_while(|folder| folder.symlink_metadata().is_err());
        let missing: Vec<_> = missing.map(Path::to_owned).collect();
        self.created_parents.extend(missing.into_iter().rev());
        common::record::private_folder(parent)?;

        let folder = parent.join(&self.name);
        fs::DirBuilder::new().mode(0o700).create(&folder).cannot_at("create", &folder)?;
        self.folders.push(folder.clone());
        Ok(folder)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        for folder in &self.folders {
            let _ = workspace::remove_tree(folder);
        }
        // This leaves a parent in which another program has put something meanwhile.
        for parent in self.created_parents.iter().rev() {
            let _ = fs::remove_dir(parent);
        }
    }
}

/// Lets a stage's `cache` use a folder of the user's own cache.
pub(crate) fn link_into_cache(folder: &Path, cache: &Path) -> Result<()> {
    let own_cache = cache.join("cofferdam");
    fs::create_dir_all(&own_cache).cannot_at("create", &own_cache)?;
    let link = own_cache.join(folder.file_name().unwrap_or_default());
    std::os::unix::fs::symlink(folder, link).cannot("make a link")
}
