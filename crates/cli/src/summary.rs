//! The few lines that close a run: what changed, what was reached, what was refused, what next.

use audit::{Limit, Tally};
use common::text::{count, shell_word};
use sandbox::{Name, Summary};

use crate::output;

/// Of each kind. The log has them all.
const MOST_HOSTS: usize = 4;

/// Even when quiet: nothing else would say why the command died.
fn print_limits(tally: &Tally) {
    tally.limits.iter().for_each(|(limit, value)| output::warning(limit_line(*limit, value)));
}

/// For a sandbox whose files are not settled yet.
pub fn print_events(tally: &Tally, quiet: bool) {
    print_limits(tally);
    network_lines(tally, MOST_HOSTS).into_iter().filter(|_| !quiet).for_each(output::note);
}

pub fn print(summary: &Summary, name: &Name, quiet: bool) {
    print_limits(&summary.tally);
    if quiet {
        return;
    }
    output::note(files_line(summary, name));
    network_lines(&summary.tally, MOST_HOSTS).into_iter().for_each(output::detail);
    if summary.kept && (summary.changed > 0 || summary.has_commits) {
        output::detail(format!("next: cofferdam review -s {name}, or diff, apply, discard"));
    } else if summary.kept {
        output::detail(format!(
            "next: cofferdam run -s {name} -- COMMAND, or cofferdam discard -s {name}"
        ));
    }
}

fn limit_line(limit: Limit, value: &str) -> String {
    let what = match limit {
        Limit::Memory => format!("a process was killed at the memory limit of {value}"),
        Limit::Processes => format!("the sandbox reached its process limit of {value}"),
        Limit::Disk => format!("the command was stopped at the disk limit of {value}"),
        Limit::Time => format!("the command was stopped at the time limit of {value}"),
        Limit::Cpus => format!("the sandbox was held to {value} CPUs"),
    };
    format!("{what}; raise it with --{limit}")
}

fn files_line(summary: &Summary, name: &Name) -> String {
    let mut line = match summary.changed {
        0 => "no files changed".to_owned(),
        changed => format!("{} changed", count(changed, "file")),
    };
    if summary.has_commits {
        line += ", with new git history";
    }
    if summary.ignored > 0 {
        line += &format!(" (apart from {} that git ignores)", summary.ignored);
    }
    match summary.kept {
        true => format!("{line} in sandbox {name}"),
        false if summary.changed + summary.ignored > 0 || summary.has_commits => {
            format!("{line}; the sandbox is discarded")
        }
        false => line,
    }
}

pub fn network_lines(tally: &Tally, most: usize) -> Vec<String> {
    let more = |total: usize| (total > most).then(|| format!("and {} more", total - most));
    let mut lines = Vec::new();
    if !tally.reached.is_empty() {
        let hosts: Vec<_> =
            tally.reached.iter().take(most).cloned().chain(more(tally.reached.len())).collect();
        lines.push(format!("reached: {}", hosts.join(", ")));
    }
    for (host, refused) in tally.refused.iter().take(most) {
        let remedy = refused
            .remedy
            .as_ref()
            .map(|rule| format!("; allow it with --allow {}", shell_word(rule)));
        lines.push(format!("refused: {host}: {}{}", refused.reason, remedy.unwrap_or_default()));
    }
    lines.extend(more(tally.refused.len()).map(|more| format!("refused: {more}")));
    lines.extend(
        tally
            .unreachable
            .iter()
            .take(most)
            .map(|(host, why)| format!("unreachable: {host}: {why}")),
    );
    lines
}
