//! The seam between the engine and the readers of package managers' config.
//!
//! The engine offers files and variables through a [`ConfigSource`]. Each ecosystem reads them
//! through a `ConfigReader`, which keeps the user's config apart from the project's untrusted one.

pub(crate) mod ini;
mod login;
pub(crate) mod netrc;
pub(crate) mod placeholders;
mod probe;
mod proxy;
mod reader;
mod source;
mod toml_subset;
mod urls;

pub use self::{login::PathLogin, probe::DefaultProbe, proxy::ProxyChoice, source::ConfigSource};
pub(crate) use self::{
    login::{Authorization, Fit, Login, NamedRegistry},
    proxy::ProxySetting,
    reader::{ConfigReader, Findings, Scope},
    toml_subset::toml_subset,
    urls::without_logins,
};
