//! All that one client has made.

use std::sync::{Mutex, MutexGuard};

use common::locked;
use sandbox::{Result, Sandbox};

use super::table::Table;

/// One client's sandboxes and processes. `P` is the form in which its protocol keeps a process.
pub struct ClientHandles<P> {
    sandboxes: Mutex<Table<Sandbox>>,
    processes: Mutex<Table<P>>,
}

impl<P> Default for ClientHandles<P> {
    fn default() -> Self {
        Self { sandboxes: Mutex::default(), processes: Mutex::default() }
    }
}

impl<P> ClientHandles<P> {
    /// Locks the table of sandboxes.
    pub fn sandboxes(&self) -> MutexGuard<'_, Table<Sandbox>> {
        locked(&self.sandboxes)
    }

    /// Locks the table of processes.
    pub fn processes(&self) -> MutexGuard<'_, Table<P>> {
        locked(&self.processes)
    }

    /// Closes every sandbox that is not detached, even if closing one of them fails. Returns the names
    /// of those that are kept, or the first error.
    pub fn close_all(&self) -> Result<Vec<String>> {
        let mut outcomes = Vec::new();
        for sandbox in self.sandboxes().values().filter(|sandbox| !sandbox.is_detached()) {
            match sandbox.close() {
                Ok(true) => outcomes.push(Ok(sandbox.name().to_owned())),
                Ok(false) => {}
                Err(error) => outcomes.push(Err(error)),
            }
        }
        outcomes.into_iter().collect()
    }
}
