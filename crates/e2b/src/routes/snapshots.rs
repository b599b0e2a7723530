//! Saves a sandbox's files as a template, and lists such snapshots.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::{page, position};
use crate::{
    error::{ApiError, Result},
    http::{
        call::{Call, Head},
        reply::Reply,
    },
    sandboxes::record::new_id,
    service::Service,
    templates::store::{Template, id_of},
};

#[derive(Deserialize)]
struct NewSnapshot {
    name: Option<String>,
    memory: Option<bool>,
}

pub(super) fn create(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    let request: NewSnapshot = call.json()?;
    if request.memory == Some(true) {
        return Err(ApiError::unsupported("a snapshot of memory, only one of files"));
    }
    let record = service.sandboxes.get(id)?.current_record()?;
    let copy = new_id()?;
    let name = request.name.unwrap_or_else(|| copy.to_string());
    service.templates.check_new_name(&name)?;
    let description = describe(&name);
    let template = Template {
        name,
        sandbox: copy.clone(),
        recipe: record.recipe,
        variables: record.variables,
        snapshot_of: Some(record.id.clone()),
        finished: None,
    };
    service.templates.add(template, |_| service.host.launcher.copy(&record.id, &copy))?;
    Ok(Reply::json(StatusCode::CREATED, &description))
}

pub(super) fn list(service: &Service, head: &Head) -> Result<Reply> {
    let (sandbox, name) = (head.query("sandboxID"), head.query("name"));
    let mut items = Vec::new();
    for template in service.templates.all() {
        let Some(original) = &template.snapshot_of else { continue };
        let id = id_of(&template.name);
        if sandbox.as_ref().is_none_or(|sandbox| sandbox == original.as_str())
            && name.as_ref().is_none_or(|name| id_of(name) == id || *name == id)
        {
            let finished = template.finished.unwrap_or_default();
            items.push((position(finished, &id), describe(&template.name)));
        }
    }
    page(head, items)
}

fn describe(name: &str) -> Value {
    json!({ "snapshotID": id_of(name), "names": [name] })
}
