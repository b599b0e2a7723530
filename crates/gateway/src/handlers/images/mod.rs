//! Serves the pulls of a Docker engine in the sandbox. No request of the client's is passed on: the
//! gateway logs in to the registry itself, so that neither the login nor a token goes inside.
//!
//! `target` says what a request is for, and `handler` judges it by the rules. `repository` makes the
//! requests, through `transport`. `documents` checks manifests and lists, and `blobs` checks and
//! caches layers.

mod blobs;
mod documents;
mod handler;
mod repository;
mod target;
mod transport;

pub(super) use handler::ImageHandler;
pub use handler::ImageSetup;
