//! Lends a device to a jail that root started.
//!
//! Such a jail is `nobody` on the host, and is in none of the groups that may open a GPU. So it gets
//! a node of its own for the same device, on a file system that only it can reach.

use std::{os::fd::OwnedFd, path::Path};

use common::{Error, Result};
use rustix::{
    fs::{self, AtFlags, FileType, Gid, Mode, Uid},
    io::Errno,
    mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags},
};

use crate::identity::NOBODY;

/// The name of the node on that file system.
pub(crate) const NODE: &str = "node";

/// Returns a detached mount that holds a copy of the character device at `path`.
pub(crate) fn for_nobody(path: &Path) -> Result<OwnedFd> {
    copy_node(path).map_err(|errno| {
        Error::os(format!("lend {} to the sandbox's user", path.display()), errno)
            .hint("run cofferdam as an ordinary user; root needs CAP_MKNOD")
    })
}

fn copy_node(path: &Path) -> rustix::io::Result<OwnedFd> {
    let original = fs::stat(path)?;
    if !FileType::from_raw_mode(original.st_mode).is_char_device() {
        return Err(Errno::NODEV);
    }
    let context = mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_set_string(&context, "mode", "755")?;
    mount::fsconfig_create(&context)?;
    let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID;
    let folder = mount::fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?;
    let mode = Mode::RUSR | Mode::WUSR;
    fs::mknodat(&folder, NODE, FileType::CharacterDevice, mode, original.st_rdev)?;
    let user = Uid::from_raw(NOBODY);
    let group = Gid::from_raw(NOBODY);
    fs::chownat(&folder, NODE, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(folder)
}
