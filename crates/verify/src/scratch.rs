//! The folders that a check makes. They go when it ends, also after Ctrl-C.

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

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::default();
    [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .for_each(|signal| drop(signal_hook::flag::register(signal, Arc::clone(&flag))));
    flag
});

pub(crate) fn go_on() -> Result<()> {
    if INTERRUPTED.load(Ordering::Relaxed) { Err(Error::new("interrupted")) } else { Ok(()) }
}

/// Hard to guess, so that seeing it proves where it came from.
pub(crate) fn token() -> Result<String> {
    common::random::hex::<16>().cannot("make a canary")
}

pub struct Scratch {
    name: String,
    own: Vec<PathBuf>,
    /// Those above them that were missing, outermost first.
    parents: Vec<PathBuf>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        go_on()?;
        Ok(Self {
            name: format!(".cofferdam-verify-{:.8}", token()?),
            own: Vec::new(),
            parents: Vec::new(),
        })
    }

    /// A new, private folder in `parent`.
    pub fn folder(&mut self, parent: &Path) -> Result<PathBuf> {
        let missing: Vec<_> = parent
            .ancestors()
            .take_while(|folder| folder.symlink_metadata().is_err())
            .map(Path::to_owned)
            .collect();
        self.parents.extend(missing.into_iter().rev());
        let folder = parent.join(&self.name);
        common::record::private_folder(parent)?;
        fs::DirBuilder::new().mode(0o700).create(&folder).cannot_at("create", &folder)?;
        Ok(self.own.push_mut(folder).clone())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.own.iter().for_each(|folder| drop(workspace::remove_tree(folder)));
        self.parents.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    common::record::private_folder(path.parent().unwrap_or(path))?;
    fs::write(path, content).cannot_at("write", path)
}
