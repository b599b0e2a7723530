//! Talks to a running sandbox: runs commands in it, pauses it and stops it.

mod connection;
mod inbox;
mod paused;
mod piped;
mod pipes;

pub use connection::Connection;
pub use inbox::Inbox;
pub use jail::{Exit, Outgoing, Overlay, TerminalSize};
pub(crate) use paused::{Paused, stop_and_lock};
pub use piped::{Chunk, Killer, PipedCommand, PipedOutput, PipedProcess};
pub use runtime::OWN_SHELL;
