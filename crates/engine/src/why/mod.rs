//! Finds what a sandbox denied to a command or hid from it, for `cofferdam why`.
//!
//! The gateway, the watchdog and init each report what they refuse. But nobody sees a command fail to
//! find a file, and trapping every `open` would slow every program. So files, programs and ports are
//! found afterwards, from what the command said.
//!
//! | Module | Job |
//! |---|---|
//! | `inside` | Reads a question from within a sandbox, and writes its answer |
//! | `last_failure` | Answers the user, from the log and a look at the host |
//! | `sight` | Turns clues into obstacles, by what the sandbox is shown |
//! | `clues` | Finds the files, programs and ports that a command's output names |
//! | `listing` | Puts obstacles into words |
//! | `tallied` | Lists the obstacles in a tally of events |
//!
//! Only `last_failure` looks at the host. Every other answer may reach the sandbox, which must not
//! learn which files the host has.

pub(crate) mod clues;
pub(crate) mod inside;
mod last_failure;
mod listing;
pub(crate) mod sight;
pub(crate) mod tallied;

pub use inside::shim_inside_sandbox;
pub use last_failure::{Explanation, explain_last_failure};
pub use listing::list_obstacles;
