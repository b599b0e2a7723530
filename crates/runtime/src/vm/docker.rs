//! The files that a guest's Docker engine and its clients need, beside their programs.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use common::env::Environment;
use elf::Elf;
use jail::{GUEST_PROGRAMS_FOLDER, GeneratedFile};
use machine::Parts;

use super::container;

/// Within the guest's programs: the scripts that start Docker's clients on any system.
const CLIENTS_FOLDER: &str = "clients";
/// Each client's place among the guest's programs.
const CLIENTS: [&str; 3] =
    ["bin/docker", "cli-plugins/docker-compose", "cli-plugins/docker-buildx"];

/// Returns the folder that commands get on their `PATH`.
pub(super) fn clients_folder() -> String {
    format!("{GUEST_PROGRAMS_FOLDER}/{CLIENTS_FOLDER}")
}

/// Returns the file of the home by which any `docker` finds the plugins.
pub(super) fn client_config() -> (PathBuf, Vec<u8>) {
    let config = serde_json::json!({ "cliPluginsExtraDirs": [clients_folder()] });
    (".docker/config.json".into(), config.to_string().into_bytes())
}

/// Returns the files to add to the guest's programs. `tls_variables` name the sandbox's CA.
pub(super) fn files(parts: &Parts, tls_variables: &Environment) -> Vec<GeneratedFile> {
    let mut files = container::files(tls_variables);
    for place in CLIENTS.map(Path::new) {
        if let Some(program) = parts.guest.get(place) {
            let name = Path::new(CLIENTS_FOLDER).join(place.file_name().unwrap_or_default());
            files.push(GeneratedFile::program(name, start_script(place, program)));
        }
    }
    files
}

/// Returns a script that runs one of the guest's programs with the libraries that came with it.
fn start_script(place: &Path, program: &Path) -> Vec<u8> {
    let mut script = b"#!/bin/sh\nexec ".to_vec();
    if let Some(loader) = Elf::read(program).and_then(|elf| elf.loader) {
        let options = format!(" --library-path {GUEST_PROGRAMS_FOLDER}/lib ");
        let words =
            [GUEST_PROGRAMS_FOLDER.as_bytes(), loader.as_os_str().as_bytes(), options.as_bytes()];
        script.extend(words.concat());
    }
    script.extend(format!("{GUEST_PROGRAMS_FOLDER}/{} \"$@\"\n", place.display()).bytes());
    script
}
