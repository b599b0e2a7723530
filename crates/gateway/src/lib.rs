//! All that crosses a sandbox's network. It serves sockets that it is given, and knows no namespaces.

mod connection;
mod dial;
mod dns;
mod forward;
mod http;
mod names;
mod opening;
mod proxy;
mod relay;
mod server;
mod state;

pub use forward::InsideSocket;
pub use server::{Entrances, Gateway};
