//! The routes that work in one sandbox, which need its token.

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::StatusCode;

use super::{files, processes, transfers, watching};
use crate::{
    error::{ApiError, Result},
    http::{
        call::{Call, Head},
        reply::Reply,
    },
    sandboxes::served::Served,
};

pub(super) fn route(served: &Served, call: &mut Call) -> Result<Reply> {
    let method = call.head.0.method.clone();
    let path = call.head.path().to_owned();
    // Asking whether it runs must not be what resumes it.
    let session = served.session(path != "/health")?;
    let user = user_of(&call.head);
    // Users are only pretended, so the one who is named makes no difference to a file.
    session.defaults.other_user(user.as_deref())?;

    let outcome = match (method.as_str(), path.as_str()) {
        ("GET", "/health") => Ok(Reply::empty(StatusCode::NO_CONTENT)),
        ("GET", "/files") => transfers::download(&session, &call.head),
        ("POST", "/files") => transfers::upload(&session, call),

        ("POST", "/process.Process/Start") => processes::start(&session, user.as_deref(), call),
        ("POST", "/process.Process/Connect") => processes::connect(&session, call),
        ("POST", "/process.Process/List") => processes::list(&session),
        ("POST", "/process.Process/SendInput") => processes::send_input(&session, call),
        ("POST", "/process.Process/StreamInput") => processes::stream_input(&session, call),
        ("POST", "/process.Process/CloseStdin") => processes::close_input(&session, call),
        ("POST", "/process.Process/SendSignal") => processes::send_signal(&session, call),
        ("POST", "/process.Process/Update") => processes::resize(&session, call),

        ("POST", "/filesystem.Filesystem/Stat") => files::stat(&session, call),
        ("POST", "/filesystem.Filesystem/ListDir") => files::list(&session, call),
        ("POST", "/filesystem.Filesystem/MakeDir") => files::create_folder(&session, call),
        ("POST", "/filesystem.Filesystem/Move") => files::rename(&session, call),
        ("POST", "/filesystem.Filesystem/Remove") => files::remove(&session, call),
        ("POST", "/filesystem.Filesystem/WatchDir") => watching::stream(&session, call),
        ("POST", "/filesystem.Filesystem/CreateWatcher") => watching::create(&session, call),
        ("POST", "/filesystem.Filesystem/GetWatcherEvents") => watching::poll(&session, call),
        ("POST", "/filesystem.Filesystem/RemoveWatcher") => watching::remove(&session, call),
        _ => Err(ApiError::unsupported(format!("{method} {path} in a sandbox"))),
    };
    outcome.map_err(|error| session.explain(error))
}

/// Returns the user that a request names: in its query, or as a login with no password.
fn user_of(head: &Head) -> Option<String> {
    let in_login = || {
        let login = STANDARD.decode(head.header("authorization")?.strip_prefix("Basic ")?).ok()?;
        Some(String::from_utf8_lossy(&login).split(':').next()?.to_owned())
    };
    head.query("username").or_else(in_login).filter(|user| !user.is_empty())
}
