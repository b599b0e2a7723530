//! The MCP server, which offers one sandbox and its forks as tools. No tool can apply changes,
//! approve a request or give the sandbox more access.
//!
//! A call comes in through `protocol`, is parsed by `tools`, is carried out by `session`, and is put
//! into words by `replies`.

mod edit;
mod protocol;
mod replies;
mod server;
mod session;
mod tools;
mod watches;

pub use server::{ServerOptions, run};
