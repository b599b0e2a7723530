//! One sandbox as it is stored: its record, and the paths that go with it.

use std::{
    collections::HashSet,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use audit::Event;
use common::{
    Result,
    name::Name,
    record::{self, Durability},
    time::from_millis,
};
use policy::Config;
use workspace::{ChangeSet, LayerId, LayerStore, PathSet, Project, SyncJournal, View};

use super::{link::Link, open_log::OpenLog, record::RecordData, system::System};

pub(super) const RECORD_FILE: &str = "sandbox.json";

/// A sandbox's record as it was when it was read. The sandbox may be running or stopped.
#[derive(Clone, Debug)]
pub struct SandboxRecord {
    /// The sandbox's name.
    pub name: Name,
    /// The state folder of its project.
    project_folder: PathBuf,
    pub(crate) data: RecordData,
}

pub(super) fn sandbox_folder(project_folder: &Path, name: &Name) -> PathBuf {
    project_folder.join("sandboxes").join(name.as_str())
}

pub(super) fn sync_journal(sandbox_folder: &Path) -> SyncJournal {
    SyncJournal::new(sandbox_folder.join("sync"))
}

impl SandboxRecord {
    /// Makes a record that has not been saved yet.
    pub(crate) fn new(project_folder: &Path, name: &Name, data: RecordData) -> Self {
        Self { name: name.clone(), project_folder: project_folder.to_owned(), data }
    }

    pub(super) fn load(project_folder: &Path, name: &Name) -> Result<Option<Self>> {
        let path = sandbox_folder(project_folder, name).join(RECORD_FILE);
        let hint = || format!("`cofferdam discard -s {name}` removes that sandbox");
        let data = record::load_with_hint(&path, hint)?;
        Ok(data.map(|data| Self::new(project_folder, name, data)))
    }

    pub(crate) fn save(&self, durability: Durability) -> Result<()> {
        record::save(&self.folder().join(RECORD_FILE), &self.data, durability)
    }

    /// Reads the sandbox's record in its first project. Returns `None` if this is that record, or if
    /// that one has gone.
    pub(crate) fn first_record(&self) -> Result<Option<Self>> {
        let Some(link) = &self.data.part_of else { return Ok(None) };
        let first = Self::load(&link.state_folder(&self.project_folder), &link.name)?;
        Ok(first.filter(|first| first.is_joined_to(self)))
    }

    /// Reads one of the records that this first one lists. Returns `None` if it has gone.
    pub(super) fn other_record(&self, link: &Link) -> Result<Option<Self>> {
        let other = Self::load(&link.state_folder(&self.project_folder), &link.name)?;
        Ok(other.filter(|other| self.is_joined_to(other)))
    }

    /// Says whether this first record and `other` belong to one sandbox. A link alone does not tell,
    /// since a later sandbox may have taken the name in it.
    fn is_joined_to(&self, other: &Self) -> bool {
        self.data.created == other.data.created
            && self.data.with.iter().any(|link| other.is_named_by(link))
            && other.data.part_of.as_ref().is_some_and(|link| self.is_named_by(link))
    }

    fn is_named_by(&self, link: &Link) -> bool {
        link.name == self.name && link.leads_to(&self.project_folder)
    }

    /// Says whether this is part of a sandbox that was started in another project.
    pub fn is_linked(&self) -> bool {
        self.data.part_of.is_some() && !self.is_orphan()
    }

    /// Says whether this was part of a sandbox whose first record has gone.
    pub(crate) fn is_orphan(&self) -> bool {
        self.data.part_of.is_some() && matches!(self.first_record(), Ok(None))
    }

    pub(crate) fn folder(&self) -> PathBuf {
        sandbox_folder(&self.project_folder, &self.name)
    }

    /// Returns a folder that whoever has paused the sandbox may make and remove.
    pub(crate) fn scratch_folder(&self) -> PathBuf {
        self.folder().join("scratch")
    }

    pub(crate) fn sync_journal(&self) -> SyncJournal {
        sync_journal(&self.folder())
    }

    pub(crate) fn layer_path(&self, layer: LayerId) -> PathBuf {
        self.project_folder.join(LayerStore::layer_path(layer))
    }

    /// Returns the layer that took its last run's writes to its system. Read it only once it has stopped.
    pub(crate) fn system_upper(&self) -> Option<PathBuf> {
        self.data.own_system.upper.map(|layer| self.layer_path(layer))
    }

    /// Opens a stack of layers for reading, without the project's lock.
    pub(crate) fn view(&self, layers: &[LayerId]) -> Result<View> {
        let paths: Vec<_> = layers.iter().map(|layer| self.layer_path(*layer)).collect();
        View::open(&paths)
    }

    /// Finds what the sandbox has changed. `user_ignores` is the user's global `.gitignore`.
    pub(crate) fn changes(&self, project: &Project, user_ignores: &[u8]) -> Result<ChangeSet> {
        self.changes_since(&self.data.base, project, user_ignores)
    }

    /// Finds how the sandbox's files differ from `layers`, by its own rules on what is ignored.
    pub(crate) fn changes_since(
        &self,
        layers: &[LayerId],
        project: &Project,
        user_ignores: &[u8],
    ) -> Result<ChangeSet> {
        let old = self.view(layers)?;
        let new = self.view(&self.data.stack())?;
        ChangeSet::between(old, new, project, self.data.concealed(), &self.ignores(user_ignores))
    }

    /// Finds what the sandbox has changed at some `paths`, outside the folders that git ignores.
    pub(crate) fn changes_within(
        &self,
        paths: &PathSet,
        project: &Project,
        user_ignores: &[u8],
    ) -> Result<ChangeSet> {
        let old = self.view(&self.data.base)?;
        let new = self.view(&self.data.stack())?;
        ChangeSet::within(
            paths,
            old,
            new,
            project,
            self.data.concealed(),
            &self.ignores(user_ignores),
        )
    }

    /// Returns the user's own ignore rules, and then those of its agent.
    fn ignores(&self, user_ignores: &[u8]) -> Vec<u8> {
        let agent_ignores =
            self.data.agent.as_ref().map(|agent| agent.ignored.join("\n")).unwrap_or_default();
        [user_ignores, b"\n", agent_ignores.as_bytes()].concat()
    }

    /// Returns the path of the sandbox's audit log. Logs' names sort by age.
    pub fn log_path(&self) -> PathBuf {
        let file = |name: &Name| format!("logs/{:013}-{name}.jsonl", self.data.created);
        match &self.data.part_of {
            Some(first) => first.state_folder(&self.project_folder).join(file(&first.name)),
            None => self.project_folder.join(file(&self.name)),
        }
    }

    pub(crate) fn open_log(&self) -> Result<OpenLog> {
        OpenLog::open(&self.log_path())
    }

    /// Logs something that has already happened. A full disk is no reason to report it as failed.
    pub(crate) fn try_log(&self, event: &Event) {
        if let Ok(mut log) = self.open_log() {
            let _ = log.append(event);
        }
    }

    /// Returns whether a supervisor has the sandbox up.
    pub fn is_running(&self) -> bool {
        self.data.started_in_boot.is_some()
            && File::open(self.folder()).is_ok_and(|folder| folder.try_lock_shared().is_err())
    }

    /// Returns whether the user chose the sandbox's name.
    pub fn is_named(&self) -> bool {
        self.data.named
    }

    /// Returns the names of its checkpoints, oldest first.
    pub fn checkpoints(&self) -> impl Iterator<Item = &Name> {
        self.data.checkpoints.iter().map(|checkpoint| &checkpoint.name)
    }

    /// Returns the agent's profile under which it last ran, if it has run under one.
    pub fn profile(&self) -> Option<&str> {
        self.data.agent.as_ref().map(|agent| &*agent.profile)
    }

    /// Returns whether the machine went down while it ran, so that its files may be incomplete.
    pub fn was_interrupted(&self) -> bool {
        self.data.interrupted
    }

    /// Returns what it was made for, which is usually its first command.
    pub fn purpose(&self) -> &str {
        &self.data.purpose
    }

    /// Returns the system that it was made on.
    pub fn system(&self) -> &System {
        &self.data.system
    }

    /// Returns when it was made.
    pub fn created(&self) -> SystemTime {
        from_millis(self.data.created)
    }

    /// Returns when it was last started or stopped.
    pub fn last_used(&self) -> SystemTime {
        from_millis(self.data.last_used)
    }

    /// Returns the policy file and flags that it was made with, and what has been allowed since.
    pub fn settings(&self) -> &[Config] {
        &self.data.settings
    }

    /// Measures the disk space of what it wrote, with its checkpoints, as far as that can be read.
    pub fn size(&self) -> u64 {
        let mut layers: HashSet<_> = self.data.stack().into_iter().collect();
        for checkpoint in &self.data.checkpoints {
            layers.extend(checkpoint.lower.iter().filter(|layer| !checkpoint.base.contains(layer)));
        }
        layers.extend(self.data.checkpoints.iter().flat_map(|checkpoint| &checkpoint.own_system));
        layers.extend(self.data.own_system.layers());
        layers.retain(|layer| !self.data.base.contains(layer));
        let mut folders: Vec<_> = layers.into_iter().map(|layer| self.layer_path(layer)).collect();
        folders.push(self.folder());
        size_of_trees(folders)
    }
}

/// Adds up the space beneath some folders. Layers share files through hard links, so each file is
/// counted once.
fn size_of_trees(mut pending: Vec<PathBuf>) -> u64 {
    let mut size = 0;
    let mut counted_inodes = HashSet::new();
    while let Some(folder) = pending.pop() {
        let Ok(entries) = fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_dir() {
                pending.push(entry.path());
            } else if metadata.nlink() > 1 && !counted_inodes.insert(metadata.ino()) {
                continue;
            }
            size += metadata.blocks() * 512;
        }
    }
    size
}
