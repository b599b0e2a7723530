//! Finds what was installed together with a program.

use std::path::{Path, PathBuf};

/// Returns the package tree or virtual environment that a program lies in, or else the file alone.
pub fn installation(program: &Path) -> PathBuf {
    let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    let outermost_packages = real.ancestors().filter(|path| path.ends_with("node_modules")).last();
    if let Some(packages) = outermost_packages {
        return packages.to_owned();
    }
    // In a virtual environment, it is `ENVIRONMENT/bin/PROGRAM`.
    match real.ancestors().nth(2) {
        Some(environment) if environment.join("pyvenv.cfg").is_file() => environment.to_owned(),
        _ => real,
    }
}
