//! Sends logs to their OpenTelemetry collectors.
//!
//! One process for each user does it, apart from every sandbox, so that a slow collector holds nothing
//! up. `batch` sends some of one log, and `exporter` is that process.

mod batch;
mod exporter;

pub use batch::origin_of;
pub(crate) use exporter::run_as_exporter;
pub use exporter::{Exported, export_logs};
