//! Carries cofferdam's errors through readers, which can only return an [`io::Error`].

use std::io;

use common::{Error, ErrorKind};

/// Makes the error for an image that is not what its format demands.
pub(crate) fn malformed(reason: impl Into<String>) -> Error {
    Error::new(reason)
        .hint("the image is damaged or has been tampered with; get it again from its maker")
}

/// Works like [`malformed`], for code that returns an [`io::Error`].
pub(crate) fn malformed_io(reason: impl Into<String>) -> io::Error {
    io::Error::other(malformed(reason))
}

/// Describes a failure while an image was read or unpacked. The cause is a bare reason.
pub(crate) fn from_io(error: io::Error) -> Error {
    if let Some(inner) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        return inner.clone();
    }
    if error.raw_os_error().is_none() {
        return malformed(error.to_string());
    }
    let error = Error::os("read or write its files", error);
    if error.kind == ErrorKind::OutOfSpace {
        return error
            .hint("free some space with `cofferdam gc`, or set XDG_CACHE_HOME to a larger disk");
    }
    error
}

/// Puts "cannot ACTION: " before an error's cause, and keeps its hint and kind.
pub(crate) fn during(action: &str, error: Error) -> Error {
    Error { cause: format!("cannot {action}: {}", error.cause), ..error }
}
