//! What is stored with an apply, so that `undo` can bring its sandbox back.

use common::record;
use serde::{Deserialize, Serialize};
use workspace::LayerId;

use super::{Name, Record, Stored, now};

#[derive(Serialize, Deserialize)]
pub(crate) struct Note {
    pub name: Name,
    pub before: Record,
    pub base_after: Vec<LayerId>,
    /// The apply removed the sandbox, so only this note keeps its layers.
    pub removed: bool,
    pub applied: u64,
}

impl record::Record for Note {
    const VERSION: u32 = 1;
}

impl Note {
    pub(crate) fn of(before: &Stored, after: &Stored, removed: bool) -> Self {
        Self {
            name: before.name.clone(),
            before: before.record.clone(),
            base_after: after.record.base.clone(),
            removed,
            applied: now(),
        }
    }

    pub(crate) fn layers(&self) -> Vec<LayerId> {
        if self.removed { self.before.layers() } else { Vec::new() }
    }
}
