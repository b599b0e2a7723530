//! Lists sandboxes, and divides any listing into pages.

use std::time::Duration;

use common::time::from_millis;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::descriptions::{listed, state_of};
use crate::{
    error::{ApiError, Result},
    http::{call::Head, reply::Reply},
    sandboxes::record::ServedRecord,
    service::Service,
    templates::store::id_of,
};

const MAX_PAGE: usize = 100;

pub(super) fn sandboxes(service: &Service, head: &Head) -> Result<Reply> {
    let metadata = metadata_filter(&head.query("metadata").unwrap_or_default());
    let states = head.queries("state").join(",");
    let template = head.query("template");
    let after = head.query("startedAfter").map(|text| parse_time(&text)).transpose()?;
    let is_wanted = |record: &ServedRecord| {
        let is_template = |name: &String| [name, &id_of(name)].contains(&&id_of(&record.template));
        metadata.iter().all(|(key, value)| record.metadata.get(key) == Some(value))
            && (states.is_empty() || states.split(',').any(|state| state == state_of(record)))
            && template.as_ref().is_none_or(is_template)
            && after.is_none_or(|after| from_millis(record.started) >= after)
    };
    let mut items = Vec::new();
    for record in service.sandboxes.all().iter().map(|served| served.record()).filter(is_wanted) {
        items.push((position(record.started, record.id.as_str()), listed(&record)));
    }
    page(head, items)
}

/// Returns where something stands in a listing. It also says where a page ends, even if the thing
/// has gone by the time that the next page is read.
pub(super) fn position(millis: u64, id: &str) -> String {
    format!("{millis:016}-{id}")
}

/// Answers with one page of items, each of which has its position. The newest come first by default.
pub(super) fn page(head: &Head, mut items: Vec<(String, Value)>) -> Result<Reply> {
    let limit = head.number("limit")?.map_or(MAX_PAGE, |limit| (limit as usize).clamp(1, MAX_PAGE));
    let is_ascending = head.query("order").is_some_and(|order| order == "asc");
    let compare = |a: &String, b: &String| if is_ascending { a.cmp(b) } else { b.cmp(a) };
    items.sort_by(|(a, _), (b, _)| compare(a, b));
    if let Some(last_seen) = head.query("nextToken") {
        items.retain(|(position, _)| compare(position, &last_seen).is_gt());
    }
    let next_token = (items.len() > limit).then(|| items[limit - 1].0.clone());
    let reply = Reply::ok(&items.into_iter().take(limit).map(|(_, item)| item).collect());
    Ok(match next_token {
        Some(token) => reply.header("x-next-token", &token),
        None => reply,
    })
}

/// The filter is a query of its own, in which clients have encoded each key and value once more.
fn metadata_filter(text: &str) -> Vec<(String, String)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = url::form_urlencoded::parse(text.as_bytes());
    pairs.map(|(key, value)| (decode(&key), decode(&value))).collect()
}

/// Parses a time in RFC 3339, in any zone.
fn parse_time(text: &str) -> Result<std::time::SystemTime> {
    let parse = || {
        if text.ends_with('Z') {
            return humantime::parse_rfc3339(text).ok();
        }
        let (local, zone) = text.split_at(text.rfind(['+', '-'])?);
        let local = humantime::parse_rfc3339_weak(local).ok()?;
        let (hours, minutes) = zone[1..].split_once(':')?;
        let minutes =
            u64::from(hours.parse::<u8>().ok()?) * 60 + u64::from(minutes.parse::<u8>().ok()?);
        let offset = Duration::from_secs(minutes * 60);
        if zone.starts_with('+') { local.checked_sub(offset) } else { local.checked_add(offset) }
    };
    parse().ok_or_else(|| ApiError::invalid("`startedAfter` must be a time in RFC 3339"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_is_the_same_in_every_zone() {
        for text in
            ["1970-01-02T00:00:00.5Z", "1970-01-02T05:30:00.5+05:30", "1970-01-01T22:00:00.5-02:00"]
        {
            assert_eq!(parse_time(text).unwrap(), from_millis(86_400_500), "{text}");
        }
        for text in ["", "yesterday", "1970-01-02", "1970-01-02T00:00:00+"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
