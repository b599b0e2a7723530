//! The record of what a sandbox did.
//!
//! Each [`Event`] is appended to a [`Log`], whose lines form a hash chain. A [`Reader`] reads the log
//! back, [`check_integrity`] shows whether it was tampered with, and a [`Tally`] sums it up.
//! [`to_ocsf`] and [`to_otlp`] put its events in the forms that other tools read.

mod details;
mod event;
mod export;
mod head;
mod integrity;
mod log;
mod obstacle;
mod reader;
mod tally;

pub use details::{Limit, Package, Question, Refused, Side, Step, host_label};
pub use event::Event;
pub use export::{ocsf::to_ocsf, origin::Origin, otlp::to_otlp};
pub use integrity::{Integrity, check_integrity};
pub use log::Log;
pub use obstacle::{Obstacle, ObstacleKind};
pub use reader::{Entry, Reader};
pub use tally::{Leaked, Tally};
