//! Ties a starting sandbox's log to the collector that its policy names.

use common::Result;

use super::startup::Startup;
use crate::store::{Collector, Outbox, SandboxRecord};

/// Notes where the sandbox's log is sent from now on. This must come before the log is opened.
pub(super) fn set_collector(startup: &Startup<'_>, sandbox: &SandboxRecord) -> Result<()> {
    let Startup { context, plan, .. } = *startup;
    let Some(url) = plan.policy.audit.otlp.clone() else {
        if !plan.target.is_new() {
            Collector::forget(&sandbox.log_path());
        }
        return Ok(());
    };
    if let Some(failure) = Outbox::new(context.dirs.state()).last_failure() {
        startup.notify(format!(
            "{failure}; the events are kept, and `cofferdam log --export` tries again"
        ));
    }
    let project = context.project.root.clone();
    let headers = plan.policy.audit.otlp_headers.as_ref();
    let headers = headers.map(|path| path.resolve(&context.dirs.home, &project));
    let headers = headers.map(|path| path.to_string_lossy().into_owned());
    Collector { url, headers, project }.save(&sandbox.log_path())
}
