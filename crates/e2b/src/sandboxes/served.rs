//! The life cycle of one served sandbox.
//!
//! | Its record says | It has a session | It is |
//! |---|---|---|
//! | Running | Yes | Running |
//! | Running | No | Waiting for its first request since the server was started again |
//! | Paused | Yes | Suspended, with its processes |
//! | Paused | No | Stopped, with only its files |

use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use common::{locked, name::Name, record::Durability, time::now_millis};
use tokio::sync::Semaphore;

use super::{
    launcher::{Launcher, Start},
    narrowing::Narrowing,
    record::{OnTimeout, RecordFolder, ServedRecord},
    session::{Defaults, Session},
};
use crate::{
    error::{ApiError, Result},
    keys::Keys,
    metrics::Metrics,
    rate::RateLimit,
};

/// The most requests that may be under way for one sandbox, so that its token cannot take all threads.
pub(crate) const MAX_SANDBOX_CALLS: usize = 512;

/// What every sandbox's life cycle needs.
pub(crate) struct Host {
    pub launcher: Launcher,
    pub records: RecordFolder,
    pub keys: Keys,
    pub metrics: Metrics,
}

/// Whether a pause keeps the processes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Processes {
    Keep,
    End,
}

/// One sandbox of the server.
pub(crate) struct Served {
    pub id: Name,
    /// The limit on requests with its tokens.
    pub rate: RateLimit,
    /// Has a permit for each request to it that may still begin.
    pub calls: Arc<Semaphore>,
    host: Arc<Host>,
    /// Held for the whole of each change of state, and before `record`.
    state: Mutex<State>,
    /// Held only briefly, so that a listing never waits for a start.
    record: Mutex<ServedRecord>,
    is_gone: AtomicBool,
}

/// Its session, if it has processes.
type State = Option<Arc<Session>>;

impl Served {
    /// Takes a sandbox that is not running.
    pub(super) fn new(host: Arc<Host>, record: ServedRecord, rate: u32) -> Self {
        let id = record.id.clone();
        Self {
            id,
            rate: RateLimit::new(rate),
            calls: Arc::new(Semaphore::new(MAX_SANDBOX_CALLS)),
            host,
            state: Mutex::default(),
            record: record.into(),
            is_gone: false.into(),
        }
    }

    pub(crate) fn record(&self) -> ServedRecord {
        locked(&self.record).clone()
    }

    pub(super) fn inspect<T>(&self, look: impl FnOnce(&ServedRecord) -> T) -> T {
        look(&locked(&self.record))
    }

    /// Starts it for the first time: afresh, or with the files of the sandbox `original`.
    pub(super) fn create(&self, original: Option<&Name>) -> Result<()> {
        let mut state = locked(&self.state);
        // The record comes first, so that a kill of the server leaves no sandbox without one.
        self.save(Durability::Cached, |_| {})?;
        if let Some(original) = original {
            self.host.launcher.copy(original, &self.id)?;
        }
        self.start(&mut state, if original.is_some() { Start::Kept } else { Start::New })?;
        self.save(Durability::Cached, |record| record.run_for(record.timeout))
    }

    /// Returns its session for a request. That resumes it, if the client has chosen so and `may_resume`.
    pub(crate) fn session(&self, may_resume: bool) -> Result<Arc<Session>> {
        let mut state = self.current_state().map_err(|_| ApiError::not_running(&self.id))?;
        if self.is_paused() {
            if !(may_resume && self.inspect(|record| record.resumes_itself)) {
                return Err(ApiError::not_running(&self.id));
            }
            self.resume(&mut state, self.inspect(|record| record.timeout))?;
        }
        match &*state {
            Some(session) => Ok(session.clone()),
            None => self.start(&mut state, Start::Kept),
        }
    }

    /// Resumes it if it is paused, and lets it run for at least `timeout` seconds more. Returns
    /// whether it was paused.
    pub(crate) fn connect(&self, timeout: u64, processes: Processes) -> Result<bool> {
        let mut state = self.current_state()?;
        if !self.is_paused() {
            let ends = now_millis() + timeout * 1000;
            self.save(Durability::Cached, |record| record.ends = record.ends.max(ends))?;
            return Ok(false);
        }
        if processes == Processes::End {
            stop(&mut state)?;
        }
        self.resume(&mut state, timeout)?;
        Ok(true)
    }

    pub(crate) fn pause(&self, processes: Processes) -> Result<()> {
        let mut state = self.current_state()?;
        if self.is_paused() {
            return Err(ApiError::conflict(format!("the sandbox {} is paused already", self.id)));
        }
        self.pause_now(&mut state, processes)
    }

    /// Changes its record, unless it has gone.
    pub(crate) fn update(&self, change: impl FnOnce(&mut ServedRecord)) -> Result<()> {
        let _state = self.current_state()?;
        self.save(Durability::Cached, change)
    }

    /// Replaces what its client has asked of the network. A running sandbox's policy can only be added to.
    pub(crate) fn narrow(&self, narrowing: Narrowing) -> Result<()> {
        let _state = self.current_state()?;
        if !self.inspect(|record| narrowing.is_within(&record.narrowing)) {
            return Err(ApiError::unsupported("opening a sandbox's network again"));
        }
        self.host.launcher.narrow(&self.id, &narrowing)?;
        self.save(Durability::Synced, |record| record.narrowing = narrowing)
    }

    /// Returns its record, after looking whether it has stopped by itself.
    pub(crate) fn current_record(&self) -> Result<ServedRecord> {
        self.current_state().map(|_state| self.record())
    }

    /// Ends every process, and removes all its files. `reason` is for the metrics.
    pub(crate) fn kill(&self, reason: &'static str) -> Result<()> {
        self.remove(&mut locked(&self.state), reason)
    }

    /// Acts on a time-out or the end of a retention, unless another change is under way.
    pub(super) fn expire(&self) -> Result<()> {
        let Ok(mut state) = self.state.try_lock() else { return Ok(()) };
        if self.is_gone() || !self.inspect(ServedRecord::is_due) {
            return Ok(());
        }
        match self.inspect(|record| record.on_timeout) {
            OnTimeout::Suspend if !self.is_paused() => self.pause_now(&mut state, Processes::Keep),
            OnTimeout::Stop if !self.is_paused() => self.pause_now(&mut state, Processes::End),
            _ => self.remove(&mut state, "timed_out"),
        }
    }

    pub(super) fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::Relaxed)
    }

    fn is_paused(&self) -> bool {
        self.inspect(|record| record.paused.is_some())
    }

    /// Locks the state. A sandbox that a limit or the user has stopped counts as paused from now on.
    fn current_state(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = locked(&self.state);
        if state.take_if(|session| !session.sandbox.is_running()).is_some() {
            let now = now_millis();
            self.save(Durability::Cached, |record| record.paused = record.paused.or(Some(now)))?;
        }
        if !self.is_gone() && state.is_none() && !self.host.launcher.exists(&self.id) {
            self.mark_gone("discarded");
        }
        if self.is_gone() {
            return Err(no_such_sandbox(self.id.as_str()));
        }
        Ok(state)
    }

    fn start(&self, state: &mut State, start: Start) -> Result<Arc<Session>> {
        let Host { launcher, keys, metrics, .. } = &*self.host;
        let began = Instant::now();
        let ServedRecord { mut recipe, narrowing, variables, .. } = self.record();
        let variables = keys.unseal(&variables)?;
        let (sandbox, size) = launcher.start(&self.id, start, &mut recipe, &narrowing)?;
        let defaults = Defaults::new(&recipe, variables, launcher.default_folder());
        let session = Arc::new(Session::begin(sandbox, defaults, &recipe)?);
        *state = Some(session.clone());
        let mut record = locked(&self.record);
        record.recipe = recipe;
        record.size = size;
        metrics.count_start(began.elapsed());
        Ok(session)
    }

    fn resume(&self, state: &mut State, timeout: u64) -> Result<()> {
        if state.is_none() || !self.host.launcher.suspend(&self.id, false) {
            stop(state)?;
            self.start(state, Start::Kept)?;
        }
        self.save(Durability::Cached, |record| record.run_for(timeout))
    }

    fn pause_now(&self, state: &mut State, processes: Processes) -> Result<()> {
        // If the record cannot be written, it is paused all the same, and not tried again.
        let saved = self.save(Durability::Synced, |record| record.paused = Some(now_millis()));
        if processes == Processes::End || !self.host.launcher.suspend(&self.id, true) {
            stop(state)?;
        }
        saved
    }

    fn remove(&self, state: &mut State, reason: &'static str) -> Result<()> {
        let session = state.take();
        self.host.launcher.discard(&self.id, session.as_ref().map(|session| &session.sandbox))?;
        self.mark_gone(reason);
        Ok(())
    }

    fn mark_gone(&self, reason: &'static str) {
        self.host.records.remove(self.id.as_str());
        if !self.is_gone.swap(true, Ordering::Relaxed) {
            self.host.metrics.count_removal(reason);
        }
    }

    /// The caller must hold the state's lock.
    fn save(&self, how: Durability, change: impl FnOnce(&mut ServedRecord)) -> Result<()> {
        change(&mut locked(&self.record));
        Ok(self.host.records.save(self.id.as_str(), &self.record(), how)?)
    }
}

/// Ends every process, and keeps the files.
fn stop(state: &mut State) -> Result<()> {
    if let Some(session) = state.take() {
        session.sandbox.close()?;
    }
    Ok(())
}

pub(crate) fn no_such_sandbox(id: &str) -> ApiError {
    ApiError::not_found(format!("the sandbox {id} was not found; it may have timed out"))
}
