//! Describes, pauses, resumes and kills a sandbox, and sets its time-outs.

use hyper::StatusCode;
use serde::Deserialize;

use super::descriptions::detailed;
use crate::{
    error::{ApiError, Result},
    http::{call::Call, reply::Reply},
    sandboxes::served::Processes,
    service::Service,
};

const DEFAULT_TIMEOUT_SECONDS: u64 = 300;

/// The fields of all these requests.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    timeout: Option<u64>,
    /// Whether the processes are to be kept.
    memory: Option<bool>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u64>,
    cpu_count: Option<u32>,
    paused_retention_seconds: Option<u64>,
}

impl Change {
    fn processes(&self) -> Processes {
        if self.memory == Some(false) { Processes::End } else { Processes::Keep }
    }
}

/// Returns the time-out, in seconds, that a client has asked for or gets by default.
pub(super) fn checked_timeout(service: &Service, asked: Option<u64>) -> Result<u64> {
    let most = service.limits.timeout.as_secs();
    match asked {
        Some(asked) if asked > most => Err(ApiError::forbidden(format!(
            "the server allows a time-out of {most} seconds at most; --max-timeout raises it"
        ))),
        Some(asked) => Ok(asked),
        None => Ok(DEFAULT_TIMEOUT_SECONDS.min(most)),
    }
}

pub(super) fn describe(service: &Service, id: &str) -> Result<Reply> {
    Ok(Reply::ok(&detailed(service, &service.sandboxes.get(id)?.current_record()?)))
}

pub(super) fn kill(service: &Service, id: &str) -> Result<Reply> {
    service.sandboxes.get(id)?.kill("killed")?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn set_timeout(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    let timeout = checked_timeout(service, call.json::<Change>()?.timeout)?;
    service.sandboxes.get(id)?.update(|record| record.set_timeout(timeout))?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn retain(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    let retention = call.json::<Change>()?.paused_retention_seconds;
    service.sandboxes.get(id)?.update(|record| record.retention = retention)?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn pause(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    service.sandboxes.get(id)?.pause(call.json::<Change>()?.processes())?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn connect(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    let change: Change = call.json()?;
    if change.memory_mb.is_some() || change.cpu_count.is_some() {
        return Err(ApiError::unsupported("a change of memory or CPUs on resuming"));
    }
    let served = service.sandboxes.get(id)?;
    let was_paused =
        served.connect(checked_timeout(service, change.timeout)?, change.processes())?;
    let status = if was_paused { StatusCode::CREATED } else { StatusCode::OK };
    Ok(Reply::json(status, &detailed(service, &served.record())))
}
