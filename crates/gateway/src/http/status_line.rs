//! Gives the reason for a failure in the status line, for clients that show no more of a reply.

use ecosystems::{clients::shows_only_status_line, protocol::ClientRequest};
use hyper::{
    ext::ReasonPhrase,
    header::{self, HeaderValue},
    http::request::Parts,
};

use super::reply::Reply;
use crate::failure::Failure;

/// apt reads no more than 359 bytes of it.
const MAX_PHRASE_BYTES: usize = 350;

/// Puts the reason for `failure` in the reply's status line, if the client of `request` needs it there.
pub(super) fn add_reason(reply: &mut Reply, failure: &Failure, request: &Parts) {
    let user_agent = request.headers.get(header::USER_AGENT).map(HeaderValue::as_bytes);
    let client =
        ClientRequest { user_agent: user_agent.unwrap_or_default(), path: request.uri.path() };
    if shows_only_status_line(&client)
        && let Ok(phrase) = ReasonPhrase::try_from(phrase(failure))
    {
        reply.extensions_mut().insert(phrase);
    }
}

/// A reason may quote a registry, so only printable ASCII is kept.
fn phrase(failure: &Failure) -> String {
    let mut text = format!("cofferdam: {}", failure.reason());
    if let Failure::Refused(refusal) = failure
        && let Some(advice) = refusal.advice()
    {
        text += &format!("; the user can allow it with {advice}");
    }
    let printable = text.chars().map(|c| if c.is_ascii_graphic() { c } else { ' ' });
    printable.take(MAX_PHRASE_BYTES).collect()
}

#[cfg(test)]
mod tests {
    use policy::Refusal;

    use super::*;

    #[test]
    fn the_phrase_is_one_short_line_with_the_remedy() {
        let refusal = Refusal::new("too\r\nyoung").with_setting("packages.min_age = 0");
        let expected = "cofferdam: too  young; the user can allow it with packages.min_age = 0";
        assert_eq!(phrase(&refusal.into()), expected);
        assert_eq!(phrase(&Failure::forbidden("é".repeat(999))).len(), MAX_PHRASE_BYTES);
    }
}
