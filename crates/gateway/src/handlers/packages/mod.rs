//! Serves package registries. No request of the client's is passed on: the gateway works out which
//! package it is for, asks the registry itself, and hands over only what it has vetted.
//!
//! A request begins in `handler.rs`. What it means is decided by its ecosystem's protocol, in the
//! `ecosystems` crate, which calls back into `registry_client.rs` for documents and verdicts. If it
//! is for an archive, `archive.rs` vets, fetches and checks that. `yielding.rs` serves the
//! registries that leave what is no part of their protocol to the network rules.

mod advisories;
mod archive;
mod candidate;
pub(crate) mod clients;
mod dates;
mod documents;
mod download;
mod errors;
mod files;
mod handler;
mod listing_cache;
mod registry_client;
mod source;
mod state;
mod vetting;
mod written_body;
mod yielding;

pub(crate) use self::handler::PackageHandler;
pub use self::{advisories::Advisories, state::PackageSetup};
