//! The record of what a sandbox did.
//!
//! Each [`Event`] is appended to a [`Log`], whose lines form a hash chain. A [`Reader`] reads the log
//! back, [`check_integrity`] shows whether it was tampered with, and a [`Tally`] sums it up.

mod details;
mod event;
mod head;
mod integrity;
mod log;
mod obstacle;
mod reader;
mod tally;

pub use details::{Limit, Package, Question, Refused, Side, Step, host_label};
pub use event::Event;
pub use integrity::{Integrity, check_integrity};
pub use log::Log;
pub use obstacle::{Obstacle, ObstacleKind};
pub use reader::{Entry, Reader};
pub use tally::{Leaked, Tally};
