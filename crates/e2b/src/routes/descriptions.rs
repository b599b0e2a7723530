//! How sandboxes, files and times are written in replies.

use std::{path::Path, time::SystemTime};

use common::time::from_millis;
use sandbox::{Entry, ErrorKind};
use serde_json::{Value, json};

use crate::{
    error::{ApiError, Result},
    keys::Scope,
    sandboxes::{
        record::{OnTimeout, ServedRecord},
        session::{HOME, Session},
    },
    service::Service,
};

/// The version of E2B's in-sandbox service that we match. Clients choose their calls by it.
pub(super) const ENVD_VERSION: &str = "0.6.4";
const NOBODY: u32 = 65534;
/// RFC 3339 has no year after 9999, and a sandbox can give its files any time.
const LATEST_MILLIS: u64 = 253_402_300_799_000;

pub(super) fn timestamp(millis: u64) -> String {
    humantime::format_rfc3339_millis(from_millis(millis.min(LATEST_MILLIS))).to_string()
}

/// Describes a sandbox for a listing, which holds no tokens.
pub(super) fn listed(record: &ServedRecord) -> Value {
    let on_timeout = if record.on_timeout == OnTimeout::Kill { "kill" } else { "pause" };
    json!({
        "sandboxID": record.id,
        "templateID": record.template,
        "alias": record.template,
        "clientID": "cofferdam",
        "envdVersion": ENVD_VERSION,
        "state": state_of(record),
        "startedAt": timestamp(record.started),
        "endAt": timestamp(record.paused.unwrap_or(record.ends)),
        "cpuCount": record.size.cpus,
        "memoryMB": record.size.memory_mb,
        "diskSizeMB": record.size.disk_mb,
        "metadata": record.metadata,
        "pausedRetentionSeconds": record.retention,
        "expiresAt": record.retention_ends().map(timestamp),
        "lifecycle": { "onTimeout": on_timeout, "autoResume": record.resumes_itself },
    })
}

/// Describes a sandbox in full, with its tokens.
pub(super) fn detailed(service: &Service, record: &ServedRecord) -> Value {
    let token = |scope| service.host.keys.token(scope, record.id.as_str());
    let mut description = listed(record);
    description["envdAccessToken"] = token(Scope::Sandbox).into();
    description["trafficAccessToken"] = token(Scope::Ports).into();
    description["domain"] = service.domain.clone().into();
    description["allowInternetAccess"] = record.narrowing.has_internet.into();
    description["network"] = json!({
        "allowOut": record.narrowing.allow,
        "denyOut": record.narrowing.deny,
        "allowPublicTraffic": false,
    });
    description
}

pub(super) fn state_of(record: &ServedRecord) -> &'static str {
    if record.paused.is_some() { "paused" } else { "running" }
}

/// Looks at the file, folder or link at `path`, and describes it.
pub(super) fn entry_at(session: &Session, path: &Path) -> Result<Value> {
    // The home is a link inside, but programs expect a folder.
    let followed = if path == Path::new(HOME) { path.join(".") } else { path.to_owned() };
    match session.sandbox.stat(followed) {
        Ok(found) => Ok(entry(path, &found)),
        // Nothing can be beneath a file.
        Err(error) if error.kind() == ErrorKind::NotFolder => Err(ApiError::not_found(error.cause)),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn entry(path: &Path, entry: &Entry) -> Value {
    let (kind, letter) = match entry.kind {
        "folder" => ("FILE_TYPE_DIRECTORY", 'd'),
        "link" => ("FILE_TYPE_SYMLINK", 'L'),
        _ => ("FILE_TYPE_FILE", '-'),
    };
    let since_1970 = entry.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let mut description = json!({
        "name": path.file_name().unwrap_or(path.as_os_str()).to_string_lossy(),
        "path": path.to_string_lossy(),
        "type": kind,
        "size": entry.size.min(i64::MAX as u64).to_string(),
        "mode": entry.mode & 0o777,
        "permissions": format!("{letter}{}", permissions(entry.mode)),
        "owner": account_name(entry.uid),
        "group": account_name(entry.gid),
        "modifiedTime": timestamp(since_1970.as_millis().try_into().unwrap_or(u64::MAX)),
    });
    if let Some(target) = &entry.target {
        description["isSymlink"] = true.into();
        description["symlinkTarget"] = target.to_string_lossy().into();
    }
    description
}

fn permissions(mode: u32) -> String {
    let letters = "rwxrwxrwx".chars().zip((0..9).rev());
    letters.map(|(letter, bit)| if mode & (1 << bit) == 0 { '-' } else { letter }).collect()
}

/// A sandbox has one real user. Files of the host's other users show as nobody's.
fn account_name(id: u32) -> &'static str {
    match id {
        0 => "root",
        NOBODY => "nobody",
        _ => "user",
    }
}
