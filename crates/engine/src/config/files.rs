//! Reads config files, with a bound on their size.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use common::{Context, Error, Result};
use policy::Config;
use rustix::fs::{Mode, OFlags};

/// The name of a project's own config file, in its root folder.
pub const PROJECT_FILE: &str = "cofferdam.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads and parses a config file of the user's. It may be a link.
pub fn read_config(path: &Path) -> Result<Config> {
    Config::parse(&read_bytes(path, OFlags::empty())?, path)
}

/// Reads the config file of the project at `root`, if it has one.
///
/// The repository is untrusted, so a link is refused: it could put any file's text in an error message.
pub(crate) fn read_project_file(root: &Path) -> Result<Option<Vec<u8>>> {
    let path = root.join(PROJECT_FILE);
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(metadata) if !metadata.is_file() => {
            Err(Error::new(format!("{} is not a regular file", path.display()))
                .hint("replace it with a plain file, or remove it"))
        }
        _ => read_bytes(&path, OFlags::NOFOLLOW | OFlags::NONBLOCK).map(Some),
    }
}

pub(super) fn read_bytes(path: &Path, flags: OFlags) -> Result<Vec<u8>> {
    let file =
        rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty()).cannot_at("read", path)?;
    let mut bytes = Vec::new();
    File::from(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).cannot_at("read", path)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::new(format!("{} is over 1MiB", path.display()))
            .hint("check that it is a config file"));
    }
    Ok(bytes)
}
