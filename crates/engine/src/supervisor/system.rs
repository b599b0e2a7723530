//! Finds the layers of a starting sandbox's system, and keeps them from being freed meanwhile.

use common::{Error, Result};
use image::Store;
use runtime::RootSource;

use crate::{protocol::LaunchPlan, store::ProjectContext};

/// A system whose layers stay in the store until this is dropped. By then the sandbox's record must
/// name them.
pub(super) struct PinnedSystem {
    pub source: RootSource,
    _store: Option<Store>,
}

impl PinnedSystem {
    pub(super) fn new(context: &ProjectContext, plan: &LaunchPlan) -> Result<Self> {
        let system = &plan.system;
        if system.is_plain() {
            return Ok(Self { source: RootSource::default(), _store: None });
        }
        let store = context.dirs.system_store()?;
        if !store.find_all(&system.all_layers())? {
            return Err(Error::new("a layer of the sandbox's system is no longer in the cache")
                .hint("start the sandbox with `cofferdam run` again"));
        }
        let mut source = system.root_source(&store);
        if let Some(start) = &plan.devcontainer {
            source.variables.retain(|name, _| !start.withheld_variables.contains(name));
        }
        Ok(Self { source, _store: Some(store) })
    }
}
