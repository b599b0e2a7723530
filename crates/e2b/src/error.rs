//! Why a request was refused or has failed.

use std::{fmt, io};

use hyper::StatusCode;
use sandbox::ErrorKind;

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

/// A refusal or a failure, as the client is told of it.
#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    pub status: StatusCode,
    /// The cause, and the next step if there is one.
    pub message: String,
    /// Whether the same request may work in a second. Clients then try again by themselves.
    pub is_transient: bool,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), is_transient: false }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Refuses what would give a sandbox more than the server's policy does.
    pub(crate) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(crate) fn too_many(message: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, message)
    }

    /// Refuses a part of E2B's API that the server does not have.
    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        let message = format!("cofferdam does not support {what}; docs/serve.md lists what works");
        Self::new(StatusCode::NOT_IMPLEMENTED, message)
    }

    /// Refuses a call into a sandbox that is paused or gone. Clients look for "was not found".
    pub(crate) fn not_running(id: impl fmt::Display) -> Self {
        let message = format!("the sandbox {id} was not found among those that are running");
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    #[must_use]
    pub(crate) fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    fn with_hint(status: StatusCode, cause: String, hint: Option<String>) -> Self {
        match hint {
            Some(hint) => Self::new(status, format!("{cause}; {hint}")),
            None => Self::new(status, cause),
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}

impl From<common::Error> for ApiError {
    fn from(error: common::Error) -> Self {
        let status = match error.kind {
            common::ErrorKind::OutOfSpace => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::with_hint(status, error.cause, error.hint)
    }
}

impl From<sandbox::Error> for ApiError {
    fn from(error: sandbox::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::AlreadyExists => StatusCode::CONFLICT,
            ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            ErrorKind::IsFolder | ErrorKind::NotFolder => StatusCode::BAD_REQUEST,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::OutOfSpace => StatusCode::INSUFFICIENT_STORAGE,
            ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            ErrorKind::Stopped => StatusCode::BAD_GATEWAY,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::with_hint(status, error.cause, error.hint)
    }
}

impl From<io::Error> for ApiError {
    /// Our own errors keep their status on their way through a reader or a writer.
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(inner) => return inner,
            Err(error) => error,
        };
        let error = match error.downcast::<sandbox::Error>() {
            Ok(inner) => return inner.into(),
            Err(error) => error,
        };
        match error.kind() {
            io::ErrorKind::InvalidData
            | io::ErrorKind::InvalidInput
            | io::ErrorKind::UnexpectedEof => {
                Self::invalid(format!("the request's body cannot be read: {error}"))
            }
            _ => common::Error::os("finish the request", error).into(),
        }
    }
}
