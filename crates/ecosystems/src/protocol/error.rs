//! Why a request to a registry got no answer.

use std::any::Any;

/// The result of a step in a registry's protocol.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request to a registry got no answer.
#[derive(Debug)]
pub enum Error {
    /// A document from the registry cannot be understood. The text names the document.
    Malformed(&'static str),
    /// The registry does not have what was asked for. The text says why.
    NotFound(&'static str),
    /// The registry's index does not list a file, so it cannot be vetted. A network rule may still
    /// allow it. If none does, the client gets a 404 with this text.
    Unlisted(&'static str),
    /// The sandbox's request may not be sent. The text says why.
    Refused(&'static str),
    /// The gateway failed or refused. A protocol hands this back to it unopened.
    Gateway(Box<dyn Any + Send + Sync>),
}
