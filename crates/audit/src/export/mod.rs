//! A log's events in the forms that a security team's tools read.
//!
//! `classes` says which class of the Open Cybersecurity Schema Framework an event belongs to, `ocsf`
//! makes the whole event, and `otlp` packs some for an OpenTelemetry collector.

mod classes;
pub(crate) mod ocsf;
pub(crate) mod origin;
pub(crate) mod otlp;
