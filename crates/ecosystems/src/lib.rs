//! What cofferdam knows about each package ecosystem: its registries' protocol, its package
//! managers' config, and its manifests and lock files.
//!
//! Nothing here opens a file or a connection. The gateway fetches, caches and vets through
//! [`protocol::RegistryClient`], and the engine reads files through [`config::ConfigSource`].
//!
//! To add an ecosystem, give it a folder that implements `Tooling` (in `tooling.rs`) and
//! [`protocol::Protocol`], and add it to the list in `ecosystem.rs`. `cargo/` is the shortest example.

// Questions about all ecosystems at once. Other crates start here.
pub mod clients;
pub mod dependencies;
mod ecosystem;
pub mod osv;
pub mod registries;
pub mod review;

// The ecosystems. None imports another, or anything above.
mod apt;
mod cargo;
mod composer;
mod conda;
mod go;
mod maven;
mod npm;
mod nuget;
mod pypi;
mod rubygems;

// What an ecosystem implements, and the parts that it is built from.
pub mod config;
mod digits;
pub mod project;
pub mod protocol;
mod semantic_version;
mod tooling;
mod xml;
pub mod yaml;

#[cfg(test)]
mod testing;

pub use ecosystem::Ecosystem;
