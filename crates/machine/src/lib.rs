//! Finds or fetches the parts of a virtual machine.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use common::{Error, Result};

/// What a virtual machine is to have.
pub struct Request<'a> {
    /// The kernel that the user named.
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

/// A small root folder: for each relative place in it, the real path of a file or folder of the
/// host. No place lies beneath another.
pub type Tree = BTreeMap<PathBuf, PathBuf>;

/// The files of a virtual machine.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// What runs the machine.
    pub hypervisor: Tree,
    /// What runs in it.
    pub guest: Tree,
    /// The kernel's release, as `uname -r` prints it.
    pub kernel_release: String,
}

fn unavailable<T>() -> Result<T> {
    Err(Error::new("this build cannot find the parts of a virtual machine"))
}

/// Finds the parts, and fetches those that the host lacks.
pub fn find(_request: &Request<'_>, _on_notice: &mut dyn FnMut(String)) -> Result<Parts> {
    unavailable()
}

/// Keeps `gc` from removing the cache's parts, until the result is dropped.
pub fn hold(_cache: &Path) -> Result<File> {
    unavailable()
}

/// Checks that this user may use hardware virtualisation.
pub fn check_kvm() -> Result<()> {
    unavailable()
}

/// Makes a sparse disk image with an empty ext4 file system.
pub fn create_disk(_parts: &Parts, _path: &Path, _bytes: u64) -> Result<()> {
    unavailable()
}
