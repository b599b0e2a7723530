//! Speaks to registries.
//!
//! `config_files` reads what Docker and the containers tools are configured with, and `routes`
//! turns a reference into the places to ask. `repository` makes the requests to one such place.
//! It has `logins` find the user's login and `auth` answer a challenge with it. Every request goes
//! through `transport`, which decides where a reply may lead. `settings` lends the logins to the
//! gateway.

mod auth;
mod config_files;
mod download;
mod folders;
mod logins;
mod repository;
mod routes;
mod settings;
mod transport;

pub(crate) use self::{
    download::download,
    logins::Logins,
    repository::Repository,
    routes::{Endpoint, routes},
    transport::{Namer, Transport},
};
pub use folders::UserFolders;
pub use settings::RegistrySettings;
