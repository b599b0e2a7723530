//! Creates sandboxes: from a template, or as forks of another.

use std::collections::BTreeMap;

use common::time::now_millis;
use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    descriptions::detailed,
    life_cycle::checked_timeout,
    network::{Network, narrowing, refuse_others},
};
use crate::{
    error::{ApiError, Result},
    http::{call::Call, reply::Reply},
    keys::Variables,
    sandboxes::{
        recipe::BASE_TEMPLATE,
        record::{OnTimeout, Resources, ServedRecord, new_id},
        session::check_variables,
    },
    service::Service,
};

const MAX_FORKS: usize = 100;
/// The most that a sandbox's metadata may hold, and its variables. The server keeps both in memory.
const MAX_MAP_BYTES: usize = 128 << 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NewSandbox {
    #[serde(rename = "templateID")]
    template: Option<String>,
    timeout: Option<u64>,
    cpu_count: Option<u32>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u64>,
    auto_pause: Option<bool>,
    auto_pause_memory: Option<bool>,
    auto_resume: Option<Switch>,
    paused_retention_seconds: Option<u64>,
    #[serde(rename = "allow_internet_access")]
    has_internet: Option<bool>,
    network: Option<Network>,
    metadata: Option<BTreeMap<String, String>>,
    env_vars: Option<Variables>,
    /// Every sandbox needs its token, whatever this says.
    #[serde(rename = "secure")]
    _secure: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Switch {
    enabled: bool,
}

#[derive(Deserialize)]
struct NewForks {
    timeout: Option<u64>,
    count: Option<usize>,
}

pub(super) fn create(service: &Service, call: &mut Call) -> Result<Reply> {
    let request: NewSandbox = call.json()?;
    refuse_others(&request.others)?;
    let template = request.template.unwrap_or_else(|| BASE_TEMPLATE.into());
    let mut origin = service.templates.origin(&template)?;
    origin.recipe.memory_mb = request.memory_mb.or(origin.recipe.memory_mb);
    origin.recipe.cpus = request.cpu_count.or(origin.recipe.cpus);
    service.host.launcher.check_size(&origin.recipe)?;
    origin.variables.extend(bounded("variables", request.env_vars)?);
    check_variables(&origin.variables)?;

    let on_timeout = match (request.auto_pause, request.auto_pause_memory) {
        (Some(true), Some(false)) => OnTimeout::Stop,
        (Some(true), _) => OnTimeout::Suspend,
        _ => OnTimeout::Kill,
    };
    let timeout = checked_timeout(service, request.timeout)?;
    let started = now_millis();
    let record = ServedRecord {
        id: new_id()?,
        template,
        recipe: origin.recipe,
        narrowing: narrowing(request.has_internet, request.network.unwrap_or_default())?,
        variables: service.host.keys.seal(&origin.variables)?,
        metadata: bounded("metadata", request.metadata)?,
        idempotency_key: call.head.header("idempotency-key").map(String::from),
        size: Resources::default(),
        started,
        ends: started,
        timeout,
        on_timeout,
        resumes_itself: request.auto_resume.is_some_and(|switch| switch.enabled),
        paused: None,
        retention: request.paused_retention_seconds,
    };
    let served = service.sandboxes.create(record, origin.sandbox.as_ref())?;
    Ok(Reply::json(StatusCode::CREATED, &detailed(service, &served.record())))
}

/// Each fork has the files and settings of the original, and none of its processes.
pub(super) fn fork(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    let request: NewForks = call.json()?;
    let timeout = checked_timeout(service, request.timeout)?;
    let count = request.count.unwrap_or(1);
    if !(1..=MAX_FORKS).contains(&count) {
        return Err(ApiError::invalid(format!("`count` must be from 1 to {MAX_FORKS}")));
    }
    let original = service.sandboxes.get(id)?.current_record()?;
    let mut results = Vec::new();
    for _ in 0..count {
        let mut record = original.clone();
        record.id = new_id()?;
        record.idempotency_key = None;
        record.started = now_millis();
        record.run_for(timeout);
        results.push(match service.sandboxes.create(record, Some(&original.id)) {
            Ok(fork) => json!({ "sandbox": detailed(service, &fork.record()) }),
            Err(error) => {
                json!({ "error": { "code": error.status.as_u16(), "message": error.message } })
            }
        });
    }
    Ok(Reply::json(StatusCode::CREATED, &results.into()))
}

fn bounded(what: &str, map: Option<BTreeMap<String, String>>) -> Result<BTreeMap<String, String>> {
    let map = map.unwrap_or_default();
    if map.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_MAP_BYTES {
        let kib = MAX_MAP_BYTES >> 10;
        return Err(ApiError::invalid(format!("a sandbox's {what} may hold {kib} KiB at most")));
    }
    Ok(map)
}
