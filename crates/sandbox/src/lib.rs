//! Runs commands on a private copy of a project, behind cofferdam's walls. Nothing that they do is
//! real until it is applied.
//!
//! ```no_run
//! use cofferdam_sandbox::{Accept, Sandbox};
//!
//! fn main() -> cofferdam_sandbox::Result<()> {
//!     cofferdam_sandbox::init();
//!     let sandbox = Sandbox::options(".").allow("docs.example.com").start()?;
//!     sandbox.write("NOTES", "from inside\n")?;
//!     if sandbox.run("make test")?.is_success() {
//!         let diff = sandbox.diff()?;
//!         println!("{}", String::from_utf8_lossy(&diff.patch));
//!         sandbox.apply(Accept::reviewed(&diff))?;
//!     }
//!     sandbox.close().map(drop)
//! }
//! ```
//!
//! A [`Sandbox`] is the same thing that the `cofferdam` command makes: the user's config applies to it,
//! and `cofferdam ls`, `review`, `watch` and `log` see it. Output, paths and patches come from inside,
//! and are not trusted: escape them before they reach a terminal.
//!
//! This API is stable: items and fields may be added, and none is removed or changed.

#![warn(missing_docs)]

mod command;
mod error;
mod events;
mod files;
mod owner;
mod process;
mod question;
mod request;
mod review;
mod sandbox;

pub use command::{Command, TerminalSize};
pub use error::{Error, ErrorKind, Result};
pub use events::Event;
pub use files::{Entry, FileEvent, FileEventKind, FileReader, FileWriter, Watcher};
pub use process::{Chunk, Killer, Output, Process, ProcessHandle, ProcessInfo};
pub use question::Question;
pub use review::{Accept, Applied, Change, Diff};
pub use sandbox::{Options, Sandbox, init};
