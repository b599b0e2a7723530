//! Lists, describes and removes templates: the user's own, and those that clients have built.

use hyper::StatusCode;
use serde_json::{Value, json};

use super::{
    descriptions::{ENVD_VERSION, timestamp},
    listing::{page, position},
};
use crate::{
    error::Result,
    http::{call::Head, reply::Reply},
    sandboxes::{
        launcher::resources_of,
        recipe::{BASE_TEMPLATE, Recipe},
    },
    service::Service,
    templates::store::{id_of, no_such_template},
};

/// What all templates have in common.
struct Summary {
    name: String,
    build: String,
    recipe: Recipe,
    /// When it was built. That is 0 for one of the user's own.
    finished: u64,
}

pub(super) fn list(service: &Service, head: &Head) -> Result<Reply> {
    let built = service.templates.all().into_iter().filter(|it| it.snapshot_of.is_none());
    let own = service.host.launcher.template_names().map(String::from);
    let mut items = Vec::new();
    for name in own.chain(built.map(|template| template.name)) {
        let summary = find(service, &name)?;
        items.push((position(summary.finished, &id_of(&name)), description(service, &summary)?));
    }
    page(head, items)
}

pub(super) fn find_alias(service: &Service, name: &str) -> Result<Reply> {
    Ok(Reply::ok(&json!({ "templateID": id_of(&find(service, name)?.name), "public": false })))
}

pub(super) fn describe(service: &Service, name: &str) -> Result<Reply> {
    Ok(Reply::ok(&description(service, &find(service, name)?)?))
}

pub(super) fn remove(service: &Service, name: &str) -> Result<Reply> {
    service.templates.remove(name)?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

fn find(service: &Service, name: &str) -> Result<Summary> {
    if let Some(own) = service.templates.find_own(name) {
        let recipe = Recipe::on_base(own);
        return Ok(Summary { name: own.into(), build: id_of(own), recipe, finished: 0 });
    }
    let template = service.templates.find(name).ok_or_else(|| no_such_template(name))?;
    Ok(Summary {
        name: template.name,
        build: template.sandbox.to_string(),
        recipe: template.recipe,
        finished: template.finished.unwrap_or_default(),
    })
}

/// The server keeps only a template's latest build, and no count of its sandboxes.
fn description(service: &Service, template: &Summary) -> Result<Value> {
    let Summary { name, build, recipe, finished } = template;
    let most = resources_of(&service.host.launcher.policy_of(&recipe.base)?);
    Ok(json!({
        "templateID": id_of(name),
        "buildID": build,
        "names": [name],
        "aliases": [name],
        "public": false,
        "isDefault": name == BASE_TEMPLATE,
        "buildStatus": "ready",
        "envdVersion": ENVD_VERSION,
        "cpuCount": recipe.cpus.unwrap_or(most.cpus),
        "memoryMB": recipe.memory_mb.unwrap_or(most.memory_mb),
        "diskSizeMB": most.disk_mb,
        "createdAt": timestamp(*finished),
        "updatedAt": timestamp(*finished),
        "createdBy": null,
        "lastSpawnedAt": null,
        "spawnCount": 0,
        "buildCount": 1,
    }))
}
