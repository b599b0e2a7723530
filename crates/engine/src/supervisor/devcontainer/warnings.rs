//! Reports what a starting dev container asks for, and does not get.

use audit::Event;
use common::Result;

use crate::supervisor::{recorder::Recorder, startup::Startup};

/// Logs the warnings of a dev container's build, which the user has seen already. Also logs and shows
/// what this start withholds.
pub(in crate::supervisor) fn record_warnings(
    startup: &Startup<'_>,
    recorder: &Recorder,
) -> Result<()> {
    let Some(start) = &startup.plan.devcontainer else { return Ok(()) };
    for text in start.container.warnings.iter().chain(&start.warning) {
        recorder.record(Event::Notice { text: text.clone() })?;
    }
    if let Some(text) = &start.warning {
        startup.notify(text.clone());
    }
    Ok(())
}
