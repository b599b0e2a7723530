//! Keeps a sandbox still, so that its files can be read and its record changed.

use std::time::{Duration, Instant};

use common::{Error, Result};

use super::connection::Connection;
use crate::{
    remote::fetch_stranded_work,
    store::{Group, Name, ProjectContext, SandboxLock, SandboxRecord},
};

/// Long enough for another command's apply, or for a sandbox to start or stop.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// A sandbox that nothing else can change until this is dropped.
pub(crate) enum Paused {
    /// It is not running, and cannot be started.
    Stopped(SandboxLock),
    /// It is running, and its processes are frozen.
    Frozen(Box<Connection>),
}

impl Paused {
    /// Locks a stopped sandbox or freezes a running one, then reads its record. Fails after 60
    /// seconds, and refuses a sandbox whose files an interrupted sync has left half merged.
    pub(crate) fn acquire(context: &ProjectContext, name: &Name) -> Result<(Self, SandboxRecord)> {
        let (paused, sandbox) = Self::acquire_for_sync(context, name)?;
        check_not_half_synced(&sandbox, name)?;
        Ok((paused, sandbox))
    }

    /// Works like [`acquire`](Self::acquire), and reads the sandbox's records in all its projects.
    pub(crate) fn acquire_group(context: &ProjectContext, name: &Name) -> Result<(Self, Group)> {
        let (paused, sandbox) = Self::acquire_for_sync(context, name)?;
        let group = Group::of(context, sandbox)?;
        for member in &group.members {
            check_not_half_synced(&member.sandbox, name)?;
        }
        Ok((paused, group))
    }

    /// Works like [`acquire`](Self::acquire), but accepts a sandbox with an interrupted sync.
    pub(crate) fn acquire_for_sync(
        context: &ProjectContext,
        name: &Name,
    ) -> Result<(Self, SandboxRecord)> {
        let deadline = Instant::now() + PAUSE_TIMEOUT;
        loop {
            // There is no point in waiting for a sandbox that has gone.
            context.state.open(name)?;
            if let Some(paused) = Self::try_acquire(context, name)? {
                return Ok((paused, context.state.open(name)?));
            }
            if Instant::now() >= deadline {
                return Err(not_answering(name));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    fn try_acquire(context: &ProjectContext, name: &Name) -> Result<Option<Self>> {
        let first = context.state.first_of(name);
        if let Some(lock) = SandboxLock::try_acquire(&context.state.linked(&first), &first.name)? {
            fetch_stranded_work(&context.linked(&first), &lock)?;
            return Ok(Some(Self::Stopped(lock)));
        }
        if let Some(mut connection) = Connection::connect(context, name)
            && connection.freeze()?.is_some()
        {
            return Ok(Some(Self::Frozen(Box::new(connection))));
        }
        Ok(None)
    }

    pub(crate) fn is_stopped(&self) -> bool {
        matches!(self, Self::Stopped(_))
    }
}

/// Stops a sandbox if it is running, and locks it. Returns `None` if stopping it removed it.
pub(crate) fn stop_and_lock(context: &ProjectContext, name: &Name) -> Result<Option<SandboxLock>> {
    let first = context.state.first_of(name);
    let state = context.state.linked(&first);
    if let Some(connection) = Connection::connect(context, name) {
        // If its changes could not be counted, it has stopped all the same.
        let _ = connection.stop();
    }
    if !state.sandbox_folder(&first.name).exists() {
        return Ok(None);
    }
    SandboxLock::acquire(&state, &first.name).map(Some)
}

fn check_not_half_synced(sandbox: &SandboxRecord, name: &Name) -> Result<()> {
    if sandbox.sync_journal().exists() {
        return Err(Error::new(format!("a sync into the sandbox {name} was interrupted"))
            .hint(format!("finish it with `cofferdam sync -s {name}`")));
    }
    Ok(())
}

fn not_answering(name: &Name) -> Error {
    Error::new(format!("the sandbox {name} is in use, and does not answer")).hint(
        "if cofferdam was upgraded while it ran, end its `cofferdam-super` process; its work is kept",
    )
}
