//! Finds a program's libraries on the host, as its loader would, without running anything.

use std::{
    collections::BTreeMap,
    env::consts::ARCH,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use crate::file::Elf;

/// What glibc loads while a program runs, and so no program names.
const LOADED_LATER: [&str; 3] = ["libgcc_s.so.1", "libnss_files.so.2", "libnss_dns.so.2"];
const LOADER_CONFIG: &str = "/etc/ld.so.conf.d";

/// Lists the folders in which the host keeps the libraries that all programs may use.
pub fn system_library_folders() -> Vec<PathBuf> {
    let mut config_files: Vec<_> = fs::read_dir(LOADER_CONFIG)
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path())
        .collect();
    config_files.sort();
    config_files.insert(0, "/etc/ld.so.conf".into());
    let mut folders = Vec::new();
    for file in config_files {
        let text = fs::read_to_string(file).unwrap_or_default();
        folders.extend(
            text.lines().map(str::trim).filter(|line| line.starts_with('/')).map(PathBuf::from),
        );
    }
    folders.push(format!("/usr/lib/{ARCH}-linux-gnu").into());
    folders.extend(["/usr/lib64", "/lib64", "/usr/lib", "/lib"].map(PathBuf::from));
    folders
}

/// Returns the real path of each library that a program needs, by the name that it is asked for.
/// `optional` are more names, which are left out if the host lacks them. `extra_folders` are searched
/// before the system's.
pub fn find_libraries(
    program: &Path,
    elf: &Elf,
    optional: &[OsString],
    extra_folders: &[PathBuf],
) -> Result<BTreeMap<OsString, PathBuf>, String> {
    let mut folders = own_folders(program, elf);
    folders.extend_from_slice(extra_folders);
    folders.extend(system_library_folders());
    // Where each package has a folder of its own, the C library lies beside the loader.
    let loader = elf.loader.as_ref().and_then(|loader| loader.canonicalize().ok());
    folders.extend(loader.as_deref().and_then(Path::parent).map(Path::to_owned));

    let mut search = Search { folders, found: BTreeMap::new() };
    for name in &elf.needed {
        if !search.add(name, &[]) {
            return Err(format!("its library {} was not found", name.display()));
        }
    }
    for name in optional.iter().map(OsString::as_os_str).chain(LOADED_LATER.map(OsStr::new)) {
        search.add(name, &[]);
    }
    Ok(search.found)
}

struct Search {
    /// Where the program looks.
    folders: Vec<PathBuf>,
    found: BTreeMap<OsString, PathBuf>,
}

impl Search {
    /// Adds a library and those that it needs. Returns whether it was found.
    fn add(&mut self, name: &OsStr, first_folders: &[PathBuf]) -> bool {
        if self.found.contains_key(name) {
            return true;
        }
        // The name becomes that of a file in a folder of libraries.
        if Path::new(name).file_name() != Some(name) {
            return false;
        }
        let open = |folder: &PathBuf| {
            let path = folder.join(name).canonicalize().ok()?;
            Some((Elf::read(&path)?, path))
        };
        let Some((library, path)) = first_folders.iter().chain(&self.folders).find_map(open) else {
            return false;
        };
        let folders = own_folders(&path, &library);
        self.found.insert(name.to_owned(), path);
        for name in &library.needed {
            self.add(name, &folders);
        }
        true
    }
}

/// Returns the folders that the file at `path` names for its libraries.
fn own_folders(path: &Path, elf: &Elf) -> Vec<PathBuf> {
    let origin = path.parent().unwrap_or(path).to_string_lossy();
    let expand = |folder: &String| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
    elf.search_folders
        .iter()
        .map(expand)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .collect()
}
