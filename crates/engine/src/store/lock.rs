//! The exclusive lock on a sandbox's folder, and the changes that need it.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use common::{Context, Error, Result, name::Name};
use workspace::{LayerId, LayerStore, remove_tree, remove_unused_layers};

use super::{
    project::ProjectState,
    sandbox::{RECORD_FILE, SandboxRecord},
    trash::{empty_trash, move_to_trash},
};

/// Other commands take the lock for a moment, to see whether the sandbox is running.
const LOCK_TIMEOUT: Duration = Duration::from_millis(300);
const RETRY_INTERVAL: Duration = Duration::from_millis(2);
/// The parts of a sandbox's folder that last for one run.
const SCRATCH_FOLDERS: [&str; 3] = ["work", "tmp", "scratch"];

/// The exclusive lock on a sandbox. Its supervisor holds it, or a command that changes the sandbox.
pub(crate) struct SandboxLock {
    pub name: Name,
    /// The sandbox's own state folder.
    pub folder: PathBuf,
    state: ProjectState,
    _file: File,
}

impl SandboxLock {
    /// Makes a new sandbox's folder and locks it. With no `name`, one is invented.
    ///
    /// The caller must hold the project's lock, or the new folder could be taken for one that a
    /// crash left behind.
    pub(crate) fn create(
        state: &ProjectState,
        name: Option<&Name>,
        _project_lock: &LayerStore,
    ) -> Result<Self> {
        let mut attempt = 0;
        loop {
            let random = LayerId::random().cannot("invent a name")?.into();
            let chosen = name.cloned().unwrap_or_else(|| Name::invent(random, attempt));
            let folder = state.sandbox_folder(&chosen);
            match fs::create_dir(&folder) {
                Ok(()) => return Self::acquire(state, &chosen),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(error).cannot_at("create", &folder);
                }
                Err(_) if name.is_some() => return Err(name_taken(&chosen)),
                Err(_) => attempt += 1,
            }
        }
    }

    /// Works like [`create`](Self::create), and invents a name if the `preferred` one is taken.
    pub(crate) fn create_preferring(
        state: &ProjectState,
        preferred: &Name,
        project_lock: &LayerStore,
    ) -> Result<Self> {
        Self::create(state, Some(preferred), project_lock)
            .or_else(|_| Self::create(state, None, project_lock))
    }

    /// Locks an existing sandbox. Fails if it is in use for more than a moment.
    pub(crate) fn acquire(state: &ProjectState, name: &Name) -> Result<Self> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            if let Some(lock) = Self::try_acquire(state, name)? {
                return Ok(lock);
            }
            if Instant::now() >= deadline {
                return Err(Error::new(format!("the sandbox {name} is in use"))
                    .hint("wait until its command has ended"));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    /// Locks an existing sandbox, or returns `None` at once if it is in use.
    pub(crate) fn try_acquire(state: &ProjectState, name: &Name) -> Result<Option<Self>> {
        let folder = state.sandbox_folder(name);
        let file = File::open(&folder).cannot_at("open", &folder)?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        Ok(Some(Self { name: name.clone(), folder, state: state.clone(), _file: file }))
    }

    /// Removes what lasts for one run. A `volatile` overlay's work folder cannot be mounted twice.
    pub(crate) fn clear_scratch(&self) -> Result<()> {
        for name in SCRATCH_FOLDERS {
            remove_tree(&self.folder.join(name))?;
        }
        Ok(())
    }

    /// Removes the sandbox at the user's wish, and logs that. Its record may be damaged.
    pub(crate) fn discard(self) -> Result<()> {
        // Discarding is how a full disk is freed, so it cannot depend on the log.
        if let Ok(sandbox) = self.state.open(&self.name) {
            sandbox.try_log(&audit::Event::Discarded);
        }
        self.remove()
    }

    /// Removes the sandbox, and waits until its files are deleted.
    pub(crate) fn remove(self) -> Result<()> {
        let state = self.state.clone();
        self.move_to_trash()?;
        empty_trash(&state)
    }

    /// Removes the sandbox from all its projects at once, and leaves its files for [`empty_trash`].
    pub(crate) fn move_to_trash(self) -> Result<()> {
        // A record whose first has gone is taken for a sandbox of its own, unless it is locked.
        let others = self.lock_other_records();
        for lock in std::iter::once(&self).chain(&others) {
            lock.move_record_to_trash(&self.state)?;
        }
        Ok(())
    }

    /// Locks the sandbox's records in its other projects. One that is damaged is left to the user.
    pub(crate) fn lock_other_records(&self) -> Vec<Self> {
        let Ok(first) = self.state.open(&self.name) else { return Vec::new() };
        let mut locks = Vec::new();
        for link in &first.data.with {
            if let Ok(Some(_)) = first.other_record(link)
                && let Ok(lock) = Self::acquire(&self.state.linked(link), &link.name)
            {
                locks.push(lock);
            }
        }
        locks
    }

    /// Removes the sandbox from one project, into the trash of the project `first`.
    fn move_record_to_trash(&self, first: &ProjectState) -> Result<()> {
        let sandbox = self.state.load(&self.name).ok().flatten();
        // The record goes first, so that a half-removed sandbox is never taken for a whole one.
        remove_tree(&self.folder.join(RECORD_FILE))?;
        if let Some(sandbox) = sandbox
            && !self.undo_may_need_upper(&sandbox)
        {
            move_to_trash(first, &sandbox.layer_path(sandbox.data.upper))?;
            if let Some(layer) = sandbox.system_upper() {
                move_to_trash(first, &layer)?;
            }
        }
        move_to_trash(first, &self.folder)?;
        let store = self.state.lock()?;
        remove_unused_layers(&store, || self.state.layers_in_use())
    }

    fn undo_may_need_upper(&self, sandbox: &SandboxRecord) -> bool {
        match self.state.undo_note() {
            Ok(Some(note)) => note.layers().contains(&sandbox.data.upper),
            Ok(None) => false,
            Err(_) => true,
        }
    }
}

fn name_taken(name: &Name) -> Error {
    Error::new(format!("this project already has a sandbox named {name}")).hint(format!(
        "re-enter it with `-s {name}`, or remove it with `cofferdam discard -s {name}`"
    ))
}
