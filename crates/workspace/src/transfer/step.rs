//! The steps of a transfer, and how they are written to a stream.
//!
//! A step is its length, as two little-endian bytes, and then its value in postcard's format. No step
//! holds a path. Each names one entry of the folder that was entered last, so none can lead out.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
};

use rustix::fs::{Stat, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use crate::fs::entry::file_type;

/// A file's content is compared and sent in blocks of this size.
pub(super) const BLOCK_BYTES: usize = 16 << 10;
/// Nothing deeper is ever applied, so nothing deeper is transferred.
pub(super) const MAX_DEPTH: usize = 400;
/// The extended attribute with a file's pretended owner, in a sandbox with `sudo`.
pub(super) const OWNER_ATTRIBUTE: &str = "user.cofferdam.owner";
pub(super) const MAX_OWNER_BYTES: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Step {
    /// Goes into a folder, which is made if need be. If it `is_whole`, all that it holds will be named.
    Enter {
        name: Name,
        attributes: Attributes,
        is_opaque: bool,
        is_whole: bool,
    },
    /// Goes back out of that folder.
    Leave,
    /// Begins a file. Its content follows as `Bytes`, `Unchanged` and `Zeros`, up to a `Close`.
    File {
        name: Name,
        attributes: Attributes,
    },
    /// This many bytes of content follow the step.
    Bytes(u32),
    /// This many bytes are those that the earlier file had at the same place.
    Unchanged(u64),
    Zeros(u64),
    Close,
    Link {
        name: Name,
        attributes: Attributes,
        target: Vec<u8>,
    },
    /// Makes overlayfs's mark for a deleted name.
    Whiteout(Name),
    Remove(Name),
    /// Ends the transfer.
    End,
}

/// The name of one entry of a folder. No other text can be read as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub(super) struct Name(Vec<u8>);

/// What is kept of an entry, apart from its content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Attributes {
    pub mode: u32,
    /// When it was last changed, in seconds and nanoseconds.
    pub modified: (i64, u32),
    /// The value of [`OWNER_ATTRIBUTE`], or nothing.
    pub owner: Vec<u8>,
}

impl TryFrom<Vec<u8>> for Name {
    type Error = &'static str;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Self::Error> {
        let is_special = matches!(&bytes[..], b"" | b"." | b"..");
        if is_special || bytes.contains(&b'/') || bytes.contains(&0) {
            return Err("not the name of a file");
        }
        Ok(Self(bytes))
    }
}

impl Name {
    /// Takes a name that a folder's listing has given.
    pub(super) fn listed(name: &OsStr) -> Self {
        Self(name.as_bytes().to_vec())
    }

    pub(super) fn as_os_str(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }
}

impl Attributes {
    pub(super) fn new(stat: &Stat, owner: Vec<u8>) -> Self {
        let mode = stat.st_mode & if file_type(stat).is_dir() { 0o1777 } else { 0o777 };
        Self { mode, modified: (stat.st_mtime, stat.st_mtime_nsec as u32), owner }
    }

    pub(super) fn times(&self) -> Timestamps {
        let (seconds, nanoseconds) = self.modified;
        let time = Timespec { tv_sec: seconds, tv_nsec: (nanoseconds % 1_000_000_000).into() };
        Timestamps { last_access: time, last_modification: time }
    }
}

impl Step {
    pub(super) fn write(&self, stream: &mut dyn Write) -> io::Result<()> {
        let bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
        stream.write_all(&length.to_le_bytes())?;
        stream.write_all(&bytes)
    }

    pub(super) fn read(stream: &mut dyn Read) -> io::Result<Self> {
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut bytes = vec![0; u16::from_le_bytes(length).into()];
        stream.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(|_| malformed("a name or step that is not valid"))
    }
}

/// Describes something that no sender of ours writes.
pub(super) fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the other side sent {what}"))
}
