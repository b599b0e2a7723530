//! Packs OCSF events into a request of the OpenTelemetry protocol (OTLP), in its JSON encoding.

use serde_json::{Value, json};

use super::{classes::Severity, origin::Origin};

/// OpenTelemetry's numbers for the severities INFO and WARN.
const INFO: u8 = 9;
const WARN: u8 = 13;

/// Returns the body of an `ExportLogsServiceRequest`, with a log record for each OCSF event.
pub fn to_otlp(events: &[Value], origin: &Origin) -> String {
    let resource = json!({
        "service.name": "cofferdam",
        "service.version": env!("CARGO_PKG_VERSION"),
        "service.instance.id": origin.log,
        "host.name": origin.machine,
        "user.id": origin.uid.to_string(),
        "cofferdam.project": origin.project,
        "cofferdam.sandbox": origin.sandbox,
    });
    let records: Vec<_> = events.iter().map(log_record).collect();
    let request = json!({ "resourceLogs": [{
        "resource": { "attributes": key_values(&resource) },
        "scopeLogs": [{ "scope": { "name": "cofferdam" }, "logRecords": records }],
    }] });
    request.to_string()
}

fn log_record(event: &Value) -> Value {
    let metadata = &event["metadata"];
    let is_routine = event["severity_id"] == Severity::Informational as u8;
    let nanoseconds = event["time"].as_u64().unwrap_or_default().saturating_mul(1_000_000);
    json!({
        "timeUnixNano": nanoseconds.to_string(),
        "severityNumber": if is_routine { INFO } else { WARN },
        "eventName": format!("cofferdam.{}", metadata["event_code"].as_str().unwrap_or_default()),
        "attributes": key_values(&json!({ "log.record.uid": metadata["uid"] })),
        "body": any_value(event),
    })
}

fn key_values(object: &Value) -> Vec<Value> {
    let fields = object.as_object().into_iter().flatten();
    fields.map(|(key, value)| json!({ "key": key, "value": any_value(value) })).collect()
}

fn any_value(value: &Value) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Bool(flag) => json!({ "boolValue": flag }),
        // The encoding writes 64-bit integers as strings.
        Value::Number(number) if number.is_i64() => json!({ "intValue": number.to_string() }),
        Value::Number(number) => json!({ "doubleValue": number }),
        Value::String(text) => json!({ "stringValue": text }),
        Value::Array(items) => {
            json!({ "arrayValue": { "values": Vec::from_iter(items.iter().map(any_value)) } })
        }
        Value::Object(_) => json!({ "kvlistValue": { "values": key_values(value) } }),
    }
}
