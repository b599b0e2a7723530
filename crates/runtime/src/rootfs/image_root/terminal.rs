//! Gives an image the host's description of the user's terminal, if it has none of its own.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use common::env::absolute_variable;
use jail::GeneratedFile;

use super::{contents::Contents, own_layer::OwnLayer};

/// Where systems keep descriptions. ncurses looks in the first on all of them.
const SYSTEM_FOLDERS: [&str; 3] = ["/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"];
/// How a compiled description starts, in each of its two formats.
const MAGIC_NUMBERS: [&[u8]; 2] = [b"\x1a\x01", b"\x1e\x02"];
const MAX_ENTRY_BYTES: u64 = 32 << 10;

/// Adds the entry for `$TERM` to the image.
pub(super) fn install(image: &Contents, own: &mut OwnLayer<'_>) {
    let Ok(name) = env::var("TERM") else { return };
    let Some(initial) = name.get(..1).filter(|_| !name.contains('/')) else { return };
    let entry = Path::new(initial).join(&name);
    if SYSTEM_FOLDERS.iter().any(|folder| image.is_file(Path::new(folder).join(&entry))) {
        return;
    }
    if let Some(content) = host_folders().iter().find_map(|folder| read_entry(&folder.join(&entry)))
    {
        own.add(GeneratedFile::new(Path::new(SYSTEM_FOLDERS[0]).join(entry), content));
    }
}

/// Lists the folders that ncurses searches on the host, in its order.
fn host_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(absolute_variable("TERMINFO"));
    folders.extend(absolute_variable("HOME").map(|home| home.join(".terminfo")));
    let listed = env::var_os("TERMINFO_DIRS").unwrap_or_default();
    folders.extend(env::split_paths(&listed).filter(|folder| folder.is_absolute()));
    folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
    folders
}

fn read_entry(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_ENTRY_BYTES)?;
    let content = fs::read(path).ok()?;
    MAGIC_NUMBERS.iter().any(|magic| content.starts_with(magic)).then_some(content)
}
