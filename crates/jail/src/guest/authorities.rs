//! Keeps a guest's own bundles of CAs working.
//!
//! Each run has a new CA, which the sandbox's bundles hold. But once a program such as
//! `update-ca-certificates` has rewritten a bundle, the guest's disk has a copy that hides it.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

/// Where distributions keep their bundles.
const FOLDERS: [&str; 3] = ["etc/ssl", "etc/pki", "etc/ca-certificates"];
/// The sandbox's file with the CA of this run.
const AUTHORITY_FILE: &str = "run/cofferdam/ca.pem";

/// Adds this run's CA to each file in `changes` that hides a bundle of the `sandbox`.
pub(super) fn refresh(sandbox: &Path, changes: &Path) -> io::Result<()> {
    let mut pending: Vec<_> = FOLDERS.iter().map(|folder| changes.join(folder)).collect();
    pending.retain(|folder| folder.is_dir());
    if pending.is_empty() {
        return Ok(());
    }
    let authority = fs::read_to_string(sandbox.join(AUTHORITY_FILE))?;
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            let kind = entry.file_type()?;
            if kind.is_dir() {
                pending.push(path);
                continue;
            }
            let hidden = sandbox.join(path.strip_prefix(changes).unwrap_or(&path));
            if kind.is_file()
                && fs::read_to_string(hidden).is_ok_and(|text| text.contains(&authority))
            {
                write!(File::options().append(true).open(path)?, "\n{authority}")?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_copy_that_hides_a_bundle_gets_the_new_authority() {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(name);
        for (name, text) in [
            ("sandbox/run/cofferdam/ca.pem", "new"),
            ("sandbox/etc/ssl/certs/bundle", "public new"),
            ("sandbox/etc/ssl/openssl.cnf", "settings"),
            ("changes/etc/ssl/certs/bundle", "public old"),
            ("changes/etc/ssl/openssl.cnf", "edited"),
        ] {
            fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            fs::write(path(name), text).unwrap();
        }
        refresh(&path("sandbox"), &path("changes")).unwrap();
        let read = |name| fs::read_to_string(path(name)).unwrap();
        assert_eq!(read("changes/etc/ssl/certs/bundle"), "public old\nnew");
        assert_eq!(read("changes/etc/ssl/openssl.cnf"), "edited");
    }
}
