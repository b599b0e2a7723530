//! Opens the files of an image, in a folder or in a tar file.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use common::{Context, Error, Result};
use rustix::fs::OFlags;
use tar::EntryType;

use crate::{
    errors::{from_io, malformed_io},
    layer::{decompress, is_compressed},
    limits::{MAX_BYTES, past_limit, read_document, too_many_bytes},
    store::Store,
    tar_reader::{HeaderLimit, checked_path, entry_path},
};

/// The most files in an archive of images. Each layer has at most four.
const MAX_MEMBERS: usize = 20_000;
/// The most links that are followed to one of them.
const MAX_LINKS: usize = 8;

/// The files of a layout, or of what `docker save` wrote.
pub(crate) enum Files {
    Folder(PathBuf),
    Archive { file: File, members: HashMap<PathBuf, Member> },
}

/// A file in an archive.
pub(crate) enum Member {
    File {
        start: u64,
        size: u64,
    },
    /// Docker saves a layer that two images share as a link to its first copy.
    Link(PathBuf),
}

/// A reader of one file. Several may be read at once.
pub(crate) struct Section {
    file: File,
    position: u64,
    /// How much has not yet been read.
    pub size: u64,
}

impl Files {
    /// Opens a folder or an archive. One that is compressed is first decompressed into `store`'s
    /// file system, since its index may come last.
    pub(crate) fn open(path: &Path, store: &Store) -> Result<Self> {
        if path.metadata().cannot_at("read", path)?.is_dir() {
            return Ok(Self::Folder(path.to_owned()));
        }
        let mut file = open_regular(path).cannot_at("read", path)?;
        if is_compressed(&file).cannot_at("read", path)? {
            let draft = store.draft()?;
            file = decompressed_copy(file, draft.path()).map_err(from_io)?;
        }
        let members = list_members(&file).map_err(|error| {
            from_io(error).hint("give a folder, or a tar file such as `docker save` writes")
        })?;
        Ok(Self::Archive { file, members })
    }

    /// Says whether there is a file of this name.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.section(name).is_ok()
    }

    /// Opens a file by its path, which the image has given.
    pub(crate) fn section(&self, name: &str) -> io::Result<Section> {
        let missing = || malformed_io(format!("it lacks the file {name}"));
        let mut path = entry_path(name.as_bytes())?;
        let (file, members) = match self {
            Self::Archive { file, members } => (file, members),
            Self::Folder(folder) => {
                let file =
                    open_regular(&folder.join(path)).map_err(|error| match error.kind() {
                        io::ErrorKind::NotFound => missing(),
                        _ => io::Error::other(Error::os(format!("read {name}"), error)),
                    })?;
                return Ok(Section { size: file.metadata()?.len(), file, position: 0 });
            }
        };
        for _ in 0..MAX_LINKS {
            match members.get(&path) {
                Some(&Member::File { start, size }) => {
                    return Ok(Section { file: file.try_clone()?, position: start, size });
                }
                Some(Member::Link(target)) => path.clone_from(target),
                None => break,
            }
        }
        Err(missing())
    }

    /// Reads a small file whole.
    pub(crate) fn document(&self, name: &str) -> Result<Vec<u8>> {
        self.section(name).and_then(read_document).map_err(from_io)
    }
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size.min(buffer.len() as u64) as usize;
        let length = self.file.read_at(&mut buffer[..wanted], self.position)?;
        self.position += length as u64;
        self.size -= length as u64;
        Ok(length)
    }
}

/// Returns text that changes whenever a file does, or `None` for a folder.
pub(crate) fn stamp(path: &Path) -> Result<Option<String>> {
    let found = path.metadata().cannot_at("read", path)?;
    let identity = format!("{} {} {}", found.dev(), found.ino(), found.size());
    Ok((!found.is_dir()).then(|| format!("{identity} {}.{}", found.ctime(), found.ctime_nsec())))
}

fn open_regular(path: &Path) -> io::Result<File> {
    // An ordinary open of a pipe would block.
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = File::options().read(true).custom_flags(flags.bits() as i32).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// The copy has no name, so it goes when it is closed.
fn decompressed_copy(mut file: File, folder: &Path) -> io::Result<File> {
    file.rewind()?;
    let mut copy = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile_in(folder)?);
    if io::copy(&mut decompress(file)?.take(MAX_BYTES + 1), &mut copy)? > MAX_BYTES {
        return Err(too_many_bytes());
    }
    Ok(copy.into_inner()?)
}

fn list_members(mut file: &File) -> io::Result<HashMap<PathBuf, Member>> {
    file.rewind()?;
    let limit = HeaderLimit::default();
    let mut archive = limit.archive(file);
    let mut entries = archive.entries_with_seek()?;
    let mut members = HashMap::new();
    for _ in 0..=MAX_MEMBERS {
        let Some(entry) = limit.next(&mut entries)? else { return Ok(members) };
        let path = entry_path(&entry.path_bytes())?;
        let target = entry.link_name_bytes().unwrap_or_default();
        let member = match entry.header().entry_type() {
            EntryType::Regular => {
                Member::File { start: entry.raw_file_position(), size: entry.size() }
            }
            EntryType::Link => Member::Link(entry_path(&target)?),
            EntryType::Symlink => {
                let beside = path.with_file_name(checked_path(&target)?);
                Member::Link(workspace::normalize(&beside))
            }
            _ => continue,
        };
        members.insert(path, member);
    }
    Err(past_limit(format!(
        "it holds more than {MAX_MEMBERS} files, so it is no archive of images"
    )))
}
