//! Works on a sandbox's files. Each operation is a command that runs inside, so a link leads only
//! where the sandbox can go. That command is `shims/files.rs` in the `jail` crate.
//!
//! | Module | Job |
//! |---|---|
//! | `watcher` | Follows the changes in a folder |
//! | `streams` | Reads and writes files of any size |
//! | `operation` | Builds the commands, and explains their failures |
//! | `records` | Parses what they print |

mod operation;
mod records;
mod streams;
mod watcher;

pub(crate) use operation::Operation;
pub use records::Entry;
pub(crate) use records::parse_entries;
pub use streams::{FileReader, FileWriter};
pub use watcher::{FileEvent, FileEventKind, Watcher};
