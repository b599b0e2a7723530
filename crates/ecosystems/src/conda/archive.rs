//! Looks into a package. A `.conda` is a zip file with two tar archives, of which one describes the
//! other. A `.tar.bz2` has the description and the files together.

use std::io::{self, BufRead, BufReader, Read};

use crate::protocol::unpack::unpack;

/// The files that list all of a package's others.
const FILE_LISTS: [&str; 2] = ["info/files", "info/paths.json"];
const SCRIPT_ENDINGS: [&str; 2] = ["-pre-link.sh", "-post-link.sh"];
const MAX_LIST_BYTES: u64 = 64 << 20;

/// Says whether the package has a script that runs when it is linked into an environment.
pub(super) fn has_link_scripts(path: &str, mut archive: &mut dyn Read) -> io::Result<bool> {
    if !path.ends_with(".conda") {
        return lists_link_script(archive);
    }
    while let Some(member) = zip::read::read_zipfile_from_stream(&mut archive)? {
        if member.name().starts_with("info-") {
            return lists_link_script(member);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn lists_link_script(packed_tar: impl Read) -> io::Result<bool> {
    for entry in tar::Archive::new(unpack(BufReader::new(packed_tar))?).entries()? {
        let entry = entry?;
        let path = entry.path()?;
        if FILE_LISTS.iter().any(|list| path.strip_prefix(".").unwrap_or(&path) == *list) {
            return names_link_script(BufReader::new(entry.take(MAX_LIST_BYTES)));
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

fn names_link_script(list: impl BufRead) -> io::Result<bool> {
    for line in list.lines() {
        let line = line?;
        if SCRIPT_ENDINGS.iter().any(|ending| line.contains(ending)) {
            return Ok(true);
        }
    }
    Ok(false)
}
