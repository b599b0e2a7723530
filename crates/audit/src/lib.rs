//! What a sandbox did: events, the hash-chained log that holds them, and their sum.

mod event;
mod log;
mod tally;

pub use event::{Event, Limit};
pub use log::Log;
pub use tally::{Refused, Tally};
