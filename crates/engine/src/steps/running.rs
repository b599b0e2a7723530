//! Finds the result of a step's command, and runs the command if there is none.

use common::Result;
use image::LayerKey;

use super::{
    cache::StepResult,
    sandbox::{Finished, Job},
    session::Steps,
};
use crate::protocol::StepEvent;

/// The two keys under which a step's result may be kept.
struct Keys {
    /// For a command that got all that it asked the network for.
    complete: LayerKey,
    /// For one that did not. As `curl … | sh` shows, it may have succeeded at nothing. So its result
    /// holds only while the rules stay the same.
    refused: LayerKey,
}

impl Steps<'_> {
    /// Returns the result of the step that has this key. `describe` is called only if it must run.
    pub(super) fn result_of(
        &mut self,
        key: LayerKey,
        title: &str,
        describe: impl FnOnce(&mut Self) -> Result<Job>,
        check_inputs: &dyn Fn(&Self) -> Result<()>,
    ) -> Result<StepResult> {
        let keys = Keys {
            complete: key,
            refused: self.cache.key("refused", &[key], &[&self.policy.reach()?]),
        };
        let mut result = match self.known_result(&keys)? {
            Some(result) => result,
            None => self.run_once(&keys, title, describe, check_inputs)?,
        };
        // The step may have moved to another line since it ran.
        result.step.title = title.to_owned();
        self.done.push(result.step.clone());
        Ok(result)
    }

    fn known_result(&self, keys: &Keys) -> Result<Option<StepResult>> {
        match self.cache.result(keys.complete, self.store)? {
            Some(result) => Ok(Some(result)),
            None => self.cache.result(keys.refused, self.store),
        }
    }

    /// Runs a step, unless another process has done so while this one waited for its turn.
    fn run_once(
        &mut self,
        keys: &Keys,
        title: &str,
        describe: impl FnOnce(&mut Self) -> Result<Job>,
        check_inputs: &dyn Fn(&Self) -> Result<()>,
    ) -> Result<StepResult> {
        let waiting = StepEvent::Began(format!("waiting for another start to finish {title}"));
        let _turn = self.store.lock(keys.complete, || (self.on_event)(waiting))?;
        if let Some(result) = self.known_result(keys)? {
            return Ok(result);
        }
        (self.on_event)(StepEvent::Began(title.to_owned()));
        let job = describe(self)?;
        let Finished { result, refusals } = self.run_in_sandbox(&job, check_inputs)?;
        if refusals.is_empty() {
            self.cache.save_result(keys.complete, &result)?;
        } else {
            self.cache.save_result(keys.refused, &result)?;
            (self.on_event)(StepEvent::Warning(format!(
                "it succeeded, but may lack something, and runs again when the network rules change; {}",
                refusals.join("; ")
            )));
        }
        Ok(result)
    }

    /// Lays further layers on a stack, and keeps it short enough for the kernel.
    pub(super) fn stacked(&self, below: &[LayerKey], added: &[LayerKey]) -> Result<Vec<LayerKey>> {
        self.store.shorten(&[below, added].concat())
    }
}
