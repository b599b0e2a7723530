//! The gateway judges and carries everything that crosses a sandbox's network: DNS, TCP, TLS and
//! HTTP. It serves the sockets that it is given, and knows nothing about namespaces.
//!
//! Each module imports only those listed after it:
//!
//! | Module | Job |
//! |---|---|
//! | `server` | Accepts connections, answers DNS, and hands each HTTP request to the handlers |
//! | `handlers` | Serve a request: as git, as a package download, as the pull of an image, or as plain HTTP |
//! | `http` | The steps of one request: check, authorize, send, and scrub the reply |
//! | `credentials` | Put real secrets into a request, and stop those that do not belong there |
//! | `context` | What a sandbox's connections share: settings, log, vault and open questions |
//! | `upstream` | Connects to real servers: dialling, proxies, TLS and the connection pool |
//! | `body`, `blocking`, `failure` | Small types and functions that all of the above use |
//!
//! To follow one request from start to finish, begin at `server/requests.rs`.

mod blocking;
mod body;
mod context;
mod credentials;
mod failure;
pub mod fuzzing;
mod handlers;
mod http;
mod server;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod upstream;

pub use context::{
    credential::Credential,
    host_services::{ClientSocket, GitRemote, HostServices},
    settings::Settings,
    vault::Vault,
};
pub use handlers::{
    images::ImageSetup,
    packages::{Advisories, PackageSetup},
};
pub use server::{
    carried::{Arrival, Arrivals, Carrier},
    certificate_authority::CertificateAuthority,
    gateway::{Gateway, GatewayConfig},
    listener::{Listener, Purpose},
};
pub use upstream::{client, registry_auth, reserved_port::ReservedPort, session, trust};
