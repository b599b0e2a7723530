//! The server's own routes, which need its key.

use std::sync::Arc;

use hyper::StatusCode;
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{builds, creation, life_cycle, listing, network, snapshots, templates};
use crate::{
    error::{ApiError, Result},
    http::{call::Call, reply::Reply},
    service::Service,
};

pub(super) fn route(service: &Arc<Service>, call: &mut Call) -> Result<Reply> {
    let method = call.head.0.method.clone();
    let path = call.head.path().to_owned();
    let decoded = path.split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy());
    let decoded: Vec<_> = decoded.collect();
    let parts: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
    // Where a route has several versions, the later ones only add fields.
    let parts = match &parts[..] {
        ["v2" | "v3", rest @ ..] => rest,
        all => all,
    };
    let unsupported = || Err(ApiError::unsupported(format!("{method} {path}")));
    match (method.as_str(), parts) {
        ("GET", ["health"]) => Ok(Reply::ok(&json!({ "status": "ok" }))),
        ("GET", ["metrics"]) => {
            let text = service.host.metrics.to_text(&service.sandboxes.census());
            Ok(Reply::whole(StatusCode::OK, "text/plain; version=0.0.4", text.into_bytes()))
        }
        (_, ["sandboxes", "metrics"] | ["templates", "tags"]) => unsupported(),

        ("POST", ["sandboxes"]) => creation::create(service, call),
        ("GET", ["sandboxes"]) => listing::sandboxes(service, &call.head),
        ("GET", ["sandboxes", id]) => life_cycle::describe(service, id),
        ("DELETE", ["sandboxes", id]) => life_cycle::kill(service, id),
        ("POST", ["sandboxes", id, "timeout"]) => life_cycle::set_timeout(service, id, call),
        ("POST", ["sandboxes", id, "pause"]) => life_cycle::pause(service, id, call),
        ("POST", ["sandboxes", id, "connect"]) => life_cycle::connect(service, id, call),
        ("PUT", ["sandboxes", id, "paused-retention"]) => life_cycle::retain(service, id, call),
        ("PUT", ["sandboxes", id, "network"]) => network::update(service, id, call),
        ("POST", ["sandboxes", id, "fork"]) => creation::fork(service, id, call),
        ("POST", ["sandboxes", id, "snapshots"]) => snapshots::create(service, id, call),
        ("GET", ["snapshots"]) => snapshots::list(service, &call.head),

        ("GET", ["templates"]) => templates::list(service, &call.head),
        ("GET", ["templates", "aliases", name]) => templates::find_alias(service, name),
        ("GET", ["templates", name]) => templates::describe(service, name),
        ("DELETE", ["templates", name]) => templates::remove(service, name),
        ("POST", ["templates"]) => builds::request(service, call),
        ("GET", ["templates", id, "files", hash]) => builds::upload_link(service, id, hash, call),
        ("POST", ["templates", id, "builds", build]) => builds::begin(service, id, build, call),
        ("GET", ["templates", id, "builds", build, "status"]) => {
            builds::status(service, id, build, &call.head)
        }
        _ => unsupported(),
    }
}
