//! Unpacks a layer's tar file, and turns its whiteouts into overlayfs's.
//!
//! Extended attributes are not read at all, so an archive cannot set overlayfs's own.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use tar::{Entry, EntryType};

use super::{
    owners::Owner,
    tree::{Attributes, Tree},
};
use crate::{
    errors::malformed_io,
    tar_reader::{BLOCK_BYTES, HeaderLimit, checked_path, entry_path},
};

/// An entry `.wh.NAME` hides NAME in the layers below.
const WHITEOUT_PREFIX: &[u8] = b".wh.";
/// An entry with this name hides all that the layers below have in its folder.
const OPAQUE_MARKER: &[u8] = b".wh..wh..opq";
const BUFFER_BYTES: usize = 128 << 10;

/// Writes an uncompressed archive's entries to `tree`. It reads `reader` to its very end, so that a
/// digest covers all of it.
pub(crate) fn unpack(mut reader: impl Read, tree: &mut Tree<'_>) -> io::Result<()> {
    let limit = HeaderLimit::default();
    let mut archive = limit.archive(&mut reader);
    let mut entries = archive.entries()?;
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut content_end = 0;
    while let Some(mut entry) = limit.next(&mut entries)? {
        let content_start = entry.raw_file_position();
        tree.budget.spend_entry()?;
        tree.budget.spend_bytes(content_start.saturating_sub(content_end).max(BLOCK_BYTES))?;
        tree.budget.spend_bytes(entry.size())?;
        content_end = content_start.saturating_add(entry.size());
        add_entry(&mut entry, tree, &mut buffer)?;
        copy(&mut entry, &mut io::sink(), &mut buffer)?;
    }
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(()),
            length => tree.budget.spend_bytes(length as u64)?,
        }
    }
}

fn add_entry(
    entry: &mut Entry<'_, impl Read>,
    tree: &mut Tree<'_>,
    buffer: &mut [u8],
) -> io::Result<()> {
    let kind = entry.header().entry_type();
    let path = entry_path(&entry.path_bytes())?;
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
    // Old images hold the bookkeeping of the file system that they were built on in such folders.
    let is_bookkeeping = parent.iter().any(|name| name.as_bytes().starts_with(WHITEOUT_PREFIX));
    if is_bookkeeping || kind.is_pax_global_extensions() {
        return Ok(());
    }
    if name.as_bytes() == OPAQUE_MARKER {
        return tree.hide_contents(parent);
    }
    if let Some(hidden) = name.as_bytes().strip_prefix(WHITEOUT_PREFIX) {
        if matches!(hidden, b"" | b"." | b"..") {
            return Err(malformed_io(format!("the whiteout {} names no file", path.display())));
        }
        return tree.hide(&parent.join(OsStr::from_bytes(hidden)));
    }

    let header = entry.header();
    let attributes = Attributes {
        mode: header.mode().unwrap_or(0o644),
        modified: header.mtime().ok().and_then(|time| time.try_into().ok()).unwrap_or(0),
        owner: Owner::of(header).filter(|_| tree.keeps_owners),
    };
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    match kind {
        EntryType::Directory => tree.add_folder(&path, attributes),
        // The oldest archives mark a folder only by its slash.
        EntryType::Regular if entry.path_bytes().ends_with(b"/") => {
            tree.add_folder(&path, attributes)
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            add_file(entry, tree, &path, attributes, buffer)
        }
        EntryType::Symlink if target.is_empty() => {
            Err(malformed_io(format!("the link {} has no target", path.display())))
        }
        EntryType::Symlink => tree.add_symlink(&path, checked_path(&target)?, attributes),
        EntryType::Link => tree.add_hard_link(&path, &entry_path(&target)?),
        // These are left out, but still take the place of what lies below.
        EntryType::Char | EntryType::Block | EntryType::Fifo => tree.hide(&path),
        _ => Err(malformed_io(format!("{} is of an unknown kind", path.display()))),
    }
}

fn add_file(
    entry: &mut Entry<'_, impl Read>,
    tree: &mut Tree<'_>,
    path: &Path,
    attributes: Attributes,
    buffer: &mut [u8],
) -> io::Result<()> {
    if is_sparse_in_pax_format(entry)? {
        return Err(io::Error::other(
            common::Error::new(format!("{} is a sparse file in the pax format", path.display()))
                .hint("make the archive again without `--sparse`"),
        ));
    }
    tree.add_file(path, attributes, |file| {
        if copy(entry, file, buffer)? != entry.size() {
            return Err(malformed_io(format!("it ends in the middle of {}", path.display())));
        }
        Ok(())
    })
}

/// The tar crate would give such a file the wrong name and content.
fn is_sparse_in_pax_format(entry: &mut Entry<'_, impl Read>) -> io::Result<bool> {
    let Some(extensions) = entry.pax_extensions()? else { return Ok(false) };
    Ok(extensions.flatten().any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")))
}

/// Works like [`io::copy`], whose own buffer is small.
fn copy(reader: &mut impl Read, writer: &mut impl Write, buffer: &mut [u8]) -> io::Result<u64> {
    let mut copied = 0;
    loop {
        let length = reader.read(buffer)?;
        if length == 0 {
            return Ok(copied);
        }
        writer.write_all(&buffer[..length])?;
        copied += length as u64;
    }
}
