//! What a sandbox did: events, the hash-chained log that holds them, and their sum.

mod event;
mod log;
mod reader;
mod tally;

pub use event::{Event, Limit, Package, Question, Refused, place};
pub use log::Log;
pub use reader::{Entry, Reader, verify};
pub use tally::{Leaked, Tally};
