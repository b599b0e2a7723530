//! What the server stores of a sandbox, beside the sandbox's own record.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use common::{
    Context, Result,
    name::Name,
    record::{self, Durability, Record},
    time::now_millis,
};
use serde::{Deserialize, Serialize};

use super::{narrowing::Narrowing, recipe::Recipe};
use crate::keys::SealedVariables;

/// A served sandbox, as its client sees it. Times are milliseconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ServedRecord {
    /// Its id, which is also the sandbox's name.
    pub id: Name,
    /// The name or id of its template, as the client gave it.
    pub template: String,
    pub recipe: Recipe,
    pub narrowing: Narrowing,
    pub variables: SealedVariables,
    pub metadata: BTreeMap<String, String>,
    /// A second request to create a sandbox with this key gets this one.
    pub idempotency_key: Option<String>,
    pub size: Resources,
    pub started: u64,
    /// When it times out, if it is running.
    pub ends: u64,
    /// Its latest time-out in seconds, which it gets again if a request resumes it.
    pub timeout: u64,
    pub on_timeout: OnTimeout,
    /// Whether a request to it resumes it.
    pub resumes_itself: bool,
    /// When it was paused, if it is.
    pub paused: Option<u64>,
    /// For how many seconds it is kept once it is paused. `None` keeps it until it is killed.
    pub retention: Option<u64>,
}

impl Record for ServedRecord {
    const VERSION: u32 = 1;
}

/// The limits that a sandbox last started with.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Resources {
    pub cpus: u32,
    pub memory_mb: u64,
    pub disk_mb: u64,
}

/// What happens to a sandbox when its time is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnTimeout {
    Kill,
    /// It is paused, and its processes are kept.
    Suspend,
    /// It is paused, and only its files are kept.
    Stop,
}

impl ServedRecord {
    /// Marks it as running, for `timeout` seconds from now.
    pub(crate) fn run_for(&mut self, timeout: u64) {
        self.paused = None;
        self.set_timeout(timeout);
    }

    pub(crate) fn set_timeout(&mut self, timeout: u64) {
        self.timeout = timeout;
        self.ends = now_millis() + timeout * 1000;
    }

    /// Returns when a paused sandbox is removed, if it ever is.
    pub(crate) fn retention_ends(&self) -> Option<u64> {
        Some(self.paused?.saturating_add(self.retention?.saturating_mul(1000)))
    }

    /// Says whether its time-out has passed, or its retention if it is paused.
    pub(crate) fn is_due(&self) -> bool {
        let deadline = if self.paused.is_some() { self.retention_ends() } else { Some(self.ends) };
        deadline.is_some_and(|deadline| deadline <= now_millis())
    }
}

/// Invents the id of a sandbox or a build. It is also valid as a label of a domain name.
pub(crate) fn new_id() -> Result<Name> {
    let digits = common::random::hex::<10>().cannot("invent an id")?;
    digits.parse().map_err(common::Error::new)
}

/// A folder with one record in each file.
pub(crate) struct RecordFolder(PathBuf);

impl RecordFolder {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        record::private_folder(&path)?;
        Ok(Self(path))
    }

    /// Reads every record. One that cannot be read is reported, and left as it is.
    pub(crate) fn load_all<T: Record>(&self, warn: fn(&str)) -> Result<Vec<T>> {
        let mut records = Vec::new();
        for entry in fs::read_dir(&self.0).cannot_at("read", &self.0)?.flatten() {
            if Path::new(&entry.file_name()).extension().is_none_or(|ending| ending != "json") {
                continue;
            }
            match record::load(&entry.path()) {
                Ok(record) => records.extend(record),
                Err(error) => warn(&format!("{}; its sandbox is not served", error.cause)),
            }
        }
        Ok(records)
    }

    pub(crate) fn save(&self, id: &str, record: &impl Record, how: Durability) -> Result<()> {
        record::save(&self.path_of(id), record, how)
    }

    pub(crate) fn remove(&self, id: &str) {
        // One that stays names no sandbox, and goes at the next start.
        let _ = fs::remove_file(self.path_of(id));
    }

    fn path_of(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
