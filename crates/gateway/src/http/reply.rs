//! The replies that the gateway writes itself.

use ecosystems::clients::json_error_headers;
use hyper::{
    HeaderMap, Response, StatusCode,
    header::{self, HeaderValue},
};
use policy::Refusal;

use crate::{
    body::{self, Body},
    failure::Failure,
};

/// A reply for the client in the sandbox.
pub(crate) type Reply = Response<Body>;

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
pub(super) fn error(failure: &Failure, text: String, request_headers: &HeaderMap) -> Reply {
    // Some package managers show an error's body only if it is JSON.
    let wants_json = json_error_headers().any(|name| request_headers.contains_key(name));
    let mut reply = if wants_json {
        let json = serde_json::json!({ "error": text.trim_end().replace('\n', " ") });
        ok("application/json", body::from_bytes(json.to_string()))
    } else {
        ok("text/plain; charset=utf-8", body::from_bytes(text))
    };
    *reply.status_mut() = match failure {
        Failure::Refused(_) => StatusCode::FORBIDDEN,
        Failure::Unreachable(_) | Failure::UntrustedCertificate { .. } => StatusCode::BAD_GATEWAY,
        // A 401 would make the client ask for a password.
        Failure::ErrorStatus(StatusCode::UNAUTHORIZED, _) => StatusCode::FORBIDDEN,
        Failure::ErrorStatus(status, _) => *status,
    };
    reply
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
