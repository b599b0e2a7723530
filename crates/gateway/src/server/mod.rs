//! The gateway's side of the sandbox's sockets.
//!
//! `gateway` starts the thread, and `listener` accepts on it. A client first asks `dns`, which gives
//! each name an address of its own from `names`. `connection` then sees what the client speaks, and
//! either passes its bytes on through `relay` or gives it to `intercept`, which opens its TLS and reads
//! its HTTP. Each request goes to `requests`. One address leads to `why` instead.

pub(crate) mod carried;
pub(crate) mod certificate_authority;
mod connection;
mod dns;
mod forward;
pub(crate) mod gateway;
mod intercept;
pub(crate) mod listener;
mod loopback_names;
mod names;
mod opening;
mod relay;
mod requests;
mod state;
mod why;
