//! Moves an agent's files between a sandbox's home and its stored layers.

use std::path::{Path, PathBuf};

use agents::{Collected, ReviewedFiles, SandboxId};
use common::{Context, Result, record::Durability};
use workspace::{
    ChangeSet, HomeFiles, LayerId, LayerStore, SandboxHome, copy_folder_faithfully, home_changes,
    read_home_layer, write_home_layer,
};

use super::{home_record::HomeLayers, project::ProjectState, sandbox::SandboxRecord};

/// How a path of the home begins wherever changes are listed or named.
pub(crate) const HOME_PREFIX: &str = "~";

impl SandboxRecord {
    /// Returns what tells this sandbox from a later one of the same name.
    pub(crate) fn id(&self) -> SandboxId {
        SandboxId { name: self.name.clone(), created: self.data.created }
    }

    pub(crate) fn home_folder(&self) -> PathBuf {
        self.folder().join("home")
    }

    pub(crate) fn open_home(&self) -> Result<SandboxHome> {
        SandboxHome::open(&self.home_folder()).cannot("open the sandbox's home")
    }

    /// Copies the agent's conversations out of the home. Returns a warning for each other sandbox
    /// whose conversation went on in this one.
    pub(crate) fn keep_transcripts(&self, state: &ProjectState) -> Result<Vec<String>> {
        let Some(agent) = &self.data.agent else { return Ok(Vec::new()) };
        let home = self.home_folder();
        if !home.exists() {
            return Ok(Vec::new());
        }
        jail::raise_open_file_limit();
        let taken_from = agent.keep_transcripts(state, &self.id(), self.last_used(), &home)?;
        let warning = |other| {
            format!(
                "it went on with a conversation of sandbox {other}, whose changes are still there"
            )
        };
        Ok(taken_from.into_iter().map(warning).collect())
    }

    /// Gives a fork a copy of this sandbox's home. An agent's home is made anew from its reviewed files
    /// and its conversations, so that is not copied. The sandbox must be paused or stopped.
    pub(crate) fn fork_home(&self, fork: &Self, store: &LayerStore) -> Result<()> {
        if self.data.agent.is_some() || !self.home_folder().exists() {
            return Ok(());
        }
        copy_folder_faithfully(&self.home_folder(), &fork.home_folder())
            .cannot("copy the sandbox's home")?;
        store.sync_layers()
    }

    /// Gives a fork the conversations that this sandbox has now.
    pub(crate) fn fork_transcripts(&self, state: &ProjectState, fork: &Self) -> Result<()> {
        let Some(agent) = &self.data.agent else { return Ok(()) };
        self.keep_transcripts(state)?;
        agent.fork_transcripts(state, &self.id(), &fork.id())
    }

    /// Says whether the agent's stored files have changes that no checkpoint holds.
    pub(crate) fn has_unsaved_home(&self) -> bool {
        let Some(HomeLayers { base, work }) = self.data.home_layers() else { return false };
        // What cannot be read counts as unsaved.
        let Ok(files) = self.home_files(work) else { return true };
        let saved = self.data.checkpoints.iter().filter_map(|checkpoint| checkpoint.home);
        let mut others = saved.map(|layers| layers.work).chain([base]);
        !others.any(|other| self.home_files(other).is_ok_and(|other| other == files))
    }

    /// Says whether the home may have changes that are not stored yet.
    pub(crate) fn is_home_in_use(&self) -> bool {
        self.data.home.as_ref().is_some_and(|home| home.is_in_use)
    }

    /// Stores the agent's files as the home has them now, and saves the record if they have changed.
    /// The sandbox must be paused or stopped. Returns a warning for each thing that is left out.
    pub(crate) fn collect_home(&mut self, store: &LayerStore) -> Result<Vec<String>> {
        let Some(home) = self.data.home.as_ref().filter(|home| home.is_in_use) else {
            return Ok(Vec::new());
        };
        let earlier = self.stored_home()?;
        let Collected { work, warnings } = home.rules.collect(&self.open_home()?, &earlier)?;
        if work != earlier.work {
            let base = home.layers.base;
            let work = if work == earlier.base { base } else { write_home_layer(store, &work)? };
            store.sync_layers()?;
            self.data.set_home_layers(HomeLayers { base, work });
            self.save(Durability::Synced)?;
        }
        Ok(warnings)
    }

    /// Reads the agent's stored files. There are none if it has not run under a profile.
    pub(crate) fn stored_home(&self) -> Result<ReviewedFiles> {
        let Some(home) = &self.data.home else { return Ok(ReviewedFiles::default()) };
        let HomeLayers { base, work } = home.layers;
        let base_files = self.home_files(base)?;
        let work = if work == base { base_files.clone() } else { self.home_files(work)? };
        Ok(ReviewedFiles { base: base_files, work })
    }

    pub(crate) fn home_files(&self, layer: LayerId) -> Result<HomeFiles> {
        read_home_layer(&self.view(&[layer])?)
    }

    /// Returns the stored changes to the agent's files, pinned and flagged, unless there are none.
    /// `user_home` is the user's home on the host.
    pub(crate) fn home_changes(&self, user_home: &Path) -> Result<Option<ChangeSet>> {
        let layers = self.data.home_layers();
        let Some(HomeLayers { base, work }) = layers.filter(|layers| layers.base != layers.work)
        else {
            return Ok(None);
        };
        let mut set = home_changes(self.view(&[base])?, self.view(&[work])?, user_home)?;
        set.prefix = HOME_PREFIX.into();
        Ok(if set.changes.is_empty() { None } else { Some(set) })
    }
}

/// Writes an agent's files as layers. They are synced if they hold changes.
pub(crate) fn store_home(store: &LayerStore, files: &ReviewedFiles) -> Result<HomeLayers> {
    let base = write_home_layer(store, &files.base)?;
    if files.work == files.base {
        return Ok(HomeLayers::unchanged(base));
    }
    let work = write_home_layer(store, &files.work)?;
    store.sync_layers()?;
    Ok(HomeLayers { base, work })
}
