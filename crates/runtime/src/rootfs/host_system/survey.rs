//! Lists what the folder layer must hold, and writes it.

use std::{
    collections::BTreeMap,
    fs::{self, File, FileTimes, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use common::{Context, Error, Result};
use workspace::overlay::{Folder, make_opaque, make_whiteout, split_name};

use super::{
    dpkg,
    parts::{COPIED_FOLDERS, Parts, Section, can_read, has_permissions, too_many_mounts},
    stamp::{key_of, stamp_of},
};

/// Every system has these, and a sandbox sees nothing of the host's.
const EMPTY_FOLDERS: [&str; 16] = [
    "/dev",
    "/home",
    "/media",
    "/mnt",
    "/opt",
    "/proc",
    "/root",
    "/run",
    "/srv",
    "/sys",
    "/tmp",
    "/var/cache/apt/archives/partial",
    "/var/log",
    "/var/mail",
    "/var/spool",
    "/var/tmp",
];
const LINKS: [(&str, &str); 2] = [("/var/lock", "/run/lock"), ("/var/run", "/run")];
/// pip and npm add folders to these, and no package database records it.
const LIBRARY_FOLDERS: [&str; 3] = ["dist-packages", "site-packages", "node_modules"];

const MAX_ENTRIES: usize = 300_000;
const MAX_COPIED_BYTES: u64 = 256 << 20;
/// A start looks at no more folders than this.
const MAX_WATCHED_FOLDERS: usize = 256;

/// One thing in the folder layer.
#[derive(Hash)]
enum Entry {
    /// A folder that adds nothing of its own. The host's files show in it, if it has any.
    Folder {
        mode: u32,
    },
    /// An empty folder that hides one of the host's, which the sandbox could not enter.
    ClosedFolder,
    /// It hides a file of the host's, which the sandbox could not read.
    ClosedFile,
    Link(PathBuf),
    /// A copy of the host's file, as it was when it had this stamp.
    Copy {
        stamp: String,
    },
}

/// The content of a folder layer, as the host is now.
#[derive(Default)]
pub(super) struct Survey {
    /// By their absolute paths, so that a folder comes before what it holds.
    entries: BTreeMap<PathBuf, Entry>,
    /// The files that are copied or closed, and the copies' folders. No change to those would show by itself.
    copied_paths: Vec<PathBuf>,
    copied_bytes: u64,
    /// The folders where new ones are most likely to appear.
    watched_folders: Vec<PathBuf>,
}

impl Survey {
    /// Reads the host's folders.
    pub(super) fn take(parts: &Parts) -> Result<Self> {
        let mut survey = Self::default();
        for folder in &parts.overlaid {
            survey.add_tree(folder, parts)?;
        }
        for folder in &parts.divided {
            survey.add_files_in(folder, parts)?;
        }
        let mut pending = parts.copied.clone();
        while let Some(folder) = pending.pop() {
            pending.extend(survey.add_files_in(&folder, parts)?);
        }
        for folder in &parts.bound {
            survey.add_own_folder(folder);
        }
        if parts.section == Section::Settings {
            survey.add_rest_of_root(parts)?;
        }
        Ok(survey)
    }

    /// Adds what packages expect of a root, apart from the host's system folders.
    fn add_rest_of_root(&mut self, parts: &Parts) -> Result<()> {
        for (path, target) in LINKS {
            self.add_own_folder(Path::new(path).parent().unwrap_or("/".as_ref()));
            self.entries.insert(path.into(), Entry::Link(target.into()));
        }
        for folder in COPIED_FOLDERS.iter().map(Path::new).filter(|folder| can_read(folder)) {
            self.add_files_in(folder, parts)?;
        }
        for folder in EMPTY_FOLDERS.map(PathBuf::from).into_iter().chain(dpkg::folders_in_var()) {
            self.add_own_folder(&folder);
        }
        Ok(())
    }

    /// Returns a name that only a layer with the same content has.
    pub(super) fn key(&self) -> String {
        key_of(&self.entries)
    }

    /// Returns the paths whose stamps are worth checking at each start.
    pub(super) fn watched_paths(&self) -> Vec<PathBuf> {
        let mut folders = self.watched_folders.clone();
        folders.sort_by_key(|folder| (!is_library_folder(folder), folder.iter().count()));
        folders.truncate(MAX_WATCHED_FOLDERS);
        [folders, self.copied_paths.clone()].concat()
    }

    /// Fills an empty folder with the layer.
    pub(super) fn write(&self, layer: &Path) -> Result<()> {
        let place = |path: &Path| layer.join(path.strip_prefix("/").unwrap_or(path));
        for (path, entry) in &self.entries {
            write_entry(path, entry, &place(path)).cannot_at("copy", path)?;
        }
        // An overlay shows the times of a folder's topmost part, and caches of fonts go by them.
        for (path, entry) in &self.entries {
            if !matches!(entry, Entry::Link(_) | Entry::ClosedFile)
                && let Ok(original) = fs::symlink_metadata(path)
            {
                let _ = copy_time(&original, &place(path));
            }
        }
        Ok(())
    }

    /// Adds a folder and all the folders beneath it.
    fn add_tree(&mut self, top: &Path, parts: &Parts) -> Result<()> {
        self.add_own_folder(top);
        let mut pending = vec![top.to_owned()];
        while let Some(folder) = pending.pop() {
            if !self.add_host_folder(&folder, parts)? {
                continue;
            }
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => pending.push(entry.path()),
                    Ok(kind) if kind.is_file() && folder.starts_with("/etc") => {
                        self.close_if_unreadable(entry.path(), parts);
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Root's scripts go on if a file of settings is missing, and fail if it cannot be read.
    fn close_if_unreadable(&mut self, file: PathBuf, parts: &Parts) {
        if !can_read(&file) && !parts.is_concealed(&file) {
            self.copied_paths.push(file.clone());
            self.entries.insert(file, Entry::ClosedFile);
        }
    }

    /// Adds one folder of the host. Says whether the sandbox may know what it holds.
    fn add_host_folder(&mut self, folder: &Path, parts: &Parts) -> Result<bool> {
        if self.entries.len() >= MAX_ENTRIES {
            let cause = format!("the host's system has more than {MAX_ENTRIES} folders to copy");
            return Err(Error::new(cause).hint("add the largest to `files.hide`, or use `--image`"));
        }
        let Ok(metadata) = fs::symlink_metadata(folder) else { return Ok(false) };
        if !has_permissions(folder, 0o1) {
            self.entries.insert(folder.to_owned(), Entry::ClosedFolder);
            return Ok(false);
        }
        // One that can be entered but not listed stays the host's, with the files that can be read in it.
        if parts.is_concealed(folder) || !has_permissions(folder, 0o4) {
            return Ok(false);
        }
        let mode = metadata.mode() & 0o1777 | 0o700;
        self.entries.insert(folder.to_owned(), Entry::Folder { mode });
        if is_worth_watching(folder) {
            self.watched_folders.push(folder.to_owned());
        }
        Ok(true)
    }

    /// Adds copies of the files and links that lie directly in a folder, and an entry for each folder there.
    /// Returns those of the folders that can be read.
    fn add_files_in(&mut self, folder: &Path, parts: &Parts) -> Result<Vec<PathBuf>> {
        self.add_own_folder(folder);
        self.copied_paths.push(folder.to_owned());
        let mut folders = Vec::new();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if !parts.can_have_file_at(&path) {
                continue;
            }
            let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
            if let Ok(target) = fs::read_link(&path) {
                self.entries.insert(path, Entry::Link(target));
            } else if metadata.is_dir() {
                self.add_own_folder(&path);
                folders.extend(Some(path).filter(|path| can_read(path)));
            } else if metadata.is_file() && can_read(&path) {
                self.copied_bytes += metadata.len();
                self.copied_paths.push(path.clone());
                let stamp = stamp_of([&path]);
                self.entries.insert(path, Entry::Copy { stamp });
            }
        }
        if self.copied_bytes > MAX_COPIED_BYTES { Err(too_many_mounts()) } else { Ok(folders) }
    }

    /// Adds a folder and those above it, unless something else is in the way.
    fn add_own_folder(&mut self, folder: &Path) {
        let mut path = PathBuf::from("/");
        for name in folder.iter().skip(1) {
            path.push(name);
            let entry = self.entries.entry(path.clone()).or_insert(Entry::Folder { mode: 0o755 });
            if !matches!(entry, Entry::Folder { .. }) {
                return;
            }
        }
    }
}

/// Says whether programs other than the package manager tend to make folders in this one.
fn is_worth_watching(folder: &Path) -> bool {
    let depth = folder.iter().count() - 1;
    let is_near_top = match folder.iter().nth(1).and_then(|top| top.to_str()) {
        Some("usr") if folder.starts_with("/usr/local") => depth <= 3,
        Some("usr" | "opt") => depth <= 2,
        _ => depth <= 1,
    };
    is_near_top || is_library_folder(folder) && !folder.ancestors().skip(1).any(is_library_folder)
}

fn is_library_folder(folder: &Path) -> bool {
    LIBRARY_FOLDERS.iter().any(|name| folder.ends_with(name))
}

fn write_entry(original: &Path, entry: &Entry, place: &Path) -> io::Result<()> {
    match entry {
        Entry::Folder { mode } => {
            fs::create_dir(place)?;
            fs::set_permissions(place, Permissions::from_mode(*mode))
        }
        Entry::ClosedFolder => {
            fs::create_dir(place)?;
            make_opaque(&Folder::open(place)?)
        }
        Entry::ClosedFile => {
            let (folder, name) = split_name(place)?;
            make_whiteout(&Folder::open(folder)?, name)
        }
        Entry::Link(target) => symlink(target, place),
        Entry::Copy { .. } => {
            fs::copy(original, place)?;
            let mode = fs::metadata(place)?.mode() & 0o777 | 0o600;
            fs::set_permissions(place, Permissions::from_mode(mode))
        }
    }
}

fn copy_time(original: &Metadata, place: &Path) -> io::Result<()> {
    File::open(place)?.set_times(FileTimes::new().set_modified(original.modified()?))
}
