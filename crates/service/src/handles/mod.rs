//! Keeps the sandboxes and processes that one client has made, each under a number.
//!
//! A client can reach only what is in its own tables, so it cannot name a sandbox of the user's.

mod buffered;
mod client;
mod streamed;
mod table;

pub use buffered::{BufferedProcess, ProcessReport};
pub use client::ClientHandles;
pub use streamed::{CHECK_INTERVAL, StreamedProcess};
pub use table::{Handle, Table};

/// Returns the error that a failed read or write of a sandbox's file holds.
pub fn inner_error(error: std::io::Error) -> sandbox::Error {
    error.downcast().unwrap_or_else(|error| sandbox::Error::os("pass on a file", error))
}
