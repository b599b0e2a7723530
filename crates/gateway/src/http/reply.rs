//! Replies that the gateway writes itself.

use hyper::{
    Response, StatusCode,
    header::{self, HeaderValue},
};

use super::{Body, full};
use crate::state::Failure;

pub(crate) type Reply = Response<Body>;

pub(crate) fn typed(content_type: &str, body: Body) -> Reply {
    let mut reply = Response::new(body);
    reply
        .headers_mut()
        .extend(content_type.parse().ok().map(|value| (header::CONTENT_TYPE, value)));
    reply.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}

/// For a person or a model inside: what happened, and that only the user can change it.
pub(super) fn explanation(what: &str, sandbox: &str, failure: &Failure) -> (StatusCode, String) {
    let refusal = match failure {
        Failure::Unreachable(reason) => {
            return (
                StatusCode::BAD_GATEWAY,
                format!("cofferdam could not complete {what}: {reason}.\n"),
            );
        }
        Failure::Refused(refusal) => refusal,
    };
    let next = match refusal.advice() {
        Some(flag) if flag.starts_with("--") => {
            format!(
                "The user can allow it from outside: cofferdam allow -s {sandbox} {}",
                flag.trim_start_matches("--allow ")
            )
        }
        Some(setting) => format!("The user can allow it in cofferdam's config: {setting}"),
        None => "Trying again will not help. Tell the user if you need it.".into(),
    };
    (StatusCode::FORBIDDEN, format!("The cofferdam sandbox refused {what}: {refusal}.\n{next}\n"))
}

pub(super) fn plain(status: StatusCode, text: String) -> Reply {
    let mut reply = typed("text/plain; charset=utf-8", full(text));
    *reply.status_mut() = status;
    reply
}
