//! Follows the changes in a folder. The command inside holds the kernel's watches, and this side tells
//! it which folders to add.

use std::{
    collections::{BTreeMap, VecDeque},
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use engine::client::{Chunk, Job};
use rustix::{fs::inotify::ReadFlags, io::Errno};

use super::{
    operation::Operation,
    records::{self, Entry, field, is_plain_name, take_record},
};
use crate::error::{Error, Result};

/// A folder's path is sent padded with zeros to this size.
const PATH_BYTES: usize = 4096;
/// The most folders that are watched, and the most changes that wait to be read.
const MAX_ITEMS: usize = 100_000;
/// The size of the kernel's `inotify_event` without its name.
const EVENT_BYTES: usize = 16;

/// A change in a watched folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileEvent {
    /// What happened.
    pub kind: FileEventKind,
    /// The path that it happened to, relative to the watched folder.
    pub path: PathBuf,
}

/// What has happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileEventKind {
    /// It was made, or something was moved to it.
    Created,
    /// Its content was written.
    Modified,
    /// It was removed.
    Removed,
    /// It was moved away.
    Renamed,
    /// Its permissions, owner or times changed.
    Attributes,
}

/// A folder that waits to be watched.
struct NewFolder {
    path: PathBuf,
    /// Whether it was made since the watch began, so that what it holds by now is new too.
    is_reported: bool,
}

/// Follows the changes in a folder of a sandbox, until it is dropped.
pub struct Watcher {
    operation: Operation,
    job: Job,
    root: PathBuf,
    is_recursive: bool,
    /// The start of a record whose rest has not come yet.
    unparsed: Vec<u8>,
    /// The watched folders, by the kernel's numbers for them.
    folders: BTreeMap<i32, PathBuf>,
    /// The command is adding the first of these.
    new_folders: VecDeque<NewFolder>,
    is_adding: bool,
    events: VecDeque<FileEvent>,
}

impl Watcher {
    /// Returns once every folder that exists is being watched.
    pub(crate) fn new(
        operation: Operation,
        job: Job,
        root: &Path,
        is_recursive: bool,
    ) -> Result<Self> {
        let mut watcher = Self {
            operation,
            job,
            root: Path::new(".").join(root),
            is_recursive,
            unparsed: Vec::new(),
            folders: BTreeMap::new(),
            new_folders: [NewFolder { path: PathBuf::new(), is_reported: false }].into(),
            is_adding: false,
            events: VecDeque::new(),
        };
        while watcher.new_folders.iter().any(|folder| !folder.is_reported) {
            watcher.receive(Duration::MAX)?;
        }
        Ok(watcher)
    }

    /// Waits for the next change. Returns `None` if `timeout` passes first. Fails if the sandbox has
    /// stopped, or if changes came faster than they were read and some were lost.
    pub fn next_event(&mut self, timeout: Option<Duration>) -> Result<Option<FileEvent>> {
        let started = Instant::now();
        while self.events.is_empty() {
            let time_left = timeout.unwrap_or(Duration::MAX).saturating_sub(started.elapsed());
            if !self.receive(time_left)? {
                break;
            }
        }
        Ok(self.events.pop_front())
    }

    /// Takes in more of the command's output. Returns false if none came in time.
    fn receive(&mut self, timeout: Duration) -> Result<bool> {
        self.add_next_folder()?;
        if !self.job.wait_for_output(timeout) {
            return Ok(false);
        }
        let mut received = std::mem::take(&mut self.unparsed);
        match self.job.next_chunk() {
            Some(Chunk::Stdout(bytes)) => received.extend(bytes),
            Some(Chunk::Stderr(_)) => {}
            None => return Err(self.operation.error("the sandbox has stopped")),
        }
        let mut rest = &received[..];
        while let Some((tag, body)) = take_record(&mut rest) {
            self.on_record(tag, body)?;
        }
        self.unparsed = rest.to_vec();
        if self.folders.len().max(self.new_folders.len()).max(self.events.len()) > MAX_ITEMS {
            let reason = format!("it has over {MAX_ITEMS} folders or unread changes");
            return Err(self.operation.error(reason).hint("watch a smaller folder"));
        }
        self.add_next_folder()?;
        Ok(true)
    }

    fn add_next_folder(&mut self) -> Result<()> {
        let Some(folder) = self.new_folders.front().filter(|_| !self.is_adding) else {
            return Ok(());
        };
        let mut path = self.root.join(&folder.path).as_os_str().as_bytes().to_vec();
        if path.len() >= PATH_BYTES || path.contains(&0) {
            return Err(self.operation.os_error(Errno::NAMETOOLONG));
        }
        path.resize(PATH_BYTES, 0);
        self.is_adding = true;
        Ok(self.job.handle.write(&path)?)
    }

    fn on_record(&mut self, tag: u8, body: &[u8]) -> Result<()> {
        if tag == records::EVENTS {
            return self.on_events(body);
        }
        let Some(NewFolder { path, is_reported }) = self.new_folders.front() else { return Ok(()) };
        match tag {
            records::WATCHING => {
                self.folders
                    .extend(field(body, 0).map(|id| (i32::from_le_bytes(id), path.clone())));
            }
            records::ENTRY => {
                if let Some(entry) = Entry::parse(body).filter(|entry| is_plain_name(&entry.name)) {
                    self.on_found(path.join(entry.name), entry.kind == "folder", *is_reported);
                }
            }
            records::DONE => {
                let errno = i32::from(body.first().copied().unwrap_or(0));
                // A folder within may have gone again, or be closed to the sandbox.
                let harmless =
                    [Errno::NOENT, Errno::NOTDIR, Errno::ACCESS].map(Errno::raw_os_error);
                if errno != 0 && (path.as_os_str().is_empty() || !harmless.contains(&errno)) {
                    return Err(self.operation.os_error(io::Error::from_raw_os_error(errno)));
                }
                self.new_folders.pop_front();
                self.is_adding = false;
            }
            _ => {}
        }
        Ok(())
    }

    fn on_found(&mut self, path: PathBuf, is_folder: bool, is_reported: bool) {
        if is_folder && self.is_recursive {
            self.new_folders.push_back(NewFolder { path: path.clone(), is_reported });
        }
        if is_reported {
            self.events.push_back(FileEvent { kind: FileEventKind::Created, path });
        }
    }

    fn on_events(&mut self, mut events: &[u8]) -> Result<()> {
        while let Some((id, flags, name)) = take_event(&mut events) {
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(self.overflow_error());
            }
            if flags.contains(ReadFlags::IGNORED) {
                self.folders.remove(&id);
            }
            let Some(folder) = self.folders.get(&id).filter(|_| is_plain_name(name)) else {
                continue;
            };
            let path = folder.join(name);
            let kind = if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                self.on_found(path, flags.contains(ReadFlags::ISDIR), true);
                continue;
            } else if flags.contains(ReadFlags::MOVED_FROM) {
                // The kernel goes on watching a folder that has moved, wherever it is now.
                if flags.contains(ReadFlags::ISDIR) {
                    self.folders.retain(|_, folder| !folder.starts_with(&path));
                }
                FileEventKind::Renamed
            } else if flags.contains(ReadFlags::DELETE) {
                FileEventKind::Removed
            } else if flags.contains(ReadFlags::MODIFY) {
                FileEventKind::Modified
            } else {
                FileEventKind::Attributes
            };
            self.events.push_back(FileEvent { kind, path });
        }
        Ok(())
    }

    fn overflow_error(&self) -> Error {
        self.operation
            .error("changes came faster than they were read, and some were lost")
            .hint("list the folder, and watch it again")
    }
}

/// Takes one of the kernel's events off the start of `events`: its folder's number, flags and name.
fn take_event<'a>(events: &mut &'a [u8]) -> Option<(i32, ReadFlags, &'a OsStr)> {
    let id = i32::from_le_bytes(field(events, 0)?);
    let flags = ReadFlags::from_bits_retain(u32::from_le_bytes(field(events, 4)?));
    let name_bytes = u32::from_le_bytes(field(events, 12)?) as usize;
    let (padded, rest) = events.get(EVENT_BYTES..)?.split_at_checked(name_bytes)?;
    *events = rest;
    Some((id, flags, OsStr::from_bytes(padded.split(|byte| *byte == 0).next()?)))
}
