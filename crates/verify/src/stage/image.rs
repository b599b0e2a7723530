//! Prepares a stage for a sandbox whose root is an image.

use std::{
    fs,
    path::{Path, PathBuf},
};

use common::{Context, Result};
use engine::{ops::LENT_PROGRAMS_FOLDER, store::UserDirs};

use crate::scratch::link_into_cache;

/// The probes' program, as an image is lent it. The copy in the project would not run there.
pub(crate) struct LentProbe {
    /// Its path on the host. Nothing in a project can be lent.
    pub on_host: PathBuf,
    /// Its path inside, which no other stage has.
    pub inside: PathBuf,
}

/// Gives `program` a name in `home` by which it can be lent, and lets the stage's `cache` use the
/// images that the user has pulled.
pub(super) fn prepare(
    dirs: &UserDirs,
    program: &Path,
    home: &Path,
    cache: &Path,
) -> Result<LentProbe> {
    let name = format!("probe-{}", common::random::hex::<8>().cannot("name a program")?);
    let on_host = home.join(&name);
    fs::hard_link(program, &on_host).cannot_at("write", &on_host)?;

    let layers = dirs.system_store()?.layers_folder();
    link_into_cache(layers.parent().unwrap_or(&layers), cache)?;
    Ok(LentProbe { on_host, inside: Path::new(LENT_PROGRAMS_FOLDER).join(name) })
}
