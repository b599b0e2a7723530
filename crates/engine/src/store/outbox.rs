//! Keeps track of the logs that have events for a collector.
//!
//! A log is its own queue, so nothing waits for a collector and nothing is copied. Beside the log are
//! the address of its collector and how far that has got. The *outbox* is a folder with an empty file
//! for each log that may have more. Whoever writes to a log holds a shared lock on that file, and
//! starts the exporter if none is running.

use std::{
    fs::{self, File},
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use common::{
    Context, Result,
    record::{self, Durability, Record},
};
use policy::CollectorUrl;
use serde::{Deserialize, Serialize};

/// The argument that makes the program an exporter. The state folder follows it.
pub(crate) const EXPORTER_ARGUMENT: &str = "--export-logs";
/// The extensions of the files beside a log.
pub(super) const COLLECTOR: &str = "collector";
pub(super) const PROGRESS: &str = "sent";

/// The program that can serve as the exporter, once one is known.
pub(crate) static EXPORTER_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Where a log is sent, by the settings of its sandbox's latest start.
#[derive(Serialize, Deserialize)]
pub(crate) struct Collector {
    pub url: CollectorUrl,
    /// The file that has the headers to send. They may be secret, so they are not stored.
    pub headers: Option<String>,
    /// The root of the sandbox's project.
    #[serde(with = "common::raw_path")]
    pub project: PathBuf,
}

impl Record for Collector {
    const VERSION: u32 = 1;
}

impl Collector {
    pub(crate) fn load(log: &Path) -> Result<Option<Self>> {
        record::load(&log.with_extension(COLLECTOR))
    }

    pub(crate) fn save(&self, log: &Path) -> Result<()> {
        record::save(&log.with_extension(COLLECTOR), self, Durability::Synced)
    }

    pub(crate) fn forget(log: &Path) {
        let _ = fs::remove_file(log.with_extension(COLLECTOR));
    }
}

/// How much of a log a collector has taken.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    url: CollectorUrl,
    pub bytes: u64,
    pub records: u64,
}

impl Record for Progress {
    const VERSION: u32 = 1;
}

impl Progress {
    /// In any doubt it starts again from the top, since a collector can drop what it has seen before.
    pub(crate) fn load(log: &Path, url: &CollectorUrl, log_length: u64) -> Self {
        let stored = record::load::<Self>(&log.with_extension(PROGRESS)).ok().flatten();
        let usable = stored.filter(|stored| stored.url == *url && stored.bytes <= log_length);
        usable.unwrap_or_else(|| Self { url: url.clone(), bytes: 0, records: 0 })
    }

    pub(crate) fn save(&self, log: &Path) -> Result<()> {
        record::save(&log.with_extension(PROGRESS), self, Durability::Cached)
    }
}

/// The outbox of one state folder. It need not exist.
pub(crate) struct Outbox {
    state: PathBuf,
}

impl Outbox {
    pub(crate) fn new(state: &Path) -> Self {
        Self { state: state.to_owned() }
    }

    /// Returns the outbox for a log at `STATE/projects/PROJECT/logs/NAME`.
    pub(crate) fn of_log(log: &Path) -> Self {
        Self::new(log.ancestors().nth(4).unwrap_or(log))
    }

    fn folder(&self) -> PathBuf {
        self.state.join("outbox")
    }

    fn entry(&self, log: &Path) -> PathBuf {
        let name =
            |path: Option<&Path>| path.and_then(Path::file_name).unwrap_or_default().to_owned();
        let (project, file) = (name(log.ancestors().nth(2)), name(Some(log)));
        self.folder().join(format!("{}+{}", project.display(), file.display()))
    }

    /// Lists the logs that may have something to send.
    pub(crate) fn logs(&self) -> Vec<PathBuf> {
        let log_of = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (project, file) = name.to_str()?.split_once('+')?;
            Some(self.state.join("projects").join(project).join("logs").join(file))
        };
        let entries = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        entries.filter_map(log_of).collect()
    }

    pub(crate) fn has(&self, log: &Path) -> bool {
        self.entry(log).exists()
    }

    /// Adds a log, which stays at least until the returned file is closed, and starts the exporter.
    pub(super) fn add(&self, log: &Path) -> Result<File> {
        record::private_folder(&self.folder())?;
        let path = self.entry(log);
        loop {
            let entry =
                record::private_file().create(true).open(&path).cannot_at("create", &path)?;
            entry.lock_shared().cannot_at("lock", &path)?;
            // The exporter may have removed it just before the lock was taken.
            if entry.metadata().cannot_at("read", &path)?.nlink() > 0 {
                self.start_exporter();
                return Ok(entry);
            }
        }
    }

    /// Keeps writers from opening a log, until the returned file is closed. It is `None` if one has it
    /// open already.
    pub(crate) fn lock_if_idle(&self, log: &Path) -> Option<File> {
        File::open(self.entry(log)).ok().filter(|entry| entry.try_lock().is_ok())
    }

    /// Removes a log, under the lock from [`Self::lock_if_idle`].
    pub(crate) fn remove(&self, log: &Path, _lock: File) {
        let _ = fs::remove_file(self.entry(log));
    }

    /// Takes the lock that the exporter holds for as long as it runs, unless one is running.
    pub(crate) fn lock_as_exporter(&self) -> Option<File> {
        self.open_lock("exporter.lock").ok().filter(|lock| lock.try_lock().is_ok())
    }

    /// Waits for the lock under which a batch is sent and noted, so that it is not sent twice.
    pub(crate) fn lock_for_sending(&self) -> Result<File> {
        let lock = self.open_lock("sending.lock")?;
        lock.lock().cannot_at("lock", self.folder())?;
        Ok(lock)
    }

    fn open_lock(&self, name: &str) -> Result<File> {
        let path = self.folder().join(name);
        record::private_file().create(true).open(&path).cannot_at("create", &path)
    }

    /// Returns why the latest attempt to send failed, if it did.
    pub(crate) fn last_failure(&self) -> Option<String> {
        fs::read_to_string(self.folder().join("failure")).ok()
    }

    pub(crate) fn set_last_failure(&self, reason: Option<&str>) {
        let path = self.folder().join("failure");
        match reason {
            Some(reason) => {
                drop(record::replace_file(&path, reason.as_bytes(), Durability::Cached))
            }
            None => drop(fs::remove_file(path)),
        }
    }

    /// If this fails, the logs stay in the outbox, and the next writer tries again.
    fn start_exporter(&self) {
        let Some(program) = EXPORTER_PROGRAM.get() else { return };
        if self.lock_as_exporter().is_none() {
            return;
        }
        // It forks the exporter and ends at once.
        let _ = Command::new(program)
            .arg0("cofferdam")
            .arg(EXPORTER_ARGUMENT)
            .arg(&self.state)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
    }
}
