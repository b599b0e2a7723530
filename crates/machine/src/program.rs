//! A native program of the host, and the installation that it belongs to.
//!
//! An *installation* is a folder that is laid out like `/` or like `/usr`. A program in one that was
//! unpacked elsewhere finds its libraries and data there before it looks in the system.

use std::{
    collections::BTreeMap,
    env::{self, consts::ARCH},
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use common::{Context, Error, ErrorKind, Result};
use elf::{Elf, find_libraries};

/// A program or a plugin whose libraries were all found.
pub(crate) struct Program {
    /// Its real path.
    pub path: PathBuf,
    /// The top folder of its installation.
    pub root: PathBuf,
    /// The path by which it names its loader, and the loader's real path.
    pub loader: Option<(PathBuf, PathBuf)>,
    /// The real path of each library, by the name that it is asked for.
    pub libraries: BTreeMap<OsString, PathBuf>,
}

impl Program {
    /// Reads the program at a real path, or says why it could not run.
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        Self::read_in(path, &root_of(path))
    }

    /// Reads a program or a plugin that belongs to the installation at `root`.
    pub(crate) fn read_in(path: &Path, root: &Path) -> Result<Self, String> {
        let elf = Elf::read(path).ok_or("it is not a native program")?;
        let mut libraries = BTreeMap::new();
        if !elf.needed.is_empty() {
            libraries = find_libraries(path, &elf, &[], &own_library_folders(root))?;
        }
        for library in libraries.values().filter_map(|library| Elf::read(library)) {
            if let Some(name) = library.needed.iter().find(|name| !libraries.contains_key(*name)) {
                return Err(format!("its library {} was not found", name.display()));
            }
        }
        let mut loader = None;
        if let Some(named) = elf.loader {
            // The C library needs the loader too, and the two must be of one version.
            let beside_libc = named.file_name().and_then(|name| libraries.get(name)).cloned();
            let real = beside_libc.or_else(|| named.canonicalize().ok());
            loader = Some((named, real.ok_or("its loader was not found")?));
        }
        Ok(Self { path: path.to_owned(), root: root.to_owned(), loader, libraries })
    }

    /// Lists the real paths of the program and of all that it loads.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let loader = self.loader.iter().map(|(_, real)| real);
        [&self.path].into_iter().chain(loader).chain(self.libraries.values())
    }
}

/// Returns the top folder of the installation that holds a file.
pub(crate) fn root_of(path: &Path) -> PathBuf {
    let is_top_level = |folder: &&Path| {
        ["bin", "sbin", "libexec", "lib", "lib64"].iter().any(|name| folder.ends_with(name))
    };
    let Some(prefix) = path.ancestors().find(is_top_level).and_then(Path::parent) else {
        return "/".into();
    };
    match prefix.parent() {
        Some(root) if prefix.ends_with("usr") => root.to_owned(),
        _ => prefix.to_owned(),
    }
}

/// Lists the paths that these folders may have in the installation at `root`.
pub(crate) fn beneath(root: &Path, folders: &[impl AsRef<Path>]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for prefix in [root.join("usr"), root.to_owned()] {
        paths.extend(folders.iter().map(|folder| prefix.join(folder)));
    }
    paths
}

/// Lists the folders in which the installation at `root` may keep libraries and plugins.
pub(crate) fn library_folders(root: &Path) -> Vec<PathBuf> {
    beneath(root, &[&format!("lib/{ARCH}-linux-gnu"), "lib64", "lib"])
}

/// The system's own order of folders is the loader's business.
fn own_library_folders(root: &Path) -> Vec<PathBuf> {
    if root.parent().is_none() { Vec::new() } else { library_folders(root) }
}

/// Prepares to run the program at a real path on the host, with its installation's libraries.
pub(crate) fn command(path: &Path) -> Command {
    let mut command = Command::new(path);
    command.current_dir("/").env_clear();
    let folders = own_library_folders(&root_of(path));
    if !folders.is_empty()
        && let Ok(folders) = env::join_paths(folders)
    {
        command.env("LD_LIBRARY_PATH", folders);
    }
    command
}

/// Runs a command to its end, and returns what it printed. `action` completes "cannot …".
pub(crate) fn run(command: &mut Command, action: &str) -> Result<String> {
    let Output { status, stdout, stderr } = command.stdin(Stdio::null()).output().cannot(action)?;
    if status.success() {
        return Ok(String::from_utf8_lossy(&stdout).into_owned());
    }
    let stderr = String::from_utf8_lossy(&stderr);
    let mut lines = stderr.lines().filter(|line| !line.is_empty());
    // apt marks its errors, and prints warnings around them.
    let marked = stderr.lines().find_map(|line| line.strip_prefix("E: "));
    let reason = marked.or_else(|| lines.next_back()).map_or(status.to_string(), str::to_owned);
    Err(Error::new(format!("cannot {action}: {reason}"))
        .with_kind(ErrorKind::from_message(&stderr)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installation_is_laid_out_like_the_root_or_like_usr() {
        for (file, root) in [
            ("/usr/bin/qemu", "/"),
            ("/sbin/kmod", "/"),
            ("/usr/local/bin/docker", "/usr/local"),
            ("/opt/vm/usr/libexec/docker/docker-proxy", "/opt/vm"),
            ("/var/lib/vm/bin/kmod", "/var/lib/vm"),
            ("/home/me/.docker/cli-plugins/docker-compose", "/"),
        ] {
            assert_eq!(root_of(file.as_ref()), Path::new(root), "{file}");
        }
    }
}
