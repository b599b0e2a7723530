//! One event of a log, in words.

use audit::{Entry, Event, Leaked, place};
use common::text::{count, escape, shell_word};

use crate::{output::Style, summary};

pub struct Line {
    pub time: String,
    pub kind: &'static str,
    /// Escaped.
    pub text: String,
    pub style: Option<Style>,
}

pub fn describe(entry: &Entry) -> Line {
    let by = |process: &Option<String>| {
        process.as_ref().map(|process| format!("; by {process}")).unwrap_or_default()
    };
    let (kind, text) = match &entry.event {
        Event::Started { sandbox, policy, .. } => {
            let lines = serde_json::from_value::<policy::Config>(policy.clone())
                .map(|config| config.lines());
            ("started", format!("{sandbox}: {}", lines.unwrap_or_default().join(", ")))
        }
        Event::Command { arguments } => {
            ("command", arguments.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
        }
        Event::Exited { status } => ("exited", format!("with status {status}")),
        Event::Connected { host, port, address } => {
            ("connected", format!("{host}:{port} at {address}"))
        }
        Event::Visited { port } => ("visited", format!("port {port}, from the host")),
        Event::Request { host, port, method, path, credential } => {
            let with = credential
                .as_ref()
                .map(|name| format!(" with the credential {name}"))
                .unwrap_or_default();
            ("request", format!("{method} {}{path}{with}", place(host, Some(*port))))
        }
        Event::Refused(refused) => ("refused", refused.in_words(0) + &by(&refused.process)),
        Event::Leak { host, name, real, sent, process } => (
            "leak",
            summary::leak(&Leaked { real: *real, sent: *sent, host: host.clone() }, name)
                + &by(process),
        ),
        Event::Distrusted { host, port } => {
            ("distrusted", summary::distrust(&place(host, Some(*port))))
        }
        Event::Pushed { remote, reference, old, new } => {
            ("push", format!("{reference} {old:.10}..{new:.10} to {remote}"))
        }
        Event::Package { package } => (
            "package",
            format!("{} {}", package.label(), super::packages::notes(package).join(", ")),
        ),
        Event::Withheld { reason, releases, .. } => {
            ("withheld", format!("{}; the newest: {reason}", count(*releases, "release")))
        }
        Event::Tool { server, tool } => ("tool", format!("{server}/{tool}")),
        Event::Renewed { credential } => ("renewed", format!("the credential {credential}")),
        Event::Asked(question) => {
            ("asked", format!("{}: {}{}", question.id, question.request, by(&question.process)))
        }
        Event::Answered { id, approved, by } => {
            (if *approved { "approved" } else { "denied" }, format!("{id}, by {by}"))
        }
        Event::Allowed { settings } => ("allowed", settings.join(", ")),
        Event::Unreachable { host, port, reason } => {
            ("unreachable", format!("{}: {reason}", place(host, Some(*port))))
        }
        Event::LimitHit { limit, value } => ("limit", format!("{limit} of {value}")),
        Event::Flooded { events } => {
            ("flooded", format!("{} counted and not written", count(*events as usize, "event")))
        }
        Event::Stopped => ("stopped", String::new()),
        Event::Applied { files, id } => {
            ("applied", format!("{} of the set {id}", count(*files, "change")))
        }
        Event::Undone => ("undone", "the last apply".into()),
        Event::Synced { files } => ("synced", count(*files, "change")),
        Event::Checkpointed { name } => ("checkpoint", name.clone()),
        Event::Rewound { name } => ("rewound", format!("to {name}")),
        Event::Forked { from } => ("forked", format!("from {from}")),
        Event::Discarded => ("discarded", String::new()),
    };
    let style = match kind {
        "leak" => Some(Style::Red),
        "refused" | "denied" | "asked" | "limit" | "flooded" | "distrusted" | "unreachable" => {
            Some(Style::Yellow)
        }
        _ => None,
    };
    Line {
        time: escape(entry.time.get(..19).unwrap_or_default().replace('T', " ")),
        kind,
        text: escape(text),
        style,
    }
}
