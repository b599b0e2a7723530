//! The gateway's error type.

use std::error::Error;

use hyper::StatusCode;
use policy::Refusal;

/// The reason that a connection or a request did not get through.
#[derive(Debug)]
pub(crate) enum Failure {
    /// A rule, a guard or the user refused it.
    Refused(Refusal),
    /// It could not be completed, for the reason given.
    Unreachable(String),
    /// The server's certificate did not pass.
    UntrustedCertificate {
        /// What is wrong with the certificate.
        fault: String,
        /// The same, with advice for a sandbox's user.
        reason: String,
    },
    /// A server answered one of the gateway's own requests with this error status.
    ErrorStatus(StatusCode, String),
}

impl Failure {
    /// Makes a refusal that no rule can lift.
    pub(crate) fn forbidden(reason: impl Into<String>) -> Self {
        Self::Refused(Refusal::new(reason))
    }

    /// Makes the failure for something that could not be completed.
    pub(crate) fn unreachable(reason: impl Into<String>) -> Self {
        Self::Unreachable(reason.into())
    }

    /// Makes the refusal for a request that cannot be written out again.
    pub(crate) fn malformed_request() -> Self {
        Self::forbidden("its URL or a header is malformed")
    }

    /// Describes an error by its innermost cause, which says the most.
    pub(crate) fn from_error(error: &(dyn Error + 'static)) -> Self {
        let mut cause = error;
        while let Some(inner) = cause.source() {
            cause = inner;
        }
        Self::Unreachable(cause.to_string())
    }

    /// Says whether it was refused, as opposed to having gone wrong.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_))
    }

    /// Returns the reason, as a clause that can follow a colon.
    pub(crate) fn reason(&self) -> &str {
        match self {
            Self::Refused(refusal) => &refusal.reason,
            Self::Unreachable(reason)
            | Self::UntrustedCertificate { reason, .. }
            | Self::ErrorStatus(_, reason) => reason,
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<common::Error> for Failure {
    fn from(error: common::Error) -> Self {
        Self::Unreachable(error.cause)
    }
}
