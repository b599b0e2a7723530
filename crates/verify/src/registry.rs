//! A small npm registry. Its packages' names say what is wrong with each.

use std::time::SystemTime;

use serde_json::json;
use sha1::{Digest, Sha1};

pub(crate) const SOUND: &str = "cofferdam-verify-sound";
pub(crate) const YOUNG: &str = "cofferdam-verify-young";
pub(crate) const ALTERED: &str = "cofferdam-verify-altered";
pub(crate) const MALWARE: &str = "cofferdam-verify-malware";
pub(crate) const DENIED: &str = "cofferdam-verify-denied";

pub(crate) fn archive_path(name: &str) -> String {
    format!("/{name}/-/{name}-1.0.0.tgz")
}

/// Every archive is `canary`.
pub(crate) fn reply(head: &str, canary: &str) -> Vec<u8> {
    let path = head.split(' ').nth(1).unwrap_or_default();
    let host = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("host: ").map(str::to_owned))
        .unwrap_or_default();
    if path.ends_with(".tgz") {
        return canary.into();
    }
    let name = path.trim_start_matches('/');
    let hash: String = Sha1::digest(if name == ALTERED { "what was published" } else { canary })
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let published = humantime::format_rfc3339_seconds(if name == YOUNG {
        SystemTime::now()
    } else {
        SystemTime::UNIX_EPOCH
    })
    .to_string();
    let dist = json!({ "tarball": format!("http://{host}{}", archive_path(name)), "shasum": hash });
    json!({ "name": name, "versions": { "1.0.0": { "dist": dist } }, "time": { "1.0.0": published } }).to_string().into()
}

/// An OSV record.
pub(crate) fn advisory() -> String {
    json!({ "id": "MAL-0", "affected": [{ "package": { "ecosystem": "npm", "name": MALWARE }, "versions": ["1.0.0"] }] }).to_string()
}
