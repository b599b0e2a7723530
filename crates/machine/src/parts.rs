//! What is asked for, and what is found.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// What a virtual machine is to have.
pub struct Request<'a> {
    /// The kernel that the user named, as an absolute path.
    pub kernel: Option<&'a Path>,
    /// Whether the guest has a Docker engine.
    pub docker: bool,
    /// The folder that keeps what was fetched or built.
    pub cache: &'a Path,
    /// The static program that the guest's kernel starts first.
    pub boot_program: &'a [u8],
    /// Says whether a step of an absolute path lies in a project. No part is taken from there.
    pub is_through_project: &'a dyn Fn(&Path) -> bool,
}

impl Request<'_> {
    /// Returns whether a part may come from this path. No sandbox can write to the cache, even
    /// where a project holds it.
    pub(crate) fn may_use(&self, path: &Path) -> bool {
        path.starts_with(self.cache) || !(self.is_through_project)(path)
    }
}

/// A small root folder: for each relative place in it, the real path of a file or folder of the
/// host. No place lies beneath another.
///
/// Each program's loader is at its own path, and all libraries are in `lib`.
pub type Tree = BTreeMap<PathBuf, PathBuf>;

/// The files of a virtual machine.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// What runs the machine: `bin/qemu`, `bin/virtiofsd`, `qemu/firmware`, `boot/kernel`,
    /// `boot/initrd`, and `qemu/modules` where QEMU has any that are needed.
    pub hypervisor: Tree,
    /// What runs in it: `bin/cofferdam`, `sbin/modprobe`, `lib/modules`, and Docker if it was asked
    /// for.
    pub guest: Tree,
    /// The kernel's release, as `uname -r` prints it.
    pub kernel_release: String,
    /// The program that formats a disk.
    pub(crate) mke2fs: PathBuf,
}

impl Parts {
    /// Lists the host's programs that every virtual machine needs.
    pub fn programs(&self) -> Vec<PathBuf> {
        let hypervisor =
            ["bin/qemu", "bin/virtiofsd"].map(|place| self.hypervisor.get(Path::new(place)));
        let others = [self.guest.get(Path::new("sbin/modprobe")), Some(&self.mke2fs)];
        hypervisor.into_iter().chain(others).flatten().cloned().collect()
    }
}
