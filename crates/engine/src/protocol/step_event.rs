//! What the user is shown while a step of a sandbox's system runs.

use serde::{Deserialize, Serialize};

/// Something that a step has to report. The text is not yet escaped.
#[derive(Debug, Serialize, Deserialize)]
pub enum StepEvent {
    /// A step has begun, because it has no result yet.
    Began(String),
    /// Its command has printed this line.
    Output(String),
    /// Something needs the user's attention.
    Warning(String),
}
