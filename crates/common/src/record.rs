//! Stored JSON records. Each carries a format version and is replaced whole or not at all.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Context, Error, Result};

pub trait Record: Serialize + DeserializeOwned {
    const VERSION: u32;
}

/// Whether a write must survive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Cached,
    Synced,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    record: &'a T,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

/// `None` if there is no such file.
pub fn load<T: Record>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.cannot_at("read", path)?,
    };
    let damaged = |error| {
        Error::new(format!("{} is damaged: {error}", path.display()))
            .hint("restore that file from a backup, or remove it")
    };
    let Header { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    check_version(path, version, T::VERSION)?;
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}

pub fn check_version(path: &Path, found: u32, known: u32) -> Result<()> {
    if found == known {
        return Ok(());
    }
    let path = path.display();
    Err(Error::new(format!("{path} has format version {found}; this cofferdam reads {known}"))
        .hint("upgrade cofferdam; the file has not been changed"))
}

pub fn save<T: Record>(path: &Path, record: &T, durability: Durability) -> Result<()> {
    let bytes = serde_json::to_vec(&Versioned { version: T::VERSION, record });
    replace_file(path, &bytes.cannot_at("encode", path)?, durability)
}

/// Writes beside `path` and renames, so that a kill or a full disk leaves the old content.
pub fn replace_file(path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
    let draft = path.with_extension(format!("draft{}", std::process::id()));
    let write = || {
        let mut file = private_file().create(true).truncate(true).open(&draft)?;
        file.write_all(bytes)?;
        if durability == Durability::Synced {
            file.sync_all()?;
        }
        fs::rename(&draft, path)?;
        match path.parent() {
            Some(folder) if durability == Durability::Synced => fs::File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).cannot_at("write", path)
}

/// Differs after a restart, when whatever was not synced may have been lost.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// Options to write a file that only its owner can read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

/// Makes a folder, and its parents, that only its owner can enter.
pub fn private_folder(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).cannot_at("create", path)
}

#[cfg(test)]
mod tests {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        #[serde(with = "crate::raw_path")]
        path: PathBuf,
    }

    impl Record for Note {
        const VERSION: u32 = 1;
    }

    #[test]
    fn a_record_keeps_any_path_and_names_its_version() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("note.json");
        assert_eq!(load::<Note>(&file).unwrap(), None);
        let note = Note { path: OsStr::from_bytes(b"/a\xff").into() };
        save(&file, &note, Durability::Synced).unwrap();
        assert!(fs::read_to_string(&file).unwrap().starts_with(r#"{"version":1,"#));
        assert_eq!(load(&file).unwrap(), Some(note));
    }

    #[test]
    fn a_newer_or_damaged_record_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("note.json");
        for (content, cause) in [(r#"{"version":2}"#, "format version 2"), ("{", "is damaged")] {
            fs::write(&file, content).unwrap();
            assert!(load::<Note>(&file).unwrap_err().cause.contains(cause));
        }
    }
}
