//! Prepares a stage for a sandbox that is a virtual machine.
//!
//! Some rounds get a `PATH` and a cache of their own, and must still find the machine's parts.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use common::{Context, Result};
use engine::{ops::VM_PROGRAMS, store::UserDirs};

use crate::scratch::link_into_cache;

/// Links the user's own programs into the folder `programs`, and the fetched parts into `cache`.
pub(super) fn prepare(dirs: &UserDirs, programs: &Path, cache: &Path) -> Result<()> {
    fs::create_dir_all(programs).cannot_at("create", programs)?;
    let path = env::var_os("PATH").unwrap_or_default();
    for name in VM_PROGRAMS {
        let mut candidates = env::split_paths(&path).map(|folder| folder.join(name));
        if let Some(program) = candidates.find(|program| program.is_absolute() && program.is_file())
        {
            symlink(program, programs.join(name)).cannot("make a link")?;
        }
    }
    link_into_cache(&dirs.machine_parts(), cache)
}
