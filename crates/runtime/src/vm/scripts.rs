//! The scripts through which commands run the guest's own programs, on any system.

use std::{os::unix::ffi::OsStrExt, path::Path};

use elf::Elf;
use jail::{GUEST_PROGRAMS_FOLDER, GeneratedFile};
use machine::Parts;

/// Where the scripts are, among the guest's programs.
const FOLDER: &str = "scripts";
/// The places of the programs that get one, if the guest has them.
const PROGRAMS: [&str; 4] =
    ["sbin/modprobe", "bin/docker", "cli-plugins/docker-compose", "cli-plugins/docker-buildx"];

/// Returns the folder that commands get on their `PATH`.
pub(super) fn folder_inside() -> String {
    format!("{GUEST_PROGRAMS_FOLDER}/{FOLDER}")
}

/// Returns the scripts, as files to add to the guest's programs.
pub(super) fn files(parts: &Parts) -> Vec<GeneratedFile> {
    let mut files = Vec::new();
    for place in PROGRAMS.map(Path::new) {
        if let Some(program) = parts.guest.get(place) {
            let name = Path::new(FOLDER).join(place.file_name().unwrap_or_default());
            files.push(GeneratedFile::program(name, script(place, program)));
        }
    }
    files
}

/// Returns a script that runs a program with the loader and the libraries that came with it.
fn script(place: &Path, program: &Path) -> Vec<u8> {
    let mut script = b"#!/bin/sh\nexec ".to_vec();
    if let Some(loader) = Elf::read(program).and_then(|elf| elf.loader) {
        script.extend(GUEST_PROGRAMS_FOLDER.bytes());
        script.extend(loader.as_os_str().as_bytes());
        script.extend(format!(" --library-path {GUEST_PROGRAMS_FOLDER}/lib ").bytes());
    }
    script.extend(format!("{GUEST_PROGRAMS_FOLDER}/{} \"$@\"\n", place.display()).bytes());
    script
}
