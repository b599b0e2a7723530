//! The few lines that close a run: what changed, what was reached and refused, and what to do next.

use audit::{Limit, Obstacle, ObstacleKind, Tally};
use common::text::count;
use engine::{
    protocol::{Crossed, Summary},
    store::Name,
};

use super::{
    activity,
    lines::{labelled, shorten},
    packages,
};
use crate::output::Message;

/// How many entries of each kind a summary lists. The log has them all.
const MAX_ENTRIES: usize = 4;

/// How much the user wants to be told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    /// Progress and the whole summary.
    Normal,
    /// Only what `--quiet` must not hide.
    Quiet,
}

impl Verbosity {
    /// Returns what the `--quiet` option asks for.
    pub fn from_quiet_option(quiet: bool) -> Self {
        if quiet { Self::Quiet } else { Self::Normal }
    }
}

/// Sums up a sandbox that has stopped.
pub fn for_stopped_sandbox(summary: &Summary, name: &Name, verbosity: Verbosity) -> Vec<Message> {
    let mut messages = alarms(&summary.tally);
    if verbosity == Verbosity::Quiet {
        return messages;
    }
    let has_crossed = summary.crossed != Crossed::default();
    if has_crossed {
        messages.push(Message::Note(crossed_line(summary.crossed)));
    }
    if !has_crossed || summary.kept || summary.changed > 0 || summary.has_commits {
        messages.push(Message::Note(files_line(summary, name)));
    }

    let mut details = shorten(summary.warnings.iter().cloned(), MAX_ENTRIES);
    details.extend(activity_lines(&summary.tally));
    if summary.kept {
        details.push(next_step(summary, name));
    }
    messages.extend(details.into_iter().map(Message::Detail));
    messages
}

/// Sums up one command, and leaves out the files: its sandbox runs on, or is about to be applied.
pub fn for_command(tally: &Tally, verbosity: Verbosity) -> Vec<Message> {
    let mut messages = alarms(tally);
    if verbosity == Verbosity::Normal {
        messages.extend(activity_lines(tally).into_iter().map(Message::Note));
    }
    messages
}

/// Returns what is shown even with `--quiet`. Nothing else would say why the command died, or that
/// a secret was on its way out.
fn alarms(tally: &Tally) -> Vec<Message> {
    let leaks = activity::leak_lines(tally, MAX_ENTRIES).into_iter().map(Message::Alarm);
    let limits =
        tally.limits.iter().map(|(limit, value)| Message::Warning(limit_line(*limit, value)));
    leaks.chain(limits).collect()
}

fn limit_line(limit: Limit, value: &str) -> String {
    let what = match limit {
        Limit::Memory => format!("a process was killed at the memory limit of {value}"),
        Limit::Processes => format!("the sandbox reached its process limit of {value}"),
        Limit::Disk => format!("the command was stopped at the disk limit of {value}"),
        Limit::Time => format!("the command was stopped at the time limit of {value}"),
        Limit::Cpus => format!("the sandbox was slowed by its limit of {value} CPUs"),
    };
    format!("{what}; raise it with --{limit}")
}

fn crossed_line(Crossed { files, commits }: Crossed) -> String {
    let mut what = count(files, "change");
    if commits > 0 {
        what += &format!(" and {}", count(commits, "commit"));
    }
    format!("{what} went to the project; `cofferdam undo` reverses the run")
}

fn files_line(summary: &Summary, name: &Name) -> String {
    let mut line = match summary.changed {
        0 if summary.crossed != Crossed::default() => "no other files changed".to_owned(),
        0 => "no files changed".to_owned(),
        changed => format!("{} changed", count(changed, "file")),
    };
    if summary.has_commits {
        line += ", with new git history";
    }
    if summary.ignored > 0 {
        line += &format!(" (apart from {} that git ignores)", summary.ignored);
    }
    if summary.kept {
        line += &format!(" in sandbox {name}");
    } else if summary.changed > 0 || summary.ignored > 0 || summary.has_commits {
        line += "; the sandbox is discarded";
    }
    line
}

fn activity_lines(tally: &Tally) -> Vec<String> {
    let mut lines = shorten(tally.notices.iter().cloned(), MAX_ENTRIES);
    lines.extend(activity::reached_line(tally, MAX_ENTRIES));
    lines.extend(activity::web_line(tally));
    lines.extend(activity::failure_lines(tally, MAX_ENTRIES));
    lines.extend(obstacle_lines(tally));
    lines.extend(activity::credential_lines(tally, MAX_ENTRIES));
    lines.extend(packages::summary_lines(tally, MAX_ENTRIES));
    lines
}

/// Lists the obstacles that are certain, and that the command's own messages do not explain.
fn obstacle_lines(tally: &Tally) -> Vec<String> {
    // Programs try a call and go on without it, so after a success only a setting is worth naming.
    let is_news = |obstacle: &&Obstacle| {
        obstacle.certain
            && obstacle.kind != ObstacleKind::Program
            && (tally.has_failure || obstacle.remedy.is_some())
    };
    let lines: Vec<_> = tally.obstacles.iter().filter(is_news).map(Obstacle::describe).collect();
    labelled("denied", lines.into_iter(), MAX_ENTRIES)
}

/// Suggests what to do with a sandbox that is kept.
fn next_step(summary: &Summary, name: &Name) -> String {
    if summary.changed > 0 || summary.has_commits {
        return format!("next: cofferdam review -s {name}, or diff, apply, discard");
    }
    let mut commands = format!("cofferdam run -s {name} -- COMMAND");
    // A file that git ignores is applied only when it is named.
    if summary.ignored > 0 {
        commands += &format!(", cofferdam apply -s {name} FILE");
    }
    format!("next: {commands}, or cofferdam discard -s {name}")
}

#[cfg(test)]
mod tests {
    use audit::Event;

    use super::*;
    use crate::{
        output::testing::transcript,
        report::testing::{request, tally},
    };

    fn lines(summary: &Summary, verbosity: Verbosity) -> Vec<String> {
        transcript(&for_stopped_sandbox(summary, &"work".parse().unwrap(), verbosity))
    }

    #[test]
    fn it_says_what_became_of_the_files_and_what_to_do_next() {
        let removed = Summary::default;
        let kept = || Summary { kept: true, ..removed() };
        let review = "  next: cofferdam review -s work, or diff, apply, discard";
        let cases: [(Summary, &[&str]); 6] = [
            (removed(), &["no files changed"]),
            (Summary { changed: 1, ..removed() }, &["1 file changed; the sandbox is discarded"]),
            (Summary { changed: 2, ..kept() }, &["2 files changed in sandbox work", review]),
            (
                Summary { has_commits: true, ..kept() },
                &["no files changed, with new git history in sandbox work", review],
            ),
            (
                kept(),
                &[
                    "no files changed in sandbox work",
                    "  next: cofferdam run -s work -- COMMAND, or cofferdam discard -s work",
                ],
            ),
            (
                Summary { ignored: 3, ..kept() },
                &[
                    "no files changed (apart from 3 that git ignores) in sandbox work",
                    "  next: cofferdam run -s work -- COMMAND, cofferdam apply -s work FILE, \
                     or cofferdam discard -s work",
                ],
            ),
        ];
        for (summary, expected) in cases {
            assert_eq!(lines(&summary, Verbosity::Normal), expected);
        }
    }

    #[test]
    fn quiet_hides_all_but_leaks_and_limits() {
        let tally = tally([
            request("a.test", None),
            Event::LimitHit { limit: Limit::Time, value: "1s".into() },
            Event::Leak {
                host: "b.test".into(),
                name: "KEY".into(),
                real: true,
                sent: false,
                process: None,
            },
        ]);
        let expected = [
            "ALARM stopped a real secret on its way to b.test: KEY",
            "WARNING the command was stopped at the time limit of 1s; raise it with --time",
        ];
        assert_eq!(transcript(&for_command(&tally, Verbosity::Quiet)), expected);
        assert_eq!(lines(&Summary { tally, ..Summary::default() }, Verbosity::Quiet), expected);
    }

    #[test]
    fn a_long_list_of_hosts_is_cut_short() {
        let mut events = Vec::from(["b", "c", "d", "e", "f"].map(|host| request(host, None)));
        events.push(request("a", Some("forge")));
        assert_eq!(
            transcript(&for_command(&tally(events), Verbosity::Normal)),
            ["reached: a, b, c, d, and 2 more", "credential: forge at a, 1 request"]
        );
    }
}
