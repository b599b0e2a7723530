//! Checks for hardware virtualisation.

use std::{fs::OpenOptions, io};

use common::{Error, Result};

const DEVICE: &str = "/dev/kvm";
const WITHOUT: &str = "or set vm.emulate = true for software emulation, which is much slower";

/// Checks that this user may open `/dev/kvm`.
pub fn check_kvm() -> Result<()> {
    let Err(error) = OpenOptions::new().read(true).write(true).open(DEVICE) else { return Ok(()) };
    let join = "join the group kvm (`sudo usermod -aG kvm $USER`, then log in again)";
    let step = if error.kind() == io::ErrorKind::PermissionDenied {
        join
    } else {
        "turn on virtualisation in the firmware or on the outer machine, and join the group kvm"
    };
    Err(Error::os(format!("open {DEVICE}"), error).hint(format!("{step}, {WITHOUT}")))
}
