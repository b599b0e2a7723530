//! The files that a client has open, and the folders that it watches.

use std::{
    io::{Read, Write},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use common::locked;
use sandbox::{Error, FileEvent, FileReader, FileWriter, Result, Watcher};

use crate::handles::{CHECK_INTERVAL, Handle, Table, inner_error};

/// The most that one reply holds of a file.
const PIECE_BYTES: u64 = 1 << 20;

/// Something that a client has opened.
pub enum Opened {
    /// A file to read.
    Reader(FileReader),
    /// A file to write. It is `None` once it is finished.
    Writer(Option<FileWriter>),
    /// A folder to watch.
    Watcher(Box<Watcher>),
}

/// One client's open files and watched folders.
#[derive(Default)]
pub struct OpenFiles(Mutex<Table<Mutex<Opened>>>);

impl OpenFiles {
    /// Keeps something under a handle, and returns that.
    pub fn insert(&self, handle: Handle, opened: Opened) -> Handle {
        locked(&self.0).insert(handle, Mutex::new(opened));
        handle
    }

    /// Closes whatever has this handle.
    pub fn release(&self, handle: Handle) {
        locked(&self.0).remove(handle);
    }

    /// Reads the next piece of a file. It is empty at the end.
    pub fn read_piece(&self, handle: Handle) -> Result<Vec<u8>> {
        let opened = self.find(handle)?;
        let Opened::Reader(reader) = &mut *locked(&opened) else { return Err(not_open()) };
        let mut piece = Vec::new();
        reader.take(PIECE_BYTES).read_to_end(&mut piece).map_err(inner_error)?;
        Ok(piece)
    }

    /// Adds a piece to a file.
    pub fn write_piece(&self, handle: Handle, piece: &[u8]) -> Result<()> {
        let opened = self.find(handle)?;
        let Opened::Writer(Some(writer)) = &mut *locked(&opened) else { return Err(not_open()) };
        writer.write_all(piece).map_err(inner_error)
    }

    /// Waits until every piece is in the file.
    pub fn finish(&self, handle: Handle) -> Result<()> {
        let opened = self.find(handle)?;
        let Opened::Writer(writer) = &mut *locked(&opened) else { return Err(not_open()) };
        writer.take().ok_or_else(not_open)?.finish()
    }

    /// Waits for a change. Returns `None` if `timeout` passes, or the watcher is released.
    pub fn next_event(
        &self,
        handle: Handle,
        timeout: Option<Duration>,
    ) -> Result<Option<FileEvent>> {
        let started = Instant::now();
        while let Ok(opened) = self.find(handle) {
            let Opened::Watcher(watcher) = &mut *locked(&opened) else { return Err(not_open()) };
            let time_left = timeout.unwrap_or(Duration::MAX).saturating_sub(started.elapsed());
            let event = watcher.next_event(Some(time_left.min(CHECK_INTERVAL)))?;
            if event.is_some() || time_left <= CHECK_INTERVAL {
                return Ok(event);
            }
        }
        Ok(None)
    }

    fn find(&self, handle: Handle) -> Result<Arc<Mutex<Opened>>> {
        locked(&self.0).get(handle).ok_or_else(not_open)
    }
}

fn not_open() -> Error {
    Error::new("the file is not open for that")
}
