//! Turns a line of a log into an event of the Open Cybersecurity Schema Framework (OCSF).

use std::{path::Path, time::UNIX_EPOCH};

use common::{record, text::shortened};
use serde_json::{Value, json};

use super::{
    classes::{Classified, classify},
    origin::Origin,
};
use crate::{head::hash_line, reader::Entry};

/// The version of the schema that the events follow.
const SCHEMA_VERSION: &str = "1.8.0";
/// The schema's limit on a string, less the mark of the cut.
const MAX_CHARACTERS: usize = 65_534;
const UNKNOWN_DEVICE_TYPE: u8 = 0;

/// Returns the OCSF event for a `line` of a log, which is its `sequence`th, counted from 1. A line
/// that cannot be read gives an event too, so that none is lost.
pub fn to_ocsf(line: &[u8], sequence: u64, origin: &Origin) -> Value {
    let uid = hash_line(line);
    let entry = record::decode::<Entry>(line, Path::new(&origin.log)).ok();
    let time = entry.as_ref().and_then(|entry| humantime::parse_rfc3339(&entry.time).ok());
    let millis = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let (Classified { class, activity, severity, message, mut fields }, original) = match &entry {
        Some(entry) => (classify(&entry.event, &uid, origin), json!(entry)),
        None => (Classified::unreadable(line), json!({ "event": "unreadable" })),
    };

    let mut user = json!({ "uid": origin.uid.to_string() });
    if let Some(name) = &origin.user {
        user["name"] = json!(name);
    }
    let common = json!({
        "time": millis.as_millis() as u64,
        "category_uid": class as u32 / 1000,
        "class_uid": class as u32,
        "activity_id": activity,
        "type_uid": class as u32 * 100 + activity,
        "severity_id": severity as u8,
        "message": message,
        "metadata": {
            "version": SCHEMA_VERSION,
            "profiles": ["host", "security_control"],
            "product": { "name": "cofferdam", "vendor_name": "cofferdam", "version": env!("CARGO_PKG_VERSION") },
            "uid": uid,
            "sequence": sequence,
            "event_code": original["event"],
            "log_name": origin.project,
            "correlation_uid": origin.log,
        },
        "device": { "type_id": UNKNOWN_DEVICE_TYPE, "name": origin.machine },
        "actor": { "user": user, "app_name": origin.sandbox, "app_uid": origin.log },
    });
    for (key, value) in common.as_object().into_iter().flatten() {
        fields[key] = value.clone();
    }
    shorten_strings(&mut fields);
    // The schema does not limit what is in here, so the record stays whole.
    fields["unmapped"] = original;
    fields
}

fn shorten_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_CHARACTERS => {
            *text = shortened(text, MAX_CHARACTERS)
        }
        Value::Array(items) => {
            for item in items {
                shorten_strings(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                shorten_strings(field);
            }
        }
        _ => {}
    }
}
