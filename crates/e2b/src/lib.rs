//! `cofferdam serve`: offers sandboxes over HTTP, to the clients of E2B's API.
//!
//! This crate is internal, and any release may change it.
//!
//! One thread carries all connections and checks who is calling. Each request that passes is then
//! handled by plain, blocking code on a thread of its own, through the Rust API.
//!
//! Each module imports only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Starts up, and runs until it is killed |
//! | `routes` | Checks each request's credential and limits, and answers it |
//! | `service` | The state that all requests share |
//! | `templates` | Builds and stores templates and snapshots |
//! | `sandboxes` | A served sandbox's settings, record and life cycle |
//! | `http` | Connections, TLS, bodies and the Connect protocol |
//! | `keys`, `rate`, `metrics`, `options`, `error` | Small types that the others use |

mod error;
mod http;
mod keys;
mod metrics;
mod options;
mod rate;
mod routes;
mod sandboxes;
mod server;
mod service;
mod templates;

pub use options::{KEY_VARIABLE, Limits, ServerOptions, TlsFiles};
pub use server::Server;
