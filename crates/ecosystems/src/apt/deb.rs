//! Looks into a `.deb`, which is an `ar` archive whose second member holds the package's scripts.

use std::io::{self, BufReader, Read};

use crate::protocol::unpack::unpack;

const MAGIC: &[u8; 8] = b"!<arch>\n";
const HEADER_BYTES: usize = 60;
/// Where in a member's header its size is, in decimal.
const SIZE_FIELD: std::ops::Range<usize> = 48..58;
const INSTALL_SCRIPTS: [&str; 3] = ["preinst", "postinst", "config"];

/// Says whether dpkg runs a script of the package's own when it installs it.
pub(super) fn has_install_scripts(archive: &mut dyn Read) -> io::Result<bool> {
    let mut magic = [0; MAGIC.len()];
    archive.read_exact(&mut magic)?;
    if magic != *MAGIC {
        return Err(io::ErrorKind::InvalidData.into());
    }
    loop {
        let mut header = [0; HEADER_BYTES];
        archive.read_exact(&mut header)?;
        let size = String::from_utf8_lossy(&header[SIZE_FIELD]).trim().parse::<u64>();
        let size = size.map_err(io::Error::other)?;
        if header.starts_with(b"control.tar") {
            return holds_install_script(archive.take(size));
        }
        // Each member is padded to an even length.
        io::copy(&mut archive.take(size.next_multiple_of(2)), &mut io::sink())?;
    }
}

fn holds_install_script(control: impl Read) -> io::Result<bool> {
    for entry in tar::Archive::new(unpack(BufReader::new(control))?).entries()? {
        let entry = entry?;
        let path = entry.path()?;
        if INSTALL_SCRIPTS.iter().any(|script| path.ends_with(script)) {
            return Ok(true);
        }
    }
    Ok(false)
}
