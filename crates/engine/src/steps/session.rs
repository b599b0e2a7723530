//! What all the steps of one start have in common.

use common::Result;
use image::Store;

use super::{cache::StepCache, policy::StepPolicy};
use crate::{protocol::StepEvent, store::ProjectContext};

/// Carries out steps for one project. This process must have one thread, since each command's
/// supervisor is forked from it.
pub(crate) struct Steps<'a> {
    pub(super) context: &'a ProjectContext,
    /// It keeps every layer that a step finds or makes from being freed.
    pub(super) store: &'a Store,
    pub(super) policy: StepPolicy,
    pub(super) cache: StepCache,
    pub(super) on_event: &'a mut dyn FnMut(StepEvent),
    /// The commands whose results have been used so far.
    pub(super) done: Vec<audit::Step>,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(
        context: &'a ProjectContext,
        store: &'a Store,
        policy: StepPolicy,
        on_event: &'a mut dyn FnMut(StepEvent),
    ) -> Result<Self> {
        let cache = StepCache::open(&context.state)?;
        Ok(Self { context, store, policy, cache, on_event, done: Vec::new() })
    }

    /// Returns the commands whose results were used, for the log of the sandbox that gets them.
    pub(crate) fn finish(self) -> Vec<audit::Step> {
        self.done
    }
}
