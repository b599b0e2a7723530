//! A process whose client reads its output piece by piece.

use std::{sync::Mutex, time::Duration};

use common::locked;
use sandbox::{Chunk, Output, Process, ProcessHandle};

/// How often a wait for output checks that it is still wanted.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// A running command. It waits when its output is not read.
pub struct StreamedProcess {
    /// It is kept outside the lock, so that the command can be steered while a read waits.
    pub handle: ProcessHandle,
    /// It is `None` once a call has begun to wait for its end.
    process: Mutex<Option<Process>>,
}

impl StreamedProcess {
    /// Takes over a command that has been started.
    pub fn new(process: Process) -> Self {
        Self { handle: process.handle(), process: Mutex::new(Some(process)) }
    }

    /// Waits for the next piece of output, as long as it `is_wanted`. Returns `None` when there is no more.
    pub fn next_chunk(&self, is_wanted: impl Fn() -> bool) -> Option<Chunk> {
        let mut process = locked(&self.process);
        let process = process.as_mut()?;
        while !process.wait_for_output(CHECK_INTERVAL) {
            if !is_wanted() {
                return None;
            }
        }
        process.next()
    }

    /// Waits for the command to end. Returns `None` if another call has already done so.
    pub fn wait(&self) -> Option<Output> {
        let process = locked(&self.process).take()?;
        Some(process.wait())
    }
}
