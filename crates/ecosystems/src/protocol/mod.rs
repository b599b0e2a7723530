//! The seam between the gateway and an ecosystem's registry protocol.
//!
//! The gateway hands a sandbox's request to a [`Protocol`], which works out what it is for. The
//! protocol gets documents and verdicts from a [`RegistryClient`], which the gateway implements.

mod client;
pub(crate) mod dating;
mod document;
mod error;
mod handler;
mod release;
mod stored;
pub(crate) mod table;
pub(crate) mod tarball;
pub(crate) mod unpack;

pub use futures_util::future::BoxFuture;

pub use self::{
    client::{BulkVetting, DocumentCheck, Guess, Listing, RegistryClient, Vetting},
    document::{ACCEPT_ANY, Document, JSON, Metadata, MetadataBody, Reservation, WriteBody},
    error::{Error, Result},
    handler::{ClientRequest, MetadataRequest, Protocol},
    release::{Archive, Hash, Release, SourcePackage},
    stored::{Conversion, ReadAt, StoredFile},
};
pub(crate) use self::{
    document::{BINARY, TEXT},
    release::{is_same_file, parse_time},
};
