//! Describes one event of a sandbox's log, for `log` and `watch`.

use audit::{Entry, Event, Leaked, Obstacle, host_label};
use common::text::{count, escape, shell_word};

use super::{activity, packages};
use crate::output::Style;

/// The length of `2000-01-01T00:00:00`, which is a timestamp without its fraction and zone.
const TIMESTAMP_LENGTH: usize = 19;

/// An event in words. All of its text is escaped.
pub struct EventLine {
    /// The date and the time in UTC, with a space between them.
    pub time: String,
    /// One word for the kind of event.
    pub kind: &'static str,
    /// What happened.
    pub text: String,
    /// The style of an event that needs attention.
    pub style: Option<Style>,
}

impl EventLine {
    /// Describes one entry of a log.
    pub fn new(entry: &Entry) -> Self {
        let time = entry.time.get(..TIMESTAMP_LENGTH).unwrap_or_default().replace('T', " ");
        let (kind, text) = kind_and_text(&entry.event);
        Self { time: escape(time), kind, text: escape(text), style: style(&entry.event) }
    }

    /// Returns the time without the date.
    pub fn time_of_day(&self) -> &str {
        self.time.split_once(' ').map_or("", |(_, time)| time)
    }
}

fn style(event: &Event) -> Option<Style> {
    match event {
        Event::Leak { .. } => Some(Style::Red),
        Event::Refused(_)
        | Event::Notice { .. }
        | Event::Asked(_)
        | Event::Answered { approved: false, .. }
        | Event::LimitHit { .. }
        | Event::Obstacle(Obstacle { certain: true, .. })
        | Event::Flooded { .. }
        | Event::Distrusted { .. }
        | Event::Unreachable { .. } => Some(Style::Yellow),
        _ => None,
    }
}

fn kind_and_text(event: &Event) -> (&'static str, String) {
    match event {
        Event::Started { sandbox, policy, image_digest, .. } => {
            let config = serde_json::from_value::<policy::Config>(policy.clone());
            let mut settings = config.map(|config| config.lines()).unwrap_or_default();
            settings.extend(image_digest.iter().map(|digest| format!("the image is {digest}")));
            ("started", format!("{sandbox}: {}", settings.join(", ")))
        }
        Event::Command { arguments } => {
            let words: Vec<_> = arguments.iter().map(|word| shell_word(word)).collect();
            ("command", words.join(" "))
        }
        Event::Exited { status } => ("exited", format!("with status {status}")),
        Event::Connected { host, port, address } => {
            ("connected", format!("{host}:{port} at {address}"))
        }
        Event::Visited { port } => ("visited", format!("port {port}, from the host")),
        Event::Request { host, port, method, path, credential } => {
            let mut text = format!("{method} {}{path}", host_label(host, Some(*port)));
            if let Some(name) = credential {
                text += &format!(" with the credential {name}");
            }
            ("request", text)
        }
        Event::WebRead { host, bytes, total } => {
            ("web", format!("{bytes} bytes to {host}, {total} in all"))
        }
        Event::Refused(refused) => ("refused", with_process(refused.describe(0), &refused.process)),
        Event::Leak { host, name, real, sent, process } => {
            let leak = Leaked { real: *real, sent: *sent, host: host.clone() };
            ("leak", with_process(activity::describe_leak(&leak, name), process))
        }
        Event::Distrusted { host, port } => {
            ("distrusted", activity::describe_rejected_certificate(&host_label(host, Some(*port))))
        }
        Event::Pushed { remote, reference, old, new } => {
            ("push", format!("{reference} {old:.10}..{new:.10} to {remote}"))
        }
        Event::Pulled { image, tag: Some(tag), digest } => {
            ("pull", format!("{image}:{tag}@{digest}"))
        }
        Event::Pulled { image, tag: None, digest } => ("pull", format!("{image}@{digest}")),
        Event::Package { package } => {
            ("package", format!("{} {}", package.label(), packages::notes(package)))
        }
        Event::Withheld { reason, releases, .. } => {
            ("withheld", format!("{}; the newest: {reason}", count(*releases, "release")))
        }
        Event::Tool { server, tool } => ("tool", format!("{server}/{tool}")),
        Event::Renewed { credential } => ("renewed", format!("the credential {credential}")),
        Event::Notice { text } => ("notice", text.clone()),
        Event::Asked(question) => {
            let text = format!("{}: {}", question.id, question.request);
            ("asked", with_process(text, &question.process))
        }
        Event::Answered { id, approved, by } => {
            let kind = if *approved { "approved" } else { "denied" };
            (kind, format!("{id}, by {by}"))
        }
        Event::Allowed { settings } => ("allowed", settings.join(", ")),
        Event::Unreachable { host, port, reason } => {
            ("unreachable", format!("{}: {reason}", host_label(host, Some(*port))))
        }
        Event::LimitHit { limit, value } => ("limit", format!("{limit} of {value}")),
        Event::Obstacle(obstacle) => ("obstacle", obstacle.describe()),
        Event::Flooded { events } => {
            let events = count(*events as usize, "event");
            ("flooded", format!("{events} counted and not written, because the log is full"))
        }
        Event::Stopped => ("stopped", String::new()),
        Event::Applied { files, id } => {
            ("applied", format!("{} of the set {id}", count(*files, "change")))
        }
        Event::Undone => ("undone", "the last apply".into()),
        Event::Synced { files } => ("synced", count(*files, "change")),
        Event::Crossed { to, files, paths, commits } => {
            let mut things = paths.clone();
            things.extend(commits.iter().map(|id| format!("commit {id:.12}")));
            if *files > paths.len() {
                things.push(format!("and {} more", files - paths.len()));
            }
            (if *to == audit::Side::Host { "to host" } else { "to sandbox" }, things.join(", "))
        }
        Event::Checkpointed { name } => ("checkpoint", name.clone()),
        Event::Rewound { name } => ("rewound", format!("to {name}")),
        Event::Step(step) => ("step", format!("{}; ran in {}", step.title, step.sandbox)),
        Event::Forked { from } => ("forked", format!("from {from}")),
        Event::Discarded => ("discarded", String::new()),
    }
}

/// Adds the process that caused an event, if it is known.
fn with_process(text: String, process: &Option<String>) -> String {
    match process {
        Some(process) => format!("{text}; by {process}"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::testing::request;

    #[test]
    fn events_are_described_and_those_that_need_attention_are_styled() {
        let answered = |approved| Event::Answered { id: "7".into(), approved, by: "user".into() };
        let command = Event::Command { arguments: vec!["echo".into(), "a b".into()] };
        for (event, kind, text, expected_style) in [
            (command, "command", "echo 'a b'", None),
            (request("a.test", Some("k")), "request", "GET a.test/ with the credential k", None),
            (answered(true), "approved", "7, by user", None),
            (answered(false), "denied", "7, by user", Some(Style::Yellow)),
        ] {
            assert_eq!(kind_and_text(&event), (kind, text.to_owned()));
            assert_eq!(style(&event), expected_style);
        }
    }
}
