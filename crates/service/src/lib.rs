//! Offers sandboxes to other programs. `mcp` and `rpc` are built on the stable Rust API,
//! `cofferdam_sandbox`.
//!
//! | Module | Job |
//! |---|---|
//! | [`acp`] | Stands between an editor and an agent in a sandbox |
//! | [`mcp`] | Serves one sandbox, and its forks, as tools for an agent |
//! | [`rpc`] | Serves the whole API as lines of JSON, for the Python and TypeScript packages |
//! | `handles` | Keeps the sandboxes and processes that a client of either has made |

pub mod acp;
mod handles;
pub mod mcp;
pub mod rpc;
