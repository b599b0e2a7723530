//! The content of `sandbox.json`. Its fields' names are part of the stored format.

use std::path::PathBuf;

use agents::AgentRecord;
use common::{Result, name::Name, record::Record, time::now_millis};
use image::LayerKey;
use policy::Config;
use secrets::{MaskingVersion, Placeholders};
use serde::{Deserialize, Serialize};
use workspace::{ConcealedPaths, LayerId, LayerStore};

use super::{
    home_record::{HomeLayers, HomeRecord},
    link::Link,
    own_system::OwnSystem,
    system::System,
};

/// All that is stored about a sandbox, apart from its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordData {
    /// When the sandbox was made, in milliseconds since 1970.
    pub created: u64,
    /// When it was last started or stopped, in the same unit.
    pub last_used: u64,
    /// What it was made for, to tell sandboxes apart.
    pub purpose: String,
    /// Whether the user chose its name. If so, it is kept even with nothing to review.
    pub named: bool,
    /// Whether it is removed when it stops, whatever it holds.
    pub disposable: bool,
    /// The id of the boot in which it was started. A clean stop clears it.
    pub started_in_boot: Option<String>,
    /// Whether the machine went down while it ran, so that its files may not all have been written.
    pub interrupted: bool,
    /// The policy file and flags that it was made with.
    pub settings: Vec<Config>,
    /// The patterns that its layers leave out.
    pub hidden: Vec<String>,
    /// The seed from which its placeholders are derived.
    pub placeholders: Placeholders,
    /// The version of the rules by which its files are masked.
    #[serde(rename = "edition", default = "MaskingVersion::first")]
    pub masking_version: MaskingVersion,
    /// The host's files that hold secrets, as paths in a layer.
    #[serde(with = "common::raw_path::list")]
    pub withheld: Vec<PathBuf>,
    /// Every placeholder that its files have been given.
    pub masked: Vec<MaskedValue>,
    /// The layers that its changes are measured against. In every stack the bottom layer comes first.
    pub base: Vec<LayerId>,
    /// The frozen layers that are mounted beneath `upper`.
    pub lower: Vec<LayerId>,
    /// The layer that takes its writes.
    pub upper: LayerId,
    /// Its checkpoints, oldest first.
    pub checkpoints: Vec<Checkpoint>,
    /// The time of the last apply whose result `base` holds. It tells `undo` which bases to mend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_apply: Option<u64>,
    /// The last copy that was made of its files while it ran. The next copy stores only what
    /// differs from it. This does not keep the layers, so they may have gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_copy: Vec<LayerId>,
    /// Its next base, while a sync has merged the host's files and not yet its commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub syncing_to: Option<Vec<LayerId>>,
    /// What it needs to remember of its agent, if it has run under a profile.
    #[serde(default)]
    pub agent: Option<AgentRecord>,
    /// That agent's memory, skills and settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<HomeRecord>,
    /// In the record of its first project: its records in the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Link>,
    /// In each of those: its record in the first project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<Link>,
    /// How many of the user's files it has deleted in live mode since the last approval.
    #[serde(default)]
    pub live_deletions: usize,
    /// Whether the undo of a live run has made it, and has still to give it the host's files as its base.
    #[serde(default)]
    pub is_undoing: bool,
    /// The system that it was made on.
    #[serde(default, skip_serializing_if = "System::is_plain")]
    pub system: System,
    /// What it has changed in that system.
    #[serde(default, skip_serializing_if = "OwnSystem::is_empty")]
    pub own_system: OwnSystem,
}

/// A placeholder that stands for a secret in one of a sandbox's files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct MaskedValue {
    /// The file, relative to the project.
    pub file: String,
    /// The name under which the file holds the value.
    pub key: String,
    pub placeholder: String,
}

/// A saved state of a sandbox's files: the fields of [`RecordData`] that a rewind puts back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub name: Name,
    pub base: Vec<LayerId>,
    pub lower: Vec<LayerId>,
    pub hidden: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_apply: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<HomeLayers>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_system: Vec<LayerId>,
}

/// The undo note embeds this record, and shares its version and its upgrades.
impl Record for RecordData {
    const VERSION: u32 = 1;
}

impl RecordData {
    /// Makes the record of a new sandbox whose files are those of `snapshot`.
    pub(crate) fn new(snapshot: Vec<LayerId>, upper: LayerId, placeholders: Placeholders) -> Self {
        Self {
            created: now_millis(),
            last_used: 0,
            purpose: String::new(),
            named: false,
            disposable: false,
            started_in_boot: None,
            interrupted: false,
            settings: Vec::new(),
            hidden: Vec::new(),
            placeholders,
            masking_version: MaskingVersion::CURRENT,
            withheld: Vec::new(),
            masked: Vec::new(),
            base: snapshot.clone(),
            lower: snapshot,
            upper,
            checkpoints: Vec::new(),
            last_apply: None,
            last_copy: Vec::new(),
            syncing_to: None,
            agent: None,
            home: None,
            with: Vec::new(),
            part_of: None,
            live_deletions: 0,
            is_undoing: false,
            system: System::default(),
            own_system: OwnSystem::default(),
        }
    }

    /// Saves these frozen layers of its project and its system as a checkpoint, in place of any that has this name.
    pub(crate) fn add_checkpoint(
        &mut self,
        name: &Name,
        lower: Vec<LayerId>,
        own_system: Vec<LayerId>,
    ) {
        self.checkpoints.retain(|earlier| earlier.name != *name);
        self.checkpoints.push(Checkpoint {
            name: name.clone(),
            base: self.base.clone(),
            lower,
            hidden: self.hidden.clone(),
            last_apply: self.last_apply,
            home: self.home_layers(),
            own_system,
        });
    }

    /// Returns the layers of the agent's files, if it has any.
    pub(crate) fn home_layers(&self) -> Option<HomeLayers> {
        self.home.as_ref().map(|home| home.layers)
    }

    pub(crate) fn set_home_layers(&mut self, layers: HomeLayers) {
        if let Some(home) = &mut self.home {
            home.layers = layers;
        }
    }

    /// Makes the layers of the agent's files count, and no longer what the home holds.
    pub(crate) fn release_home(&mut self) {
        if let Some(home) = &mut self.home {
            home.is_in_use = false;
        }
    }

    /// Turns live mode off for its later runs, until a flag turns it on again.
    pub(crate) fn end_live_mode(&mut self) {
        let mut layer = Config::default();
        layer.files.live = Some(false);
        self.settings.retain(|earlier| *earlier != layer);
        self.settings.push(layer);
    }

    /// Returns every layer that this record keeps from being deleted.
    pub(crate) fn layers(&self) -> Vec<LayerId> {
        let saved = self.checkpoints.iter().flat_map(|checkpoint| {
            checkpoint.base.iter().chain(&checkpoint.lower).chain(&checkpoint.own_system)
        });
        let bases = self.base.iter().chain(self.syncing_to.iter().flatten());
        let homes = self.checkpoints.iter().filter_map(|checkpoint| checkpoint.home);
        let homes = homes.chain(self.home_layers()).flat_map(HomeLayers::both);
        saved
            .chain(bases)
            .copied()
            .chain(self.stack())
            .chain(homes)
            .chain(self.own_system.layers())
            .collect()
    }

    /// Returns every layer of the user's store that this record keeps from being freed.
    pub(crate) fn system_layers(&self) -> Vec<LayerKey> {
        self.system.all_layers()
    }

    /// Counts the layers that `base` and `lower` share at the bottom. A diff does not read those.
    pub(crate) fn shared_layer_count(&self) -> usize {
        self.base.iter().zip(&self.lower).take_while(|(base, lower)| base == lower).count()
    }

    /// Makes the writable layers of a stopped sandbox frozen ones, and gives its project a new one.
    pub(crate) fn freeze_upper(&mut self, store: &LayerStore) -> Result<()> {
        self.own_system.freeze(store);
        if !self.is_upper_empty(store) {
            self.lower.push(self.upper);
            self.upper = store.empty_layer()?;
        }
        Ok(())
    }

    /// Returns whether nothing has been written to the writable layer.
    pub(crate) fn is_upper_empty(&self, store: &LayerStore) -> bool {
        store.path_of(self.upper).read_dir().is_ok_and(|mut entries| entries.next().is_none())
    }

    /// Folds the layers that are about to be mounted, if there are many.
    pub(crate) fn fold_lower(&mut self, store: &LayerStore) -> Result<()> {
        let unfolded = self.lower.clone();
        let shared = self.shared_layer_count();
        if !store.fold_stack(&mut self.lower, shared)? {
            return Ok(());
        }
        for checkpoint in &mut self.checkpoints {
            if checkpoint.lower == unfolded {
                checkpoint.lower.clone_from(&self.lower);
            }
        }
        store.sync_layers()
    }

    /// Lays a layer on the base, and folds the base if it has many.
    pub(crate) fn add_to_base(&mut self, layer: LayerId, store: &LayerStore) -> Result<()> {
        self.base.push(layer);
        let shared = self.shared_layer_count();
        store.fold_stack(&mut self.base, shared)?;
        Ok(())
    }

    /// Returns the paths whose real content the sandbox was not given.
    pub(crate) fn concealed(&self) -> ConcealedPaths {
        ConcealedPaths::new(&self.hidden, &self.withheld)
    }

    /// Returns the layers that show the project as the sandbox sees it.
    pub(crate) fn stack(&self) -> Vec<LayerId> {
        [&self.lower[..], &[self.upper]].concat()
    }
}
