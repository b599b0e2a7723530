//! The replies that the gateway writes itself.

use ecosystems::clients::json_error_headers;
use hyper::{
    HeaderMap, Response, StatusCode,
    header::{self, HeaderValue},
};
use policy::Refusal;
use serde_json::{Value, json};

use crate::{
    body::{self, Body},
    failure::Failure,
};

/// A reply for the client in the sandbox.
pub(crate) type Reply = Response<Body>;

/// The form in which a client shows the body of an error.
#[derive(Clone, Copy)]
pub(crate) enum ErrorFormat {
    /// Plain text.
    Text,
    /// An object with the field `error`, for some package managers.
    Json,
    /// The list of errors that an image registry gives.
    Registry,
}

impl ErrorFormat {
    /// Picks the format for the client that sent these headers.
    pub(super) fn for_client(headers: &HeaderMap) -> Self {
        let wants_json = json_error_headers().any(|name| headers.contains_key(name));
        if wants_json { Self::Json } else { Self::Text }
    }
}

/// Makes a `200 OK` that the client will not cache.
pub(crate) fn ok(content_type: &str, body: Body) -> Reply {
    let mut reply = Response::new(body);
    if let Ok(content_type) = content_type.parse() {
        reply.headers_mut().insert(header::CONTENT_TYPE, content_type);
    }
    reply.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}

/// Tells a person or a model in the sandbox what became of `subject`, and that only the user can
/// change a refusal.
pub(crate) fn explain(subject: &str, sandbox_name: &str, failure: &Failure) -> String {
    let Failure::Refused(refusal) = failure else {
        return format!("cofferdam could not complete {subject}: {}.\n", failure.reason());
    };
    let mut next_step = next_step(refusal, sandbox_name);
    if refusal.web_would_allow() {
        next_step += &format!(
            "\nOr they can let it read any public site: cofferdam allow -s {sandbox_name} --web"
        );
    }
    format!("The cofferdam sandbox refused {subject}: {refusal}.\n{next_step}\n")
}

/// Makes the reply for a failure, with `text` in a form that the client will show.
pub(super) fn error(failure: &Failure, text: String, format: ErrorFormat) -> Reply {
    let status = match failure {
        Failure::Refused(_) => StatusCode::FORBIDDEN,
        Failure::Unreachable(_) | Failure::UntrustedCertificate { .. } => StatusCode::BAD_GATEWAY,
        // A 401 would make the client ask for a password.
        Failure::ErrorStatus(StatusCode::UNAUTHORIZED, _) => StatusCode::FORBIDDEN,
        Failure::ErrorStatus(status, _) => *status,
    };
    let line = text.trim_end().replace('\n', " ");
    let as_json = |json: Value| ok("application/json", body::from_bytes(json.to_string()));
    let mut reply = match format {
        ErrorFormat::Text => ok("text/plain; charset=utf-8", body::from_bytes(text)),
        ErrorFormat::Json => as_json(json!({ "error": line })),
        ErrorFormat::Registry => {
            as_json(json!({ "errors": [{ "code": registry_code(status), "message": line }] }))
        }
    };
    *reply.status_mut() = status;
    reply
}

fn registry_code(status: StatusCode) -> &'static str {
    match status {
        StatusCode::FORBIDDEN => "DENIED",
        StatusCode::NOT_FOUND => "MANIFEST_UNKNOWN",
        StatusCode::TOO_MANY_REQUESTS => "TOOMANYREQUESTS",
        _ => "UNKNOWN",
    }
}

fn next_step(refusal: &Refusal, sandbox_name: &str) -> String {
    match refusal.advice() {
        Some("--packages") => "The user can start the sandbox again with --packages.".into(),
        Some(flag) if flag.starts_with("--") => {
            let arguments = flag.trim_start_matches("--allow ");
            format!(
                "The user can allow it from outside: cofferdam allow -s {sandbox_name} {arguments}"
            )
        }
        Some(setting) => format!("The user can allow it in cofferdam's config: {setting}"),
        None => "Trying again will not help. Tell the user if you need it.".into(),
    }
}
