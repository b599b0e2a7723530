//! What a kit is made for, what it holds, and where that is inside a sandbox.

use std::path::{Path, PathBuf};

use common::{record::Record, stamp::Stamp};
use serde::{Deserialize, Serialize};
use workspace::HostPrograms;

/// Where kits, and the files of the host's system, are in an image. A program has room for only a
/// few bytes of its loader's path, so the name is short.
const HOST_FOLDER: &str = "/.host";
/// The folders of which an image has its own.
const SYSTEM_FOLDERS: [&str; 8] =
    ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// Within a kit: the folder that a sandbox sees. It holds nothing but executables and libraries.
pub(super) const MOUNTED: &str = "mounted";

/// What a kit is to hold.
pub(crate) struct KitSpec<'a> {
    /// Its name inside, which no other kit of the sandbox has.
    pub slot: char,
    /// The programs, as they were found on `PATH`.
    pub programs: &'a [PathBuf],
    /// Finds the interpreters of scripts.
    pub on_host: &'a HostPrograms,
}

/// The content of a kit's `kit.json`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The boot in which it was written. Its files are not synced, so no later one trusts them.
    pub boot: String,
    /// The files from which its name is derived. Once one changes, nothing will ask for it again.
    pub sources: Vec<Stamp>,
    /// For each program, how it runs, or why it cannot.
    pub programs: Vec<Result<Portable, String>>,
    pub copies: Vec<EditedCopy>,
}

impl Record for Manifest {
    const VERSION: u32 = 1;
}

/// A program that can run in an image.
#[derive(Serialize, Deserialize)]
pub(crate) struct Portable {
    /// The path inside by which it is started.
    #[serde(with = "common::raw_path")]
    pub entry: PathBuf,
    /// The host's files and folders that it needs besides the kit, each at its [`path_inside`].
    #[serde(with = "common::raw_path::list")]
    pub shown: Vec<PathBuf>,
    /// Whether it runs on a Node that a distribution has split into a library and modules.
    pub uses_shared_node: bool,
}

/// A file of a kit that goes over one of the host's.
#[derive(Serialize, Deserialize)]
pub(super) struct EditedCopy {
    pub original: Stamp,
    /// Its path within the kit.
    #[serde(with = "common::raw_path")]
    pub copy: PathBuf,
}

/// Returns whether a real path of the host lies in a folder of which an image has its own.
pub(crate) fn is_in_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Returns where an image is shown the host's file at a real path.
pub(crate) fn path_inside(path: &Path) -> PathBuf {
    match path.strip_prefix("/") {
        Ok(relative) if is_in_system(path) => Path::new(HOST_FOLDER).join(relative),
        _ => path.to_owned(),
    }
}

/// Returns where the kit with this slot is inside.
pub(super) fn slot_folder(slot: char) -> PathBuf {
    Path::new(HOST_FOLDER).join(slot.to_string())
}
