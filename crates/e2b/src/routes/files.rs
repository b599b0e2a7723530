//! Describes, lists, moves and removes a sandbox's files.

use std::path::Path;

use sandbox::ErrorKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::descriptions;
use crate::{
    error::{ApiError, Result},
    http::{call::Call, reply::Reply},
    sandboxes::session::Session,
};

const MAX_LISTED: usize = 50_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileRequest {
    #[serde(alias = "source")]
    path: String,
    destination: String,
    depth: u32,
}

pub(super) fn stat(session: &Session, call: &mut Call) -> Result<Reply> {
    reply_with_entry(session, &session.defaults.resolve(&call.json::<FileRequest>()?.path)?)
}

pub(super) fn list(session: &Session, call: &mut Call) -> Result<Reply> {
    let request: FileRequest = call.json()?;
    let mut entries = Vec::new();
    let mut folders = vec![(session.defaults.resolve(&request.path)?, 1)];
    while let Some((folder, depth)) = folders.pop() {
        let listing = match session.sandbox.list(&folder) {
            // A folder further down may be closed to us, or have gone meanwhile.
            Err(error) if depth > 1 && is_absent_or_closed(&error) => continue,
            listing => listing?,
        };
        if entries.len() + listing.len() > MAX_LISTED {
            let message = format!("there are over {MAX_LISTED} entries; list less deeply");
            return Err(ApiError::invalid(message));
        }
        for entry in listing {
            let path = folder.join(&entry.name);
            if entry.kind == "folder" && depth < request.depth {
                folders.push((path.clone(), depth + 1));
            }
            entries.push((path, entry));
        }
    }
    entries.sort_by(|(a, _), (b, _)| a.cmp(b));
    let entries: Value = entries.iter().map(|(path, it)| descriptions::entry(path, it)).collect();
    Ok(Reply::ok(&json!({ "entries": entries })))
}

pub(super) fn create_folder(session: &Session, call: &mut Call) -> Result<Reply> {
    let path = session.defaults.resolve(&call.json::<FileRequest>()?.path)?;
    match session.sandbox.create_folder(&path) {
        Ok(true) => reply_with_entry(session, &path),
        Ok(false) => Err(ApiError::conflict(format!("{} exists already", path.display()))),
        // Clients take a conflict to mean that the folder is there.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(ApiError::invalid(error.cause))
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) fn rename(session: &Session, call: &mut Call) -> Result<Reply> {
    let request: FileRequest = call.json()?;
    let source = session.defaults.resolve(&request.path)?;
    let destination = session.defaults.resolve(&request.destination)?;
    session.sandbox.rename(&source, &destination)?;
    reply_with_entry(session, &destination)
}

/// It is no error if nothing is there.
pub(super) fn remove(session: &Session, call: &mut Call) -> Result<Reply> {
    let path = call.json::<FileRequest>()?.path;
    if path.is_empty() {
        return Err(ApiError::invalid("the path to remove is empty"));
    }
    match session.sandbox.remove(session.defaults.resolve(&path)?) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(Reply::ok(&json!({}))),
    }
}

fn is_absent_or_closed(error: &sandbox::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
}

fn reply_with_entry(session: &Session, path: &Path) -> Result<Reply> {
    Ok(Reply::ok(&json!({ "entry": descriptions::entry_at(session, path)? })))
}
