//! Finds the layers of a starting sandbox's system, and keeps them from being freed meanwhile.

use common::{Error, Result};
use image::Store;
use runtime::RootSource;

use crate::store::{ProjectContext, System};

/// A system whose layers stay in the store until this is dropped. By then the sandbox's record must
/// name them.
pub(super) struct PinnedSystem {
    pub source: RootSource,
    _store: Option<Store>,
}

impl PinnedSystem {
    pub(super) fn new(context: &ProjectContext, system: &System) -> Result<Self> {
        if system.is_plain() {
            return Ok(Self { source: RootSource::default(), _store: None });
        }
        let store = context.dirs.system_store()?;
        if !store.find_all(&system.all_layers())? {
            return Err(Error::new("a layer of the sandbox's system is no longer in the cache")
                .hint("start the sandbox with `cofferdam run` again"));
        }
        Ok(Self { source: system.root_source(&store), _store: Some(store) })
    }
}
