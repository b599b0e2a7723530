//! Starts cofferdam on the far machine, and gives its standard streams.
//!
//! A transport is a program of the user's that runs a shell script there: `ssh`, or `kubectl exec`.
//!
//! | Module | Job |
//! |---|---|
//! | `dial` | Runs the script, and sends cofferdam's own program if the far machine lacks it |
//! | `script`, `session` | Are that script, and the transport's process |
//! | `ssh` | Builds the command for ssh |
//! | `pod`, `manifest` | Make, watch and delete a run's pod and its volume |

mod dial;
mod manifest;
mod pod;
mod script;
mod session;
mod ssh;

pub(super) use self::{dial::Transport, manifest::Resources, session::Session};
