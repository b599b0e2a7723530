//! Connections to real servers. Nothing is dialled without a [`policy::Grant`].
//!
//! `sender` sends a request on a connection from `pool`, or on a new one. For a new one,
//! `connection` has `dial` reach the server, directly or through `proxy`, and `tls` verify it.
//! `fetch`, `client` and `session` build the requests that cofferdam makes itself, and
//! `registry_auth` the logins for image registries.

pub mod client;
mod connection;
pub(crate) mod dial;
pub(crate) mod fetch;
mod no_proxy;
pub(crate) mod pool;
pub(crate) mod proxy;
pub mod registry_auth;
pub(crate) mod requester;
pub(crate) mod reserved_port;
pub(crate) mod sender;
pub mod session;
mod tls;
pub mod trust;
