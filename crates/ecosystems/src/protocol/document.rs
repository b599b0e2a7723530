//! What a registry sends, and what the sandbox is sent in its place.

use std::io::{self, Write};

use bytes::Bytes;
use url::Url;

use super::stored::StoredFile;

/// The value of an `Accept` header that takes any type.
pub const ACCEPT_ANY: &str = "*/*";
/// The media type of JSON.
pub const JSON: &str = "application/json";
pub(crate) const TEXT: &str = "text/plain";
pub(crate) const BINARY: &str = "application/octet-stream";

/// A share of the memory that the gateway allows for documents. Dropping it frees the share.
pub type Reservation = Box<dyn Send + Sync>;

/// A registry's reply, read whole.
///
/// Only a few large documents may be in memory at once. So drop one before fetching the next, or
/// the second may wait for the first without end.
pub struct Document {
    /// The body, uncompressed.
    pub bytes: Bytes,
    /// Where it came from, after any redirects.
    pub url: Url,
    reservation: Reservation,
}

impl Document {
    /// Creates a document that keeps `reservation` until it, or the reply made from it, is dropped.
    pub fn new(bytes: Bytes, url: Url, reservation: Reservation) -> Self {
        Self { bytes, url, reservation }
    }

    /// Turns the document into a reply, as it came.
    pub fn into_reply(self, content_type: &'static str) -> Metadata {
        Metadata {
            content_type,
            body: MetadataBody::Bytes(self.bytes),
            reservation: self.reservation,
        }
    }

    /// Turns the document into a reply that has `body` in place of what came.
    pub(crate) fn into_edited_reply(self, content_type: &'static str, body: Vec<u8>) -> Metadata {
        let body = MetadataBody::Bytes(body.into());
        Metadata { content_type, body, reservation: self.reservation }
    }
}

/// A reply for the sandbox that is not an archive.
pub struct Metadata {
    /// The value of the `Content-Type` header.
    pub content_type: &'static str,
    /// The body.
    pub body: MetadataBody,
    /// The share of memory to keep until the body has been sent.
    pub reservation: Reservation,
}

/// A function that writes a body. It may take seconds, since it runs on a thread of its own.
pub type WriteBody = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// Where the body of a reply comes from.
pub enum MetadataBody {
    /// It is in memory.
    Bytes(Bytes),
    /// It is on disk.
    File(StoredFile),
    /// It is written while it is sent.
    Written(WriteBody),
}

impl Metadata {
    /// Creates a reply that is small enough to need no reservation.
    pub(crate) fn small(content_type: &'static str, body: String) -> Self {
        Self { content_type, body: MetadataBody::Bytes(body.into()), reservation: Box::new(()) }
    }

    /// Creates a reply that is a file, as it came.
    pub(crate) fn from_file(content_type: &'static str, file: StoredFile) -> Self {
        Self { content_type, body: MetadataBody::File(file), reservation: Box::new(()) }
    }

    /// Creates a reply that is too large for memory, and so is written while it is sent.
    pub(crate) fn written_by(
        content_type: &'static str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) -> Self {
        let body = MetadataBody::Written(Box::new(write));
        Self { content_type, body, reservation: Box::new(()) }
    }
}
