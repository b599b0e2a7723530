//! All that crosses a sandbox's network. It serves sockets that it is given, and knows no namespaces.

mod caller;
mod connection;
mod dial;
mod dns;
mod forward;
mod git;
mod http;
mod names;
mod opening;
mod outside;
mod packages;
mod proxy;
mod questions;
mod relay;
mod secrets;
mod server;
mod state;
mod tls;

pub use outside::{Outside, Remote, Socket};
pub use packages::{Advisories, PackageSetup, Registry};
pub use secrets::{Credential, Known, Value, Vault};
pub use server::{Entrance, Gateway, Setup, download};
pub use state::Settings;
pub use tls::Authority;
