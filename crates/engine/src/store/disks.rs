//! The disk of a sandbox's virtual machine, and the copy of it that each checkpoint has.
//!
//! The guest wrote these images, so the host only ever copies them.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use common::{Context, Result, name::Name, record};
use runtime::vm::disk_file;

use super::sandbox::SandboxRecord;

impl SandboxRecord {
    /// Copies the disk for a checkpoint. The sandbox must be stopped or frozen.
    pub(crate) fn save_disk(&self, checkpoint: &Name) -> Result<()> {
        mirror(&disk_file(&self.folder()), &self.saved_disk(checkpoint))
    }

    /// Takes the disk of a stopped sandbox back to a checkpoint.
    pub(crate) fn rewind_disk(&self, checkpoint: &Name) -> Result<()> {
        mirror(&self.saved_disk(checkpoint), &disk_file(&self.folder()))
    }

    /// Frees a checkpoint's copy.
    pub(crate) fn discard_disk(&self, checkpoint: &Name) -> Result<()> {
        remove(&self.saved_disk(checkpoint))
    }

    /// Gives `fork` the disk, and that of each checkpoint. The sandbox must be stopped or frozen.
    pub(crate) fn fork_disks(&self, fork: &Self) -> Result<()> {
        for checkpoint in self.checkpoints() {
            let saved = self.saved_disk(checkpoint);
            if saved.exists() {
                // A checkpoint's copy is replaced, and never changed.
                let link = fork.saved_disk(checkpoint);
                record::private_folder(link.parent().unwrap_or(&link))?;
                fs::hard_link(saved, &link).cannot_at("create", &link)?;
            }
        }
        mirror(&disk_file(&self.folder()), &disk_file(&fork.folder()))
    }

    fn saved_disk(&self, checkpoint: &Name) -> PathBuf {
        self.folder().join("vm/checkpoints").join(checkpoint.as_str())
    }
}

/// Makes `target` a copy of `source` in one step, or removes it if there is no `source`.
fn mirror(source: &Path, target: &Path) -> Result<()> {
    let original = match File::open(source) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return remove(target),
        original => original.cannot_at("open", source)?,
    };
    let folder = target.parent().unwrap_or(target);
    record::private_folder(folder)?;
    // No name of a checkpoint starts with a dot.
    let draft = folder.join(".draft");
    let write = || {
        let copy = File::create(&draft)?;
        workspace::copy_sparse(original, &copy)?;
        copy.sync_all()?;
        fs::rename(&draft, target)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).cannot("copy the virtual machine's disk")
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.cannot_at("remove", path),
    }
}
