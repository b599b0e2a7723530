//! Converts between the gateway's failures and the errors of an ecosystem's protocol.

use ecosystems::protocol::Error;
use hyper::StatusCode;

use crate::failure::Failure;

/// Wraps a failure so that it comes back through a protocol, which can tell only a 404 from the rest.
pub(super) fn to_protocol_error(failure: impl Into<Failure>) -> Error {
    match failure.into() {
        Failure::ErrorStatus(StatusCode::NOT_FOUND, _) => {
            Error::NotFound("the registry does not have it")
        }
        other => Error::Gateway(Box::new(other)),
    }
}

/// Makes the refusal of a request to a registry that is no part of its protocol.
pub(super) fn not_served() -> Failure {
    Failure::forbidden(
        "a registry serves only its packages' metadata and archives, under short and well-formed \
         names; publishing and logging in are refused",
    )
}

pub(super) fn to_failure(error: Error) -> Failure {
    match error {
        Error::Malformed(document) => Failure::unreachable(format!(
            "the registry's {document} cannot be understood, so nothing of it was passed on"
        )),
        Error::NotFound(reason) | Error::Unlisted(reason) => {
            Failure::ErrorStatus(StatusCode::NOT_FOUND, reason.into())
        }
        Error::Refused(reason) => Failure::forbidden(reason),
        Error::Gateway(wrapped) => match wrapped.downcast::<Failure>() {
            Ok(failure) => *failure,
            Err(_) => Failure::unreachable("the request to the registry failed"),
        },
    }
}

#[cfg(test)]
mod tests {
    use policy::Refusal;

    use super::*;

    #[test]
    fn a_refusal_keeps_its_remedy_on_the_way_through_a_protocol() {
        let refusal = Refusal::new("it is too young").with_setting("packages.min_age = 0");
        let failure = to_failure(to_protocol_error(refusal.clone()));
        assert!(matches!(failure, Failure::Refused(returned) if returned == refusal));
    }
}
