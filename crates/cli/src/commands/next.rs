//! Names the command that the user is likely to want next.
//!
//! The line goes to standard error, and only when both outputs are a terminal. So scripts never see it.

use std::io::{self, IsTerminal};

use audit::Tally;
use clap::ArgMatches;
use engine::store::{Name, ProjectContext};

use crate::{output, status};

/// With one of these options, the user has asked for silence or for output that a program reads.
const SILENCING_OPTIONS: [&str; 4] = ["quiet", "json", "cyclonedx", "schema"];
/// The suggestion after changes have been applied.
pub const UNDO: &str = "cofferdam undo, if you want that reversed";
/// The suggestion after a command has failed.
pub const WHY: &str = "cofferdam why, to see whether the sandbox made it fail";
const RUN: &str = "cofferdam run -- COMMAND, or an agent, as in cofferdam claude";

/// Shows a suggestion, if a person is reading.
pub fn show(suggestion: &str) {
    if let Some(line) = line(suggestion) {
        output::detail(line);
    }
}

/// Returns the line that shows a suggestion, if a person is reading.
pub fn line(suggestion: &str) -> Option<String> {
    is_read_by_person().then(|| format!("next: {suggestion}"))
}

/// Shows the suggestion for a command line that has ended with `status`.
pub fn show_after(line: &ArgMatches, status: u8) {
    if is_read_by_person()
        && let Some(suggestion) = suggest(line, status, current_sandboxes)
    {
        show(&suggestion);
    }
}

fn is_read_by_person() -> bool {
    io::stderr().is_terminal() && io::stdout().is_terminal()
}

fn current_sandboxes() -> Vec<Name> {
    let Ok(context) = ProjectContext::current() else { return Vec::new() };
    context.state.sandboxes().into_iter().map(|(name, _)| name).collect()
}

/// Returns `None` for the commands that name their own next step, since it depends on what became of
/// their sandbox, and for those whose output is for programs.
fn suggest(line: &ArgMatches, status: u8, sandboxes: impl Fn() -> Vec<Name>) -> Option<String> {
    let (command, arguments) = line.subcommand()?;
    let has_flag = |id: &str| matches!(arguments.try_get_one(id), Ok(Some(true)));
    let name = |id: &str| arguments.try_get_one::<Name>(id).ok().flatten();
    if SILENCING_OPTIONS.into_iter().any(has_flag) {
        return None;
    }
    // Where the user could leave the sandbox's name out, the next command can too.
    let sandbox = name("sandbox").map(|name| format!(" -s {name}")).unwrap_or_default();
    let has_succeeded = status == status::SUCCESS;
    Some(match command {
        "ls" | "discard" | "undo" => review_or_run(&sandboxes()),
        "diff" | "export" => after_diff(&sandbox),
        "apply" => after_apply(status, &sandbox),
        "sync" => format!("cofferdam diff{sandbox}"),
        "checkpoint" => format!("cofferdam rewind{sandbox} {}, to come back", name("checkpoint")?),
        "rewind" => format!("cofferdam exec{sandbox} -- COMMAND"),
        "fork" => format!("cofferdam exec -s {} -- COMMAND", name("new_name")?),
        "log" if has_flag("export") || arguments.contains_id("format") => return None,
        "log" if has_flag("suggest") => "cofferdam allow --save RULE".into(),
        "log" => format!("cofferdam log{sandbox} --suggest, for the rules that it lacked"),
        "packages" if arguments.subcommand().is_some() => {
            "cofferdam run --packages -- COMMAND".into()
        }
        "packages" => review_or_run(&sandboxes()),
        "approve" | "deny" if matches!(arguments.try_get_raw("id"), Ok(Some(_))) => {
            "cofferdam approve, to list what still waits".into()
        }
        "approve" => "cofferdam approve ID, or deny ID, watch".into(),
        "allow" | "why" => format!("cofferdam explain{sandbox}, to see all that is allowed"),
        "watch" | "gc" => "cofferdam ls --all".into(),
        "init" => "read cofferdam.toml, then run cofferdam trust".into(),
        "trust" => "cofferdam explain".into(),
        "doctor" if has_succeeded => "cofferdam verify".into(),
        "doctor" => "fix what has failed, then run cofferdam doctor again".into(),
        "verify" if !has_succeeded => "cofferdam explain, or doctor".into(),
        "explain" | "verify" => RUN.into(),
        _ => return None,
    })
}

/// Returns the suggestion after the changes were shown. `sandbox` is the option that names their
/// sandbox, if that is needed.
pub fn after_diff(sandbox: &str) -> String {
    format!("cofferdam apply{sandbox}, or review, discard")
}

/// Returns the suggestion after an apply, with `sandbox` as above.
pub fn after_apply(status: u8, sandbox: &str) -> String {
    if status == status::SUCCESS {
        UNDO.into()
    } else {
        format!("cofferdam review{sandbox}, for what is left")
    }
}

/// Returns the suggestion after a sandbox has stopped and been removed.
pub fn after_removal(tally: &Tally) -> &'static str {
    if may_explain_failure(tally) {
        WHY
    } else if tally.refused.is_empty() {
        "cofferdam log, to see what it did"
    } else {
        "cofferdam log --suggest, for the rules that it lacked"
    }
}

/// Says whether a command has failed, and `why` has something to add to its summary.
pub fn may_explain_failure(tally: &Tally) -> bool {
    tally.has_failure && !tally.obstacles.is_empty()
}

fn review_or_run(sandboxes: &[Name]) -> String {
    match sandboxes {
        [] => RUN.into(),
        [only] => format!("cofferdam review -s {only}"),
        _ => "cofferdam review -s NAME".into(),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::tree::CommandLine;

    fn suggestion(line: &str) -> Option<String> {
        let words = ["cofferdam"].into_iter().chain(line.split(' '));
        let line = CommandLine::command().try_get_matches_from(words).unwrap();
        suggest(&line, status::SUCCESS, || vec!["only".parse().unwrap()])
    }

    #[test]
    fn a_suggestion_carries_the_names_that_the_next_command_needs() {
        for (line, expected) in [
            ("ls", "cofferdam review -s only"),
            ("diff", "cofferdam apply, or review, discard"),
            ("diff -s work", "cofferdam apply -s work, or review, discard"),
            ("checkpoint -s work good", "cofferdam rewind -s work good, to come back"),
            ("fork copy", "cofferdam exec -s copy -- COMMAND"),
            ("deny 12ab34", "cofferdam approve, to list what still waits"),
            ("approve", "cofferdam approve ID, or deny ID, watch"),
        ] {
            assert_eq!(suggestion(line).as_deref(), Some(expected));
        }
    }

    #[test]
    fn output_for_programs_gets_none() {
        for line in ["ls --json", "packages --cyclonedx", "init --schema", "completions bash"] {
            assert_eq!(suggestion(line), None, "{line}");
        }
    }
}
