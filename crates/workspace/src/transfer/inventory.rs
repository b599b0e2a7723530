//! What a sender remembers of the tree that the other side has.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

use super::step::{Attributes, Name};

/// A file that changed less than this ago could change again and keep its time.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// A list of all that has been sent of one tree. The default says that nothing has.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    pub(super) top: Entries,
}

pub(super) type Entries = BTreeMap<Name, Sent>;

/// The hash of one block of a file.
pub(super) type BlockHash = u128;

/// One entry, as it was sent.
#[derive(Serialize, Deserialize)]
pub(super) enum Sent {
    Folder { attributes: Attributes, is_opaque: bool, entries: Entries },
    File(SentFile),
    Link { attributes: Attributes, target: Vec<u8> },
    Whiteout,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SentFile {
    pub attributes: Attributes,
    /// While the file has this stamp, it need not be read again.
    pub stamp: Option<Stamp>,
    pub blocks: Vec<BlockHash>,
}

/// What changes whenever a file does. No program can set the time in it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    inode: u64,
    changed: (i64, u32),
}

impl Stamp {
    /// Returns `None` if the file has changed too recently for its stamp to be relied on.
    pub(super) fn new(stat: &Stat) -> Option<Self> {
        let changed = (stat.st_ctime, stat.st_ctime_nsec as u32);
        let time = UNIX_EPOCH + Duration::new(changed.0.try_into().ok()?, changed.1);
        let age = SystemTime::now().duration_since(time).ok()?;
        (age >= SETTLING_TIME).then_some(Self { inode: stat.st_ino, changed })
    }
}

pub(super) fn hash_block(block: &[u8]) -> BlockHash {
    let mut bytes = [0; size_of::<BlockHash>()];
    bytes.copy_from_slice(&blake3::hash(block).as_bytes()[..size_of::<BlockHash>()]);
    BlockHash::from_le_bytes(bytes)
}
