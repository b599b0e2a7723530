//! Reports changes in a sandbox's folder: in a stream, or to a client that polls.

use std::{sync::Arc, time::Duration};

use common::locked;
use sandbox::FileEventKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::descriptions::entry_at;
use crate::{
    error::{ApiError, Result},
    http::{
        call::Call,
        connect::{self, CHECK_INTERVAL, first_message},
        reply::Reply,
    },
    sandboxes::{
        record::new_id,
        session::{Session, Watch},
    },
};

const MAX_POLLED_WATCHES: usize = 32;
const MAX_EVENTS_PER_POLL: usize = 10_000;
/// Long enough for an event that has happened to arrive from inside.
const POLL_WAIT: Duration = Duration::from_millis(10);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WatchRequest {
    path: String,
    recursive: bool,
    include_entry: bool,
    watcher_id: String,
}

pub(super) fn stream(session: &Arc<Session>, call: &mut Call) -> Result<Reply> {
    let mut watch = begin(session, &first_message(&mut call.body)?)?;
    let session = session.clone();
    Ok(connect::stream(move |messages| {
        messages.send(&json!({ "start": {} }))?;
        loop {
            match next_event(&session, &mut watch, CHECK_INTERVAL)? {
                Some(event) => messages.send(&json!({ "filesystem": event }))?,
                None => messages.idle(&json!({ "keepalive": {} }))?,
            }
        }
    }))
}

pub(super) fn create(session: &Session, call: &mut Call) -> Result<Reply> {
    let request = call.json()?;
    let mut watches = locked(&session.watches);
    if watches.len() >= MAX_POLLED_WATCHES {
        let message = format!("a sandbox may have {MAX_POLLED_WATCHES} watchers; stop one");
        return Err(ApiError::too_many(message));
    }
    let id = new_id()?;
    watches.insert(id.to_string(), begin(session, &request)?);
    Ok(Reply::ok(&json!({ "watcherId": id })))
}

pub(super) fn poll(session: &Session, call: &mut Call) -> Result<Reply> {
    let id = call.json::<WatchRequest>()?.watcher_id;
    let mut watches = locked(&session.watches);
    let watch = watches.get_mut(&id).ok_or_else(no_such_watcher)?;
    let mut events = Vec::new();
    // Only the first is waited for, or a busy folder would keep the reply back.
    let mut wait = POLL_WAIT;
    while events.len() < MAX_EVENTS_PER_POLL
        && let Some(event) = next_event(session, watch, std::mem::take(&mut wait))?
    {
        events.push(event);
    }
    Ok(Reply::ok(&json!({ "events": events })))
}

pub(super) fn remove(session: &Session, call: &mut Call) -> Result<Reply> {
    let id = call.json::<WatchRequest>()?.watcher_id;
    locked(&session.watches).remove(&id).ok_or_else(no_such_watcher)?;
    Ok(Reply::ok(&json!({})))
}

fn begin(session: &Session, request: &WatchRequest) -> Result<Watch> {
    let folder = session.defaults.resolve(&request.path)?;
    let watcher = session.sandbox.watch(&folder, request.recursive)?;
    Ok(Watch { watcher, folder, includes_entry: request.include_entry })
}

fn next_event(session: &Session, watch: &mut Watch, wait: Duration) -> Result<Option<Value>> {
    let event = watch.watcher.next_event(Some(wait));
    let Some(event) = event.map_err(|error| session.explain(error.into()))? else {
        return Ok(None);
    };
    let kind = match event.kind {
        FileEventKind::Created => "EVENT_TYPE_CREATE",
        FileEventKind::Removed => "EVENT_TYPE_REMOVE",
        FileEventKind::Renamed => "EVENT_TYPE_RENAME",
        FileEventKind::Attributes => "EVENT_TYPE_CHMOD",
        _ => "EVENT_TYPE_WRITE",
    };
    let mut description = json!({ "name": event.path.to_string_lossy(), "type": kind });
    // The file may have gone by now.
    if watch.includes_entry
        && let Ok(entry) = entry_at(session, &watch.folder.join(&event.path))
    {
        description["entry"] = entry;
    }
    Ok(Some(description))
}

fn no_such_watcher() -> ApiError {
    ApiError::not_found("there is no such watcher; it was stopped, or the sandbox has restarted")
}
