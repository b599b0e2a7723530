//! Carries out the steps of a transfer. They may be hostile.
//!
//! Every entry is reached through its folder's descriptor, by one name, and no link is followed. Only
//! files, folders, links and whiteouts are made, with no set-id bit, and within a fixed amount of room.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::fs::{self, AtFlags, Mode, XattrFlags};

use super::step::{Attributes, MAX_DEPTH, MAX_OWNER_BYTES, Name, OWNER_ATTRIBUTE, Step, malformed};
use crate::{
    fs::{entry::file_type, folder::Folder, path_set::PathSet, remove::remove_entry},
    layers::{
        format::{is_opaque, make_opaque, make_whiteout, remove_opacity},
        view::View,
    },
};

/// What each entry costs of the room, beside its blocks.
const ENTRY_BYTES: u64 = 512;
/// The least that a folder, or a piece of a file, takes on the disk.
const DISK_BLOCK_BYTES: u64 = 4096;
/// A file has this name until it is complete.
const DRAFT_NAME: &str = ".cofferdam-arriving";

/// What the folder is into which a tree is received.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// A folder that may hold other things, which stay.
    Folder,
    /// An empty layer, to go on top of this stack, which shows what was received before.
    LayerOn(&'a View),
    /// An exact copy, which others read meanwhile.
    Mirror {
        /// A folder on the same file system, for files that are not complete yet.
        drafts: &'a Path,
        /// Whether the sender's inventory is empty, so that what it does not name is out of date.
        is_afresh: bool,
    },
}

/// Receives trees, and bounds the space that they take together.
pub struct Receiver {
    /// How many more bytes may be stored. What is replaced or removed is given back.
    room: u64,
    /// If this is set, the path of each entry that changes is added to it.
    pub changed: Option<PathSet>,
    /// If this is set, the top of the tree may hold only folders of these names. They are the mount
    /// points of a project's layer, which no sandbox can replace.
    pub top_folders: Option<&'static [&'static str]>,
}

/// One transfer that is under way.
struct Transfer<'a> {
    receiver: &'a mut Receiver,
    destination: Destination<'a>,
    drafts: Option<Folder>,
    stream: &'a mut dyn Read,
    /// The path of the folder that was entered last.
    path: PathBuf,
}

impl Receiver {
    /// Makes a receiver that stores at most `room` bytes.
    pub fn new(room: u64) -> Self {
        Self { room, changed: None, top_folders: None }
    }

    /// Reads one tree into the folder `top`. After an error, some of it may have arrived.
    pub fn receive(
        &mut self,
        stream: &mut dyn Read,
        top: OwnedFd,
        destination: Destination<'_>,
    ) -> io::Result<()> {
        let (drafts, is_whole) = match destination {
            Destination::Mirror { drafts, is_afresh } => (Some(Folder::open(drafts)?), is_afresh),
            Destination::Folder | Destination::LayerOn(_) => (None, false),
        };
        let mut transfer =
            Transfer { receiver: self, destination, drafts, stream, path: PathBuf::new() };
        transfer.fill(&top.into(), is_whole, 0)
    }

    fn allows_at_top(&self, step: &Step) -> bool {
        match (self.top_folders, step) {
            (None, _) | (_, Step::End) => true,
            (Some(names), Step::Enter { name, is_opaque: false, .. }) => {
                names.iter().any(|top| name.as_os_str() == *top)
            }
            _ => false,
        }
    }

    fn spend(&mut self, bytes: u64) -> io::Result<()> {
        let too_much = || io::Error::other("they take far more space than the disk limit allows");
        self.room = self.room.checked_sub(bytes).ok_or_else(too_much)?;
        Ok(())
    }
}

impl Transfer<'_> {
    /// Carries out the steps for one folder, up to the one that leaves it.
    fn fill(&mut self, folder: &Folder, is_whole: bool, depth: usize) -> io::Result<()> {
        let mut named = (is_whole && self.drafts.is_some()).then(BTreeSet::new);
        loop {
            let step = Step::read(self.stream)?;
            if depth == 0 && !self.receiver.allows_at_top(&step) {
                return Err(malformed("something that lies outside the project"));
            }
            let name = match step {
                Step::End if depth == 0 => break,
                Step::Leave if depth > 0 => break,
                Step::Remove(name) => {
                    self.remove(folder, name.as_os_str())?;
                    if matches!(self.destination, Destination::LayerOn(_)) {
                        make_whiteout(folder, name.as_os_str())?;
                    }
                    continue;
                }
                _ if depth == MAX_DEPTH => return Err(malformed("folders that lie too deep")),
                step => self.add(folder, step, depth)?,
            };
            if let Some(named) = &mut named {
                named.insert(name);
            }
        }

        let Some(named) = named else { return Ok(()) };
        for name in folder.names()? {
            if !named.contains(&Name::listed(&name)) {
                self.remove(folder, &name)?;
            }
        }
        Ok(())
    }

    /// Makes or replaces one entry, and returns its name.
    fn add(&mut self, folder: &Folder, step: Step, depth: usize) -> io::Result<Name> {
        match step {
            Step::Enter { name, attributes, is_opaque, is_whole } => {
                let mut child = self.open_folder(folder, name.as_os_str(), is_opaque)?;
                self.path.push(name.as_os_str());
                self.fill(&child, is_whole, depth + 1)?;
                self.path.pop();
                set_owner_and_times(&child, &attributes)?;
                child.set_mode(attributes.mode & 0o1777)?;
                Ok(name)
            }
            Step::File { name, attributes } => {
                let earlier = self.open_earlier(folder, name.as_os_str());
                let file = self.clear_draft(folder)?.create_file(DRAFT_NAME.as_ref())?;
                self.write_content(&file, earlier)?;
                set_owner_and_times(&file, &attributes)?;
                fs::fchmod(&file, Mode::from_raw_mode(attributes.mode & 0o777))?;
                self.put_draft_in_place(folder, name.as_os_str())?;
                Ok(name)
            }
            Step::Link { name, attributes, target } => {
                let drafts = self.clear_draft(folder)?;
                fs::symlinkat(target, drafts, DRAFT_NAME)?;
                fs::utimensat(drafts, DRAFT_NAME, &attributes.times(), AtFlags::SYMLINK_NOFOLLOW)?;
                self.put_draft_in_place(folder, name.as_os_str())?;
                Ok(name)
            }
            Step::Whiteout(name) => {
                self.remove(folder, name.as_os_str())?;
                self.receiver.spend(ENTRY_BYTES)?;
                make_whiteout(folder, name.as_os_str())?;
                self.note_change(name.as_os_str());
                Ok(name)
            }
            _ => Err(malformed("steps out of order")),
        }
    }

    fn open_folder(&mut self, parent: &Folder, name: &OsStr, opaque: bool) -> io::Result<Folder> {
        let present = parent.stat(name)?;
        if !present.is_some_and(|stat| file_type(&stat).is_dir()) {
            // A folder that appears meanwhile is a mount point, and must stay.
            if present.is_some() {
                self.remove(parent, name)?;
            }
            parent.open_or_make_child(name, 0o700)?;
            self.receiver.spend(space_of(parent, name, 0)?)?;
            self.note_change(name);
        }
        let folder = parent.unlocked_child(name, 0o700)?;
        if is_opaque(&folder) != opaque {
            if opaque {
                make_opaque(&folder)?
            } else {
                remove_opacity(&folder)?
            }
            self.note_change(name);
        }
        if let Some(changed) = &mut self.receiver.changed {
            changed.insert_folder_only(&self.path.join(name));
        }
        Ok(folder)
    }

    /// Opens the file that a new one is to replace, if there is one.
    fn open_earlier(&self, folder: &Folder, name: &OsStr) -> Option<File> {
        match self.destination {
            Destination::LayerOn(below) => {
                let merged = below.folder(&self.path).ok()?;
                merged.locate(name).ok()??.folder.unlocked_file(name).ok()
            }
            Destination::Folder | Destination::Mirror { .. } => folder.unlocked_file(name).ok(),
        }
    }

    fn write_content(&mut self, mut file: &File, earlier: Option<File>) -> io::Result<()> {
        let mut size = 0_u64;
        let mut stored = 0_u64;
        loop {
            let (length, source): (_, &mut dyn Read) = match Step::read(self.stream)? {
                Step::Close => return file.set_len(size),
                Step::Zeros(length) => {
                    size = size.saturating_add(length);
                    file.seek(SeekFrom::Start(size))?;
                    continue;
                }
                Step::Bytes(length) => (length.into(), &mut *self.stream),
                Step::Unchanged(length) => {
                    let mut earlier = earlier.as_ref().ok_or_else(|| malformed("half a file"))?;
                    earlier.seek(SeekFrom::Start(size))?;
                    (length, &mut { earlier })
                }
                _ => return Err(malformed("steps out of order")),
            };
            // Between holes, even one byte takes a block, so each piece costs at least that.
            stored = stored.saturating_add(length.max(DISK_BLOCK_BYTES));
            if stored > self.receiver.room {
                return self.receiver.spend(stored);
            }
            if io::copy(&mut source.take(length), &mut file)? != length {
                return Err(malformed("half a file"));
            }
            size += length;
        }
    }

    /// Returns the folder for the draft of a file of `folder`, with no earlier draft in it.
    fn clear_draft<'b>(&'b self, folder: &'b Folder) -> io::Result<&'b Folder> {
        let drafts = self.drafts.as_ref().unwrap_or(folder);
        remove_entry(drafts, DRAFT_NAME.as_ref())?;
        Ok(drafts)
    }

    fn put_draft_in_place(&mut self, folder: &Folder, name: &OsStr) -> io::Result<()> {
        let freed = space_of(folder, name, 0)?;
        let drafts = self.drafts.as_ref().unwrap_or(folder);
        self.receiver.room = self.receiver.room.saturating_add(freed);
        self.receiver.spend(space_of(drafts, DRAFT_NAME.as_ref(), 0)?)?;
        if folder.stat(name)?.is_some_and(|stat| file_type(&stat).is_dir()) {
            remove_entry(folder, name)?;
        }
        fs::renameat(drafts, DRAFT_NAME, folder, name)?;
        self.note_change(name);
        Ok(())
    }

    fn remove(&mut self, folder: &Folder, name: &OsStr) -> io::Result<()> {
        let freed = space_of(folder, name, 0)?;
        if freed > 0 {
            remove_entry(folder, name)?;
            self.receiver.room = self.receiver.room.saturating_add(freed);
            self.note_change(name);
        }
        Ok(())
    }

    fn note_change(&mut self, name: &OsStr) {
        if let Some(changed) = &mut self.receiver.changed {
            changed.insert(&self.path.join(name));
        }
    }
}

fn set_owner_and_times(file: &impl AsFd, attributes: &Attributes) -> io::Result<()> {
    match attributes.owner.len() {
        0 => drop(fs::fremovexattr(file, OWNER_ATTRIBUTE)),
        1..=MAX_OWNER_BYTES => {
            fs::fsetxattr(file, OWNER_ATTRIBUTE, &attributes.owner, XattrFlags::empty())?
        }
        _ => return Err(malformed("an owner that is not valid")),
    }
    Ok(fs::futimens(file, &attributes.times())?)
}

/// Returns how much of the room an entry takes, with all that it holds. It is 0 if there is none.
fn space_of(folder: &Folder, name: &OsStr, depth: usize) -> io::Result<u64> {
    let Some(stat) = folder.stat(name)? else { return Ok(0) };
    if !file_type(&stat).is_dir() {
        return Ok(ENTRY_BYTES + stat.st_blocks as u64 * 512);
    }
    let mut space = DISK_BLOCK_BYTES;
    if depth < MAX_DEPTH {
        let child = folder.unlocked_child(name, 0o500)?;
        for inner in child.names()? {
            space += space_of(&child, &inner, depth + 1)?;
        }
    }
    Ok(space)
}
