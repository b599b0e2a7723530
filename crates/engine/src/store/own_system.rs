//! What a sandbox has changed in its system with `--sudo`, as layers in its first project's store.
//!
//! Each run writes to a layer of its own. The files that cofferdam makes for a run, such as the bundle
//! of CAs, lie just beneath that layer, and so above whatever earlier runs did to them.

use std::path::PathBuf;

use common::Result;
use runtime::rootfs::holds_changes;
use serde::{Deserialize, Serialize};
use workspace::{LayerId, LayerStore};

use super::user_dirs::UserDirs;

/// Beyond this many, the frozen layers are folded into one.
const MAX_FROZEN: usize = 8;

/// The layers of a sandbox's own system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OwnSystem {
    /// The changes of its earlier runs, with the bottom layer first.
    pub frozen: Vec<LayerId>,
    /// The layer that takes the changes of this run, or took those of the last.
    pub upper: Option<LayerId>,
    /// The last copy that was made of `upper` while it was mounted. This does not keep that layer.
    pub last_copy: Option<LayerId>,
}

impl OwnSystem {
    /// Returns a system that has only these frozen layers.
    pub(crate) fn from_frozen(frozen: Vec<LayerId>) -> Self {
        Self { frozen, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the layers that it keeps from being deleted.
    pub(crate) fn layers(&self) -> impl Iterator<Item = LayerId> {
        self.frozen.iter().copied().chain(self.upper)
    }

    /// Makes the writable layer of a stopped sandbox a frozen one.
    pub(crate) fn freeze(&mut self, store: &LayerStore) {
        let upper = self.upper.take();
        self.frozen.extend(upper.filter(|upper| holds_changes(&store.path_of(*upper))));
        self.last_copy = None;
    }

    /// Returns frozen layers that show the system of a running sandbox as it is now.
    pub(crate) fn copy(&mut self, store: &LayerStore) -> Result<Vec<LayerId>> {
        let mut layers = self.frozen.clone();
        if let Some(upper) = self.upper.filter(|upper| holds_changes(&store.path_of(*upper))) {
            self.last_copy = Some(store.copy_faithfully(upper, self.last_copy)?);
            store.sync_layers()?;
            layers.extend(self.last_copy);
        }
        Ok(layers)
    }

    /// Readies the system of a stopped sandbox for its next run. That gets a writable layer if it `has_sudo`.
    pub(crate) fn begin_run(&mut self, store: &LayerStore, has_sudo: bool) -> Result<()> {
        self.freeze(store);
        if self.frozen.len() > MAX_FROZEN {
            self.frozen = vec![store.fold_faithfully(&self.frozen)?];
            store.sync_layers()?;
        }
        if has_sudo {
            self.upper = Some(store.reserve_empty_layer()?);
        }
        Ok(())
    }
}

impl UserDirs {
    /// Returns the folder that caches the copies of the host's system folders. It lies in the state
    /// folder, since overlayfs is known to accept that.
    pub(crate) fn folder_layers(&self) -> PathBuf {
        common::walls::shared_test_cache().unwrap_or_else(|| self.own_folder_layers())
    }

    /// Returns the same, but never the cache that tests share, which no test's `gc` may empty.
    pub(crate) fn own_folder_layers(&self) -> PathBuf {
        self.state.join("host-folders")
    }
}
