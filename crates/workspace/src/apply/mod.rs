//! Makes a sandbox's changes real: plan, write down, then carry out.

mod journal;
mod plan;
mod step;
mod target;

pub use journal::Journal;
pub use plan::{Conflict, Plan};
