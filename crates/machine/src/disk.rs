//! Makes the image of an empty disk.

use std::{fs, path::Path};

use common::{Context, Result, record};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::{
    parts::Parts,
    program::{command, run},
};

/// A new sparse file reads as zeros, so neither the inode tables nor the journal need be written.
/// Spare copies of the superblock, and room to grow, would only take space.
const OPTIONS: [&str; 12] = [
    "-q",
    "-F",
    "-t",
    "ext4",
    "-b",
    "4096",
    "-m",
    "0",
    "-O",
    "has_journal,sparse_super2,^resize_inode",
    "-E",
    "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0",
];

/// Makes a sparse image of `bytes` with an empty ext4 file system, whole or not at all. It fails if
/// the absolute `path` exists.
///
/// Mount it with `noinit_itable`, or the guest fills the inode tables with zeros.
pub fn create_disk(parts: &Parts, path: &Path, bytes: u64) -> Result<()> {
    let draft = path.with_extension(format!("draft{}", std::process::id()));
    let created = format_image(parts, &draft, bytes).and_then(|()| {
        renameat_with(CWD, &draft, CWD, path, RenameFlags::NOREPLACE).cannot_at("create", path)
    });
    if created.is_err() {
        let _ = fs::remove_file(&draft);
    }
    created
}

fn format_image(parts: &Parts, path: &Path, bytes: u64) -> Result<()> {
    let file = record::private_file().create(true).truncate(true).open(path);
    file.and_then(|file| file.set_len(bytes)).cannot_at("create", path)?;
    run(command(&parts.mke2fs).args(OPTIONS).arg(path), "format the guest's disk").map(drop)
}
