//! The rows for what an organisation sets: where the log goes, and the bounds.

use policy::BOUNDS_FILE;

use super::rows::{RowBuilder, Topic};

/// Adds the collector that is sent the log, if there is one.
pub fn add_audit(builder: &mut RowBuilder<'_>) {
    if let Some(collector) = &builder.policy.audit.otlp {
        let what = format!("each event of the log is sent to {collector}");
        builder.add_setting(Topic::Audit, what, "audit.otlp", |layer| layer.audit.otlp.is_some());
    }
}

/// Adds each of the organisation's bounds.
pub fn add_bounds(builder: &mut RowBuilder<'_>) {
    for line in builder.policy.bounds().lines() {
        builder.add(Topic::Bounds, line, BOUNDS_FILE.into());
    }
}
