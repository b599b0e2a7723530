//! What the user is told while a start is prepared.

use image::PullProgress;

use crate::protocol::StepEvent;

/// Something that [`prepare`](super::prepare) found, and that the user should be told. The text is
/// not yet escaped.
#[derive(Debug)]
pub enum LaunchNotice {
    /// An apply, undo or sync had been interrupted, and has been put right.
    Recovered(String),
    /// Some settings in the project's file have no effect, because it is not trusted.
    Untrusted(String),
    /// Some settings in a config are not followed, because of the organisation's bounds.
    OutOfBounds(String),
    /// A step of the system is being carried out.
    Step(StepEvent),
    /// An image is being pulled.
    Pull(PullProgress),
    /// A part of a virtual machine is being fetched.
    Fetch(String),
}
