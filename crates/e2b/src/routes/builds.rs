//! Builds a template in the four stages that clients use: request, upload, begin and poll.

use std::{io, sync::Arc, thread};

use common::{Context, locked};
use hyper::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::descriptions::timestamp;
use crate::{
    error::{ApiError, Result},
    http::{
        call::{Call, Head},
        reply::Reply,
    },
    keys::Scope,
    sandboxes::{recipe::BASE_TEMPLATE, record::new_id},
    service::Service,
    templates::{
        build::{Build, Definition, Status, permitted_image},
        store::{MAX_TEMPLATES, Origin, id_of},
    },
};

/// The image that clients name when a template names none. It stands for the template `base`.
const DEFAULT_IMAGE: &str = "e2bdev/base";
const MAX_HASH_BYTES: usize = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewBuild {
    #[serde(alias = "alias")]
    name: String,
    tags: Option<Vec<String>>,
    cpu_count: Option<u32>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u64>,
}

pub(super) fn request(service: &Service, call: &mut Call) -> Result<Reply> {
    let NewBuild { name, tags, cpu_count, memory_mb } = call.json()?;
    if tags.is_some_and(|tags| !tags.is_empty()) {
        return Err(ApiError::unsupported("a list of tags, only a name such as `app:v1`"));
    }
    service.templates.check_new_name(&name)?;
    let (id, build_id) = (id_of(&name), new_id()?);
    let reply = json!({
        "templateID": id,
        "buildID": build_id,
        "names": [name],
        "aliases": [name],
        "tags": [],
        "public": false,
    });

    let is_building = |build: &Arc<Build>| locked(&build.progress).status == Status::Building;
    let mut builds = locked(&service.builds);
    if builds.get(&id).is_some_and(is_building) {
        return Err(ApiError::conflict(format!("the template {name} is being built already")));
    }
    if builds.len() >= MAX_TEMPLATES {
        builds.retain(|_, build| is_building(build));
    }
    let build =
        Build { id: build_id, name, memory_mb, cpus: cpu_count, progress: Default::default() };
    builds.insert(id, build.into());
    Ok(Reply::json(StatusCode::ACCEPTED, &reply))
}

/// Clients send no key with an upload, so its URL has a token of its own.
pub(super) fn upload_link(service: &Service, id: &str, hash: &str, call: &Call) -> Result<Reply> {
    if hash.len() > MAX_HASH_BYTES || !hash.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(ApiError::invalid("the files' hash must be letters and digits"));
    }
    let build = locked(&service.builds).get(id).cloned().ok_or_else(no_such_build)?;
    let subject = format!("{}/{hash}", build.id);
    let token = service.host.keys.token(Scope::Upload, &subject);
    // A proxy in front of the server may be what speaks TLS.
    let is_forwarded = call.head.header("x-forwarded-proto") == Some("https");
    let scheme = if is_forwarded { "https" } else { service.scheme };
    let url = format!("{scheme}://{}/uploads/{subject}?token={token}", call.head.authority());
    Ok(Reply::json(StatusCode::CREATED, &json!({ "present": false, "url": url })))
}

pub(super) fn upload(service: &Service, build: &str, hash: &str, call: &mut Call) -> Result<Reply> {
    let found = locked(&service.builds).values().find(|it| it.id.as_str() == build).cloned();
    let build = found.ok_or_else(no_such_build)?;
    drop(build.waiting()?);
    let mut archive = tempfile::tempfile_in(service.host.launcher.context.dirs.state())?;
    io::copy(&mut call.body, &mut archive)?;
    build.add_upload(hash, archive)?;
    Ok(Reply::empty(StatusCode::OK))
}

pub(super) fn begin(
    service: &Arc<Service>,
    id: &str,
    build: &str,
    call: &mut Call,
) -> Result<Reply> {
    let build = find(service, id, build)?;
    let definition: Definition = call.json()?;
    let mut origin = origin_of(service, &definition)?;
    origin.recipe.memory_mb = build.memory_mb.or(origin.recipe.memory_mb);
    origin.recipe.cpus = build.cpus.or(origin.recipe.cpus);
    service.host.launcher.check_size(&origin.recipe)?;
    let place = service.sandboxes.take_place()?;

    let mut progress = build.waiting()?;
    let (service, running) = (service.clone(), build.clone());
    let run = move || {
        let status = running.run(&service.host, &service.templates, origin, &definition);
        // A client that hears of the end may need the place at once.
        drop(place);
        locked(&running.progress).status = status;
    };
    thread::Builder::new().name("build".into()).spawn(run).cannot("start the build")?;
    progress.status = Status::Building;
    Ok(Reply::empty(StatusCode::ACCEPTED))
}

pub(super) fn status(service: &Service, id: &str, build: &str, head: &Head) -> Result<Reply> {
    let build = find(service, id, build)?;
    let offset = head.number("logsOffset")?.unwrap_or(0) as usize;
    let progress = locked(&build.progress);
    let mut entries = Vec::new();
    for (time, text) in progress.log.iter().skip(offset) {
        entries.push(json!({ "timestamp": timestamp(*time), "level": "info", "message": text }));
    }
    let mut reply =
        json!({ "templateID": id, "buildID": build.id, "logs": [], "logEntries": entries });
    let word = match &progress.status {
        Status::Waiting => "waiting",
        Status::Building => "building",
        Status::Ready => "ready",
        Status::Failed(message) => {
            reply["reason"] = json!({ "message": message });
            "error"
        }
    };
    reply["status"] = word.into();
    Ok(Reply::ok(&reply))
}

fn origin_of(service: &Service, definition: &Definition) -> Result<Origin> {
    if definition.from_image_registry.is_some() {
        return Err(ApiError::unsupported("a client's login to a registry, only the server's own"));
    }
    if let Some(template) = &definition.from_template {
        return service.templates.origin(template);
    }
    let mut origin = service.templates.origin(BASE_TEMPLATE)?;
    if let Some(image) = &definition.from_image
        && image.strip_suffix(":latest").unwrap_or(image) != DEFAULT_IMAGE
    {
        origin.recipe.image = Some(permitted_image(image, &service.template_images)?);
    }
    Ok(origin)
}

fn find(service: &Service, template: &str, build: &str) -> Result<Arc<Build>> {
    let latest = locked(&service.builds).get(template).cloned();
    latest.filter(|latest| latest.id.as_str() == build).ok_or_else(no_such_build)
}

fn no_such_build() -> ApiError {
    ApiError::not_found("the build was not found; a later one or a restart has replaced it")
}
