//! Remembers the owners that files are pretended to have. In truth the jail's user owns them all.

use std::collections::HashMap;

use rustix::{
    fs::{self, XattrFlags},
    io::{Errno, Result},
};

use super::target::Target;

/// The extended attribute that holds the pretended owner of a file or folder, as `UID:GID`.
pub const OWNER_ATTRIBUTE: &str = "user.cofferdam.owner";
/// This bounds the memory that commands can make init use.
const MAX_IN_MEMORY: usize = 1 << 16;

/// A user and a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    pub(super) const ROOT: Self = Self { uid: 0, gid: 0 };

    fn parse(text: &[u8]) -> Option<Self> {
        let (uid, gid) = str::from_utf8(text).ok()?.split_once(':')?;
        Some(Self { uid: uid.parse().ok()?, gid: gid.parse().ok()? })
    }
}

/// Tells one file from all others that exist.
#[derive(PartialEq, Eq, Hash)]
struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    fn of(file: &Target) -> Self {
        Self { device: file.stat.st_dev, inode: file.stat.st_ino }
    }
}

/// The owners that `chown` has given.
#[derive(Default)]
pub(super) struct Owners {
    /// Those of the files in `/run`, on the kernels before 6.6 where a tmpfs has no such attribute. A
    /// tmpfs does not use an inode's number twice.
    in_memory: HashMap<FileId, Owner>,
}

impl Owners {
    /// Returns the owner that a file has been given, if it has.
    pub(super) fn find(&self, file: &Target) -> Option<Owner> {
        if let Some(owner) = self.in_memory.get(&FileId::of(file)) {
            return Some(*owner);
        }
        if !can_have_attribute(file) {
            return None;
        }
        let mut text = [0; 24];
        let length = fs::getxattr(file.handle_path(), OWNER_ATTRIBUTE, &mut text).ok()?;
        Owner::parse(&text[..length])
    }

    /// Gives a file an owner. One of a link, socket or pipe is remembered only in a tmpfs.
    pub(super) fn set(&mut self, file: &Target, owner: Owner) -> Result<()> {
        if can_have_attribute(file) {
            let text = format!("{}:{}", owner.uid, owner.gid);
            let path = file.handle_path();
            let write =
                || fs::setxattr(path, OWNER_ATTRIBUTE, text.as_bytes(), XattrFlags::empty());
            match file.while_unlocked(write) {
                Err(Errno::OPNOTSUPP) => {}
                result => return result,
            }
        }
        if file.is_on(libc::TMPFS_MAGIC as _) && self.in_memory.len() < MAX_IN_MEMORY {
            self.in_memory.insert(FileId::of(file), owner);
        }
        Ok(())
    }
}

fn can_have_attribute(file: &Target) -> bool {
    (file.kind().is_file() || file.kind().is_dir()) && !file.is_foreign()
}
