//! Finds what a program of the host consists of: its script, its interpreter, and the native code
//! that was installed with it.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use elf::Elf;
use workspace::{HostPrograms, installation};

use super::manifest::is_in_system;

/// The kernel reads no more of a script's first line.
const MAX_SHEBANG_BYTES: u64 = 256;
/// The file that makes a folder a virtual environment of Python.
pub(super) const VENV_CONFIG: &str = "pyvenv.cfg";

/// The parts of a program. No folder on the way to any of these paths is a link.
#[derive(Default)]
pub(super) struct Parts {
    /// The file that starts it.
    pub entry: PathBuf,
    /// Set if that is a script.
    pub shebang: Option<Shebang>,
    /// Its native programs, with the one that runs first at the front. Each may be a link.
    pub executables: Vec<PathBuf>,
    /// The libraries that those may load while they run.
    pub modules: Vec<PathBuf>,
    /// The files and folders that it reads. There are none for a native program that stands alone.
    pub shown: BTreeSet<PathBuf>,
    /// The virtual environment that it lies in.
    pub venv: Option<PathBuf>,
}

/// The first line of a script.
pub(super) struct Shebang {
    pub interpreter: PathBuf,
    pub argument: String,
}

/// Reads a script's first line, and finds its interpreter on the host. A native program has none.
pub(super) fn shebang(program: &Path, on_host: &HostPrograms) -> Result<Option<Shebang>, String> {
    let mut start = Vec::new();
    File::open(program)
        .and_then(|file| file.take(MAX_SHEBANG_BYTES).read_to_end(&mut start))
        .map_err(|error| error.to_string())?;
    let Some(rest) = start.strip_prefix(b"#!") else { return Ok(None) };
    let text = String::from_utf8_lossy(rest);
    let (name, argument) = split_shebang(text.lines().next().unwrap_or_default());
    let interpreter = on_host.find(name).ok_or(format!("its interpreter {name} was not found"))?;
    Ok(Some(Shebang { interpreter, argument }))
}

/// Returns the interpreter that a first line names, also through `env`, and the words after it.
fn split_shebang(line: &str) -> (&str, String) {
    let mut words = line.split_whitespace().peekable();
    if words.next_if(|word| word.ends_with("/env")).is_some() {
        words.next_if_eq(&"-S");
    }
    let name = words.next().unwrap_or_default();
    (name, Vec::from_iter(words).join(" "))
}

/// Finds the parts of `program`, or says why it cannot be lent.
pub(super) fn survey(program: &Path, on_host: &HostPrograms) -> Result<Parts, String> {
    let entry = program.canonicalize().map_err(|error| error.to_string())?;
    let tree = installation(&entry);
    let mut parts = Parts { shebang: shebang(&entry, on_host)?, entry, ..Parts::default() };
    if tree.join(VENV_CONFIG).is_file() {
        parts.venv = Some(tree.clone());
    }

    let mut first = parts.entry.clone();
    if let Some(shebang) = &mut parts.shebang {
        // Python finds its virtual environment by the link through which it was started.
        let in_venv = with_real_folder(&shebang.interpreter).filter(|path| path.starts_with(&tree));
        let real = shebang.interpreter.canonicalize().map_err(|error| error.to_string())?;
        shebang.interpreter = in_venv.unwrap_or(real);
        first.clone_from(&shebang.interpreter);
    }
    if Elf::read(&first).is_none() {
        return Err(format!("{} is not a native program of this machine", first.display()));
    }
    parts.executables.push(first);

    if tree.is_dir() {
        parts.shown.insert(tree.clone());
        for folder in own_packages(&parts.entry, &tree) {
            parts.scan(&folder);
        }
    } else if parts.shebang.is_some() {
        parts.shown.insert(tree);
        parts.add_folders(user_libraries(program));
    }
    let standard_libraries =
        parts.executables.iter().flat_map(|path| standard_library(path)).collect();
    parts.add_folders(standard_libraries);
    Ok(parts)
}

impl Parts {
    /// Adds folders of code that an interpreter loads.
    fn add_folders(&mut self, folders: Vec<PathBuf>) {
        let executable_count = self.executables.len();
        for folder in folders {
            if self.shown.insert(folder.clone()) {
                self.scan(&folder);
            }
        }
        self.executables.truncate(executable_count);
    }

    /// Adds the native code beneath a folder.
    fn scan(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if kind.is_dir() {
                self.scan(&path);
            } else if name.ends_with(".node") || name.ends_with(".so") || name.contains(".so.") {
                if kind.is_file() {
                    self.modules.push(path);
                }
            } else if (kind.is_file() || self.is_in_venvs_bin(&path))
                && needs_host_loader(&path)
                && !self.executables.contains(&path)
            {
                self.executables.push(path);
            }
        }
    }

    fn is_in_venvs_bin(&self, path: &Path) -> bool {
        self.venv.as_ref().is_some_and(|venv| path.parent() == Some(&venv.join("bin")))
    }
}

fn needs_host_loader(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
        && Elf::read(path).and_then(|elf| elf.loader).is_some_and(|loader| loader.exists())
}

fn with_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// Returns the parts of an installation that belong to one program. In npm's, those are its package
/// and its optional dependencies, which is how a package brings the binary for each platform.
fn own_packages(entry: &Path, tree: &Path) -> BTreeSet<PathBuf> {
    let within = entry.ancestors().take_while(|folder| *folder != tree);
    let outermost = within.filter(|folder| folder.join("package.json").is_file()).last();
    let Some(package) = outermost.filter(|_| tree.ends_with("node_modules")) else {
        return BTreeSet::from([tree.to_owned()]);
    };
    let manifest = fs::read(package.join("package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let mut packages = BTreeSet::from([package.to_owned()]);
    for (name, _) in manifest["optionalDependencies"].as_object().into_iter().flatten() {
        let folders = package.ancestors().filter(|folder| folder.ends_with("node_modules"));
        let beside = folders.filter_map(|folder| folder.join(name).canonicalize().ok());
        packages.extend(beside.filter(|path| path.starts_with(tree)));
    }
    packages
}

/// Returns the folders in which an interpreter such as `PREFIX/bin/python3.12` keeps its own code.
fn standard_library(executable: &Path) -> Vec<PathBuf> {
    let Ok(real) = executable.canonicalize() else { return Vec::new() };
    let Some((prefix, name)) = real.ancestors().nth(2).zip(real.file_name()) else {
        return Vec::new();
    };
    let folders = ["lib", "lib64"].map(|folder| prefix.join(folder).join(name));
    folders
        .iter()
        .filter_map(|folder| folder.canonicalize().ok())
        .filter(|path| path.is_dir())
        .collect()
}

/// Returns the folder in which a script such as `~/.local/bin/aider` finds what was installed with it.
fn user_libraries(script: &Path) -> Vec<PathBuf> {
    let prefix = script.ancestors().nth(2).filter(|prefix| prefix.ends_with(".local"));
    let folder = prefix.and_then(|prefix| prefix.join("lib").canonicalize().ok());
    Vec::from_iter(folder.filter(|folder| !is_in_system(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreter_is_named_directly_or_through_env() {
        for (line, name, argument) in [
            ("/usr/bin/env node", "node", ""),
            (" /usr/bin/env -S node --no-warnings", "node", "--no-warnings"),
            ("/venv/bin/python -I", "/venv/bin/python", "-I"),
            ("", "", ""),
        ] {
            assert_eq!(split_shebang(line), (name, argument.to_owned()));
        }
    }

    #[test]
    fn of_all_global_packages_only_the_programs_own_and_its_optional_ones_count() {
        let folder = tempfile::tempdir().unwrap();
        let tree = folder.path().canonicalize().unwrap().join("node_modules");
        for package in ["@a/agent/bin", "@a/agent-linux", "other"] {
            fs::create_dir_all(tree.join(package)).unwrap();
        }
        let manifest =
            r#"{"optionalDependencies": {"@a/agent-linux": "1", "absent": "1", "..": "1"}}"#;
        fs::write(tree.join("@a/agent/package.json"), manifest).unwrap();
        let packages = own_packages(&tree.join("@a/agent/bin/agent.js"), &tree);
        assert_eq!(packages, BTreeSet::from([tree.join("@a/agent"), tree.join("@a/agent-linux")]));
    }
}
