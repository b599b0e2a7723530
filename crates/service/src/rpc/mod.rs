//! `cofferdam bridge`: the Rust API as lines of JSON, on standard input and output.
//!
//! It exists for the Python and TypeScript packages, and is not a public interface. `messages` has the
//! format, `server` reads the requests, and `bridge` carries them out with `convert` and `files`.

mod bridge;
mod convert;
mod files;
mod messages;
mod server;

pub use server::run;
