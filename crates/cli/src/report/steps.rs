//! Shows the steps that build a sandbox's system, as they run.

use engine::protocol::StepEvent;

use super::summary::Verbosity;
use crate::output;

/// Shows one event. A warning is shown even with `--quiet`.
pub fn show(event: StepEvent, verbosity: Verbosity) {
    match event {
        StepEvent::Warning(text) => output::warning(text),
        _ if verbosity == Verbosity::Quiet => {}
        StepEvent::Began(title) => output::note(title),
        // The bar keeps a command from passing its output off as cofferdam's own words.
        StepEvent::Output(line) => output::detail(format!("| {line}")),
    }
}
