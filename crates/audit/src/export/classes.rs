//! Says which OCSF class and activity each event is, and fills in that class's own fields.

use std::net::IpAddr;

use common::text::shell_word;
use serde_json::{Value, json};

use super::origin::Origin;
use crate::{
    details::{Refused, host_label},
    event::Event,
};

/// The classes that are used, by their ids in the schema.
#[derive(Clone, Copy)]
pub(super) enum Class {
    Base = 0,
    Process = 1007,
    DetectionFinding = 2004,
    Network = 4001,
    Http = 4002,
    Dns = 4003,
    ApplicationLifecycle = 6002,
    Api = 6003,
}

/// The severities that are used, by their ids in the schema.
#[derive(Clone, Copy)]
pub(super) enum Severity {
    Informational = 1,
    Low = 2,
    Medium = 3,
    High = 4,
}

// The schema's ids of activities. Each class has its own.
const OTHER: u32 = 99;
const PROCESS_LAUNCH: u32 = 1;
const PROCESS_TERMINATE: u32 = 2;
const FINDING_CREATE: u32 = 1;
const NETWORK_OPEN: u32 = 1;
const NETWORK_FAIL: u32 = 4;
const NETWORK_REFUSE: u32 = 5;
const DNS_QUERY: u32 = 1;
const APPLICATION_INSTALL: u32 = 1;
const APPLICATION_REMOVE: u32 = 2;
const APPLICATION_START: u32 = 3;
const APPLICATION_STOP: u32 = 4;
/// HTTP's activities, whose ids count from 1 in this order.
const METHODS: [&str; 9] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "TRACE", "PATCH"];

/// The part of an OCSF event that depends on what happened.
pub(super) struct Classified {
    pub class: Class,
    pub activity: u32,
    pub severity: Severity,
    pub message: String,
    /// The class's own fields, as an object.
    pub fields: Value,
}

impl Classified {
    fn new(class: Class, activity: u32, message: String, fields: Value) -> Self {
        Self { class, activity, severity: Severity::Informational, message, fields }
    }

    pub(super) fn unreadable(line: &[u8]) -> Self {
        let message = "a record that is damaged, or from a later cofferdam".into();
        let fields = json!({ "raw_data": String::from_utf8_lossy(line) });
        Self::new(Class::Base, OTHER, message, fields).rated(Severity::Medium)
    }

    fn rated(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Records the decision. The ids are Allowed, or else Denied and Blocked.
    fn decided(mut self, is_allowed: bool) -> Self {
        let id = if is_allowed { 1 } else { 2 };
        self.fields["action_id"] = json!(id);
        self.fields["disposition_id"] = json!(id);
        self
    }
}

/// Classifies an event. `uid` identifies it.
pub(super) fn classify(event: &Event, uid: &str, origin: &Origin) -> Classified {
    let sandbox = |activity, verb| {
        let app = json!({ "name": origin.sandbox, "uid": origin.log, "vendor_name": "cofferdam" });
        let message = format!("the sandbox {} {verb}", origin.sandbox);
        Classified::new(Class::ApplicationLifecycle, activity, message, json!({ "app": app }))
    };
    let finding = |title: String, severity| {
        let fields = json!({ "finding_info": { "uid": uid, "title": title } });
        Classified::new(Class::DetectionFinding, FINDING_CREATE, title, fields).rated(severity)
    };
    let operation = |message: Option<String>| {
        let name = json!(event)["event"].as_str().unwrap_or_default().to_owned();
        let fields = json!({
            "activity_name": name,
            "api": { "operation": name },
            "src_endpoint": { "name": origin.machine },
        });
        Classified::new(Class::Api, OTHER, message.unwrap_or(name), fields)
    };
    match event {
        Event::Started { .. } => sandbox(APPLICATION_START, "started"),
        Event::Stopped => sandbox(APPLICATION_STOP, "stopped"),
        Event::Discarded => sandbox(APPLICATION_REMOVE, "was discarded"),
        Event::Package { package } => {
            let app =
                json!({ "name": package.name, "version": package.version, "uid": package.label() });
            let message = format!("{} was downloaded", package.label());
            Classified::new(
                Class::ApplicationLifecycle,
                APPLICATION_INSTALL,
                message,
                json!({ "app": app }),
            )
            .decided(true)
        }
        Event::Command { arguments } => {
            let line = Vec::from_iter(arguments.iter().map(|word| shell_word(word))).join(" ");
            let fields = json!({ "process": { "uid": uid, "cmd_line": line } });
            Classified::new(Class::Process, PROCESS_LAUNCH, "a command started".into(), fields)
        }
        Event::Exited { status } => {
            let message = format!("a command ended with status {status}");
            let fields = json!({ "process": { "uid": uid }, "exit_code": status });
            Classified::new(Class::Process, PROCESS_TERMINATE, message, fields)
        }
        Event::Connected { host, port, address } => {
            let mut opened = connection(NETWORK_OPEN, host, *port, "connected").decided(true);
            if let Ok(address) = address.parse::<IpAddr>() {
                opened.fields["dst_endpoint"]["ip"] = json!(address);
            }
            opened
        }
        Event::Visited { port } => {
            connection(NETWORK_OPEN, "localhost", *port, "the host connected to the sandbox")
        }
        Event::Unreachable { host, port, reason } => connection(NETWORK_FAIL, host, *port, reason),
        Event::Distrusted { host, port } => {
            connection(NETWORK_FAIL, host, *port, "a program rejected the sandbox's certificate")
        }
        Event::Request { host, port, method, path, .. } => {
            request(host, *port, method, path).decided(true)
        }
        Event::Refused(refused) => refusal(refused),
        Event::Leak { host, name, real, sent, .. } => {
            let (what, severity) = if *real {
                ("secret", Severity::High)
            } else {
                ("placeholder of", Severity::Medium)
            };
            finding(format!("the {what} {name} was on its way to {host}"), severity).decided(*sent)
        }
        Event::Withheld { package, reason, .. } => {
            finding(format!("releases of {package} were withheld: {reason}"), Severity::Low)
                .decided(false)
        }
        Event::LimitHit { limit, value } => {
            finding(format!("the {limit} limit of {value} was reached"), Severity::Low)
        }
        Event::Obstacle(obstacle) if obstacle.certain => {
            finding(obstacle.describe(), Severity::Low).decided(false)
        }
        Event::Flooded { events } => {
            finding(format!("{events} events were not written to a full log"), Severity::Medium)
        }
        Event::Pushed { remote, reference, .. } => {
            operation(Some(format!("{reference} was pushed to {remote}"))).decided(true)
        }
        Event::Pulled { image, digest, .. } => {
            operation(Some(format!("{image}@{digest} was pulled"))).decided(true)
        }
        Event::Tool { server, tool } => {
            operation(Some(format!("the tool {server}/{tool} was called"))).decided(true)
        }
        Event::Answered { approved, .. } => operation(None).decided(*approved),
        Event::Allowed { settings } => {
            operation(Some(format!("the user added {}", settings.join(", ")))).rated(Severity::Low)
        }
        _ => operation(None),
    }
}

fn connection(activity: u32, host: &str, port: u16, outcome: &str) -> Classified {
    let message = format!("{host}:{port}: {outcome}");
    Classified::new(
        Class::Network,
        activity,
        message,
        json!({ "dst_endpoint": endpoint(host, port) }),
    )
}

fn request(host: &str, port: u16, method: &str, path: &str) -> Classified {
    let message = format!("{method} {}{path}", host_label(host, Some(port)));
    let mut fields = json!({
        "dst_endpoint": endpoint(host, port),
        "http_request": { "url": { "path": path, "port": port } },
    });
    let Some(position) = METHODS.iter().position(|known| *known == method) else {
        fields["activity_name"] = json!(method);
        return Classified::new(Class::Http, OTHER, message, fields);
    };
    fields["http_request"]["http_method"] = json!(method);
    Classified::new(Class::Http, position as u32 + 1, message, fields)
}

fn refusal(refused: &Refused) -> Classified {
    let Refused { host, reason, .. } = refused;
    let mut classified = match (refused.port, &refused.request) {
        (Some(port), Some((method, path))) => request(host, port, method, path),
        (Some(port), None) => connection(NETWORK_REFUSE, host, port, reason),
        (None, _) => {
            let fields =
                json!({ "query": { "hostname": host }, "src_endpoint": { "name": "sandbox" } });
            Classified::new(Class::Dns, DNS_QUERY, String::new(), fields)
        }
    };
    classified.message = format!("{} was refused: {reason}", refused.target());
    classified.fields["status_detail"] = json!(reason);
    classified.decided(false).rated(Severity::Low)
}

fn endpoint(host: &str, port: u16) -> Value {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => json!({ "ip": address, "port": port }),
        Err(_) => json!({ "hostname": host, "port": port }),
    }
}
