//! Tells from their layout and content what kind of installation some files are.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::route::{Bounds, names_in, read_start};

/// What an installation keeps beside its `bin`.
pub(in crate::rootfs) const LIBRARY_FOLDERS: [&str; 9] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "gems",
    "specifications",
    "extensions",
    VENV_FILE,
];
/// The file that makes a folder a virtual environment of Python.
pub(super) const VENV_FILE: &str = "pyvenv.cfg";
const PROGRAM_FOLDERS: [&str; 4] = ["bin", "sbin", "condabin", "libexec"];

/// Returns the folder of a program that was unpacked whole, as `zig-0.14/zig` is. That folder or one
/// above it must be named after the program, and there must be a version or libraries.
pub(super) fn own_folder_of<'a>(program: &'a Path, bounds: &Bounds<'_>) -> Option<&'a Path> {
    let folder = program.parent()?;
    let stem = program.file_stem()?.to_str()?.to_lowercase();
    let mut has_version = false;
    for outer in folder.ancestors().take_while(|outer| !bounds.is_general(outer)) {
        let name = outer.file_name()?.to_str()?.to_lowercase();
        has_version |= is_versioned(&name);
        if format!("-{}-", name.replace(['.', '_'], "-")).contains(&format!("-{stem}-")) {
            let is_unpacked = has_version || names_in(folder).any(|name| is_library(&name));
            return (is_unpacked && !folder.join(".git").exists()).then_some(folder);
        }
    }
    None
}

/// Returns the folder above a program's `bin`, if it is in one.
pub(super) fn prefix_of(program: &Path) -> Option<&Path> {
    let folder = program.parent()?;
    if PROGRAM_FOLDERS.iter().any(|name| folder.ends_with(name)) { folder.parent() } else { None }
}

pub(super) fn is_venv(folder: &Path) -> bool {
    folder.join(VENV_FILE).symlink_metadata().is_ok_and(|file| file.is_file())
}

pub(super) fn is_program(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Says whether a program is Python's, with a standard library or a virtual environment around it.
pub(super) fn is_python(program: &Path) -> bool {
    let Some(prefix) = prefix_of(program) else { return false };
    let has_library = || {
        let folders = [prefix.join("lib"), prefix.join("lib64")];
        folders.iter().any(|folder| {
            names_in(folder)
                .any(|name| is_python_name(&name) && folder.join(name).join("os.py").is_file())
        })
    };
    program.file_name().and_then(OsStr::to_str).is_some_and(is_python_name)
        && read_start(program, 4) == b"\x7fELF"
        && (is_venv(prefix) || has_library())
}

pub(super) fn is_python_name(name: &str) -> bool {
    let version = name.strip_prefix("python").or(name.strip_prefix("pypy"));
    version.is_some_and(|rest| rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn is_versioned(name: &str) -> bool {
    let is_version = |part: &[u8]| matches!(part, [b'0'..=b'9', b'.', b'0'..=b'9']);
    name.as_bytes().windows(3).any(is_version)
}

fn is_library(name: &str) -> bool {
    ["lib", "node_modules", "_internal", "shared"].contains(&name)
        || [".so", ".jar", ".dll"].iter().any(|ending| name.ends_with(ending))
        || name.contains(".so.")
}

/// Returns the program that runs a script which starts with these bytes.
pub(super) fn interpreter_of(head: &[u8]) -> Option<PathBuf> {
    let mut lines = head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n');
    let first = lines.next()?;
    // Where a path is too long for that line or has a space, pip names a shell, which names Python.
    let command = lines.next().and_then(|line| line.strip_prefix(b"'''exec' ")).unwrap_or(first);
    let word = match command.trim_ascii_start() {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.split(|byte| byte == quote).next()?,
        command => command.split(u8::is_ascii_whitespace).next()?,
    };
    Some(PathBuf::from(OsStr::from_bytes(word))).filter(|path| path.is_absolute())
}
