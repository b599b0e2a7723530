//! Reads what a client asks of a sandbox's network, when it is created or later.

use std::collections::BTreeMap;

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::{ApiError, Result},
    http::{call::Call, reply::Reply},
    sandboxes::narrowing::Narrowing,
    service::Service,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Network {
    #[serde(rename = "allow_internet_access")]
    has_internet: Option<bool>,
    allow_out: Vec<String>,
    deny_out: Vec<String>,
    allow_public_traffic: bool,
    /// Ports are always reached on the sandbox's loopback.
    #[serde(rename = "exposeLocalhostPorts")]
    _exposes_loopback: bool,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

pub(super) fn update(service: &Service, id: &str, call: &mut Call) -> Result<Reply> {
    service.sandboxes.get(id)?.narrow(narrowing(None, call.json()?)?)?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn narrowing(has_internet: Option<bool>, network: Network) -> Result<Narrowing> {
    refuse_others(&network.others)?;
    if network.allow_public_traffic {
        return Err(ApiError::forbidden(
            "no port of a sandbox is public; send its traffic access token with each request",
        ));
    }
    let has_internet = has_internet.or(network.has_internet);
    let narrowing = Narrowing { has_internet, allow: network.allow_out, deny: network.deny_out };
    narrowing.to_layer()?;
    Ok(narrowing)
}

/// An option that we do not know might be a restriction, so it is never just ignored.
pub(super) fn refuse_others(options: &BTreeMap<String, Value>) -> Result<()> {
    let unset = [Value::Null, json!([]), json!({})];
    match options.iter().find(|(_, value)| !unset.contains(value)) {
        Some((name, _)) => Err(ApiError::unsupported(format!("the option `{name}`"))),
        None => Ok(()),
    }
}
