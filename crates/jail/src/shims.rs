//! The *shims*: small static programs that every jail has on its `PATH`. Their source is in the
//! crate's `shims` folder.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

/// The folder that holds the shims, inside a jail.
pub const SHIM_FOLDER: &str = "/run/cofferdam-bin";

/// The program that serves as `sudo`. Where the root is read-only, it only says how to turn `sudo` on.
pub const SUDO_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sudo"));

/// With this option, `sudo` runs a command as a container engine would.
pub(crate) const DIRECT_OPTION: &str = "--cofferdam-direct";

/// The program that serves as `cofferdam`, and answers only `why`. It also works on files for the APIs.
const COFFERDAM_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cofferdam"));

/// The first program of a virtual machine, for its initial RAM disk.
pub const BOOT_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/boot"));

const SHIMS: [(&str, &[u8]); 2] = [("cofferdam", COFFERDAM_SHIM), ("sudo", SUDO_SHIM)];

/// Writes the shims into the root that this process is in. That is cheaper than a mount.
pub(crate) fn install() -> io::Result<()> {
    fs::create_dir(SHIM_FOLDER)?;
    for (name, program) in SHIMS {
        let path = Path::new(SHIM_FOLDER).join(name);
        File::options().write(true).create_new(true).mode(0o755).open(path)?.write_all(program)?;
    }
    Ok(())
}

/// Returns the arguments that run a command as a pretended user, in a jail whose root is writable.
///
/// `user` is `USER[:GROUP]`, each a name or a number, or is empty for root. The command keeps its
/// variables, except that `HOME`, `USER` and `LOGNAME` become that user's.
pub fn as_user(user: &str, arguments: Vec<OsString>) -> Vec<OsString> {
    let (user, group) = user.split_once(':').unwrap_or((user, ""));
    let mut words = vec![format!("{SHIM_FOLDER}/sudo"), DIRECT_OPTION.into()];
    for (option, name) in [("user", user), ("group", group)] {
        if !name.is_empty() {
            words.push(format!("--{option}={name}"));
        }
    }
    words.push("--".into());
    words.into_iter().map(OsString::from).chain(arguments).collect()
}
