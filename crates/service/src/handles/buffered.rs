//! A process whose output is collected while its client does other things.

use std::{
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use common::{bounded::BoundedBuffer, locked};
use sandbox::{Chunk, Output, Process, ProcessHandle};

/// A running command, with a thread that reads its output. So the command never waits for a reader.
pub struct BufferedProcess {
    /// Steers the command.
    pub handle: ProcessHandle,
    /// What the client asked to run.
    pub title: String,
    shared: Arc<Shared>,
}

/// What the reading thread shares with the client's calls.
struct Shared {
    progress: Mutex<Progress>,
    /// It is signalled when the command ends.
    ended: Condvar,
}

struct Progress {
    /// Both streams' output that has not been reported yet.
    unread: BoundedBuffer,
    /// How the command ended, once it has.
    end: Option<Output>,
}

/// What a process has done since it was last asked.
pub struct ProcessReport {
    /// Its new output, from both streams. If there was too much, the middle is missing.
    pub output: Vec<u8>,
    /// How it ended, or `None` if it is still running.
    pub end: Option<Output>,
}

impl BufferedProcess {
    /// Takes over a command that has been started. At most `max_bytes` of unread output are kept.
    pub fn new(mut process: Process, title: &str, max_bytes: usize) -> Self {
        let progress = Progress { unread: BoundedBuffer::new(max_bytes), end: None };
        let shared = Arc::new(Shared { progress: Mutex::new(progress), ended: Condvar::new() });
        let buffered =
            Self { handle: process.handle(), title: title.into(), shared: shared.clone() };
        thread::spawn(move || {
            for Chunk::Stdout(bytes) | Chunk::Stderr(bytes) in process.by_ref() {
                locked(&shared.progress).unread.push(&bytes);
            }
            let end = process.wait();
            locked(&shared.progress).end = Some(end);
            shared.ended.notify_all();
        });
        buffered
    }

    /// Returns the command's exit status, if it has ended.
    pub fn status(&self) -> Option<u8> {
        locked(&self.shared.progress).end.as_ref().map(|end| end.status)
    }

    /// Waits until the command ends or `timeout` has passed, and then takes its new output.
    pub fn report(&self, timeout: Duration) -> ProcessReport {
        let progress = locked(&self.shared.progress);
        let (mut progress, _) = self
            .shared
            .ended
            .wait_timeout_while(progress, timeout, |progress| progress.end.is_none())
            .unwrap_or_else(PoisonError::into_inner);
        ProcessReport { output: progress.unread.take(), end: progress.end.clone() }
    }
}
