//! Talks to a running sandbox: runs commands in it, pauses it and stops it.

mod attach;
mod connection;
mod inbox;
mod job;
mod paused;
mod piped;
mod pipes;

pub use attach::{attach, shares_terminal};
pub use connection::Connection;
pub use inbox::Inbox;
pub use jail::{Exit, Outgoing, Overlay, SHIM_FOLDER, TerminalSize};
pub use job::{Job, JobHandle};
pub(crate) use paused::{Paused, stop_and_lock};
pub use piped::{Chunk, DEFAULT_MAX_OUTPUT, Killer, PipedCommand, PipedOutput, PipedProcess};
pub use runtime::OWN_SHELL;
