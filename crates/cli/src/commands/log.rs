//! `cofferdam log` prints or checks a sandbox's log.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
    thread,
    time::Duration,
};

use audit::{Integrity, Origin, Reader};
use clap::{Args, ValueEnum};
use common::{Error, Result, text::count};
use engine::{
    export,
    store::{self, Group, Name, UserDirs},
};
use serde_json::json;

use super::recovery::recovered_project;
use crate::{
    output::{self, Colour},
    report::{event::EventLine, suggestion::Suggestion},
    status,
};

/// How often `--follow` looks for new events.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

const EXAMPLES: &str = "\
Examples:
  cofferdam log                   Show what the latest sandbox did
  cofferdam log --follow -s work  Keep showing the events of a running sandbox
  cofferdam log --suggest         Print the settings that would allow what was refused
  cofferdam log --format ocsf     Print the events for a security team's tools";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The sandbox whose log to show, even if it has been removed [default: the latest]
    #[arg(short, long, value_name = "NAME")]
    sandbox: Option<Name>,
    /// Check that no record of the log was edited, removed or cut off
    #[arg(long, group = "task")]
    verify: bool,
    /// Keep printing new events until the sandbox stops
    #[arg(short, long, group = "task")]
    follow: bool,
    /// Print the narrowest config that would allow what was refused
    #[arg(long, group = "task", conflicts_with_all = ["json", "format"])]
    suggest: bool,
    /// Send collectors what they have not yet taken, from every project, and wait for that
    #[arg(long, group = "task", conflicts_with_all = ["json", "format", "sandbox"])]
    export: bool,
    /// Print each event as one line of JSON
    #[arg(long)]
    json: bool,
    /// Print each event in this form [default: text]
    #[arg(long, conflicts_with = "json")]
    format: Option<FormatName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    /// A line in words
    Text,
    /// The same as --json
    Json,
    /// A line of JSON in the Open Cybersecurity Schema Framework
    Ocsf,
}

/// The form in which the log, or the result of checking it, is printed.
#[derive(Clone, Copy)]
enum Format<'a> {
    Text(Colour),
    Json,
    Ocsf(&'a Origin),
}

pub fn run(arguments: Arguments) -> Result<u8> {
    if arguments.export {
        return export_logs();
    }
    let context = recovered_project()?;
    let (name, path) = store::find_log(&context.state, arguments.sandbox.as_ref())?;
    let origin = export::origin_of(&path, &context.project.root);
    let format = match (arguments.format, arguments.json) {
        (Some(FormatName::Ocsf), _) => Format::Ocsf(&origin),
        (Some(FormatName::Json), _) | (None, true) => Format::Json,
        (Some(FormatName::Text), _) | (None, false) => Format::Text(Colour::for_stdout()),
    };
    if arguments.verify {
        return verify(&name, &path, format);
    }
    if arguments.suggest {
        print_suggestion(&path)?;
    } else {
        let is_running =
            || Group::find(&context, &name).is_ok_and(|group| group.first().sandbox.is_running());
        print_events(&path, format, || arguments.follow && is_running())?;
    }
    Ok(status::SUCCESS)
}

/// Prints the log, and then its new events for as long as `expects_more` says so.
fn print_events(path: &Path, format: Format<'_>, expects_more: impl Fn() -> bool) -> Result<()> {
    let mut reader = Reader::open(path)?;
    let mut out = BufWriter::new(io::stdout());
    loop {
        // This is asked before reading, so that a sandbox's last events are not missed.
        let is_last_pass = !expects_more();
        while let Some(line) = next_line(&mut reader, format)? {
            let written = writeln!(out, "{}", line.trim_end());
            if written.is_err() {
                return output::ignore_closed_pipe(written);
            }
        }
        let flushed = out.flush();
        if is_last_pass || flushed.is_err() {
            return output::ignore_closed_pipe(flushed);
        }
        thread::sleep(FOLLOW_INTERVAL);
    }
}

/// Returns the next event as a line that is safe to print, or `None` at the end of the log.
fn next_line(reader: &mut Reader, format: Format<'_>) -> Result<Option<String>> {
    match format {
        Format::Json => {
            let Some(line) = reader.next_line()? else { return Ok(None) };
            Ok(Some(output::escape_json(&String::from_utf8_lossy(&line))))
        }
        Format::Ocsf(origin) => {
            let Some(line) = reader.next_line()? else { return Ok(None) };
            let event = audit::to_ocsf(&line, reader.lines_read() as u64, origin);
            Ok(Some(output::escape_json(&event.to_string())))
        }
        Format::Text(colour) => {
            let Some(entry) = reader.next_entry()? else { return Ok(None) };
            let event = EventLine::new(&entry);
            let kind = colour.paint(&format!("{:11}", event.kind), event.style);
            Ok(Some(format!("{}Z {kind} {}", event.time, event.text)))
        }
    }
}

/// Checks the log's hash chain, prints the result, and returns the exit status.
fn verify(name: &Name, path: &Path, format: Format<'_>) -> Result<u8> {
    let integrity = audit::check_integrity(path)?;
    let report = match (&integrity, format) {
        (Integrity::Intact { records }, Format::Text(_)) => {
            format!("the log of {name} is intact: {}\n", count(*records, "record"))
        }
        (Integrity::Broken { fault }, Format::Text(_)) => {
            format!("the log of {name} has been tampered with: {fault}\n")
        }
        (Integrity::Intact { records }, Format::Json) => output::to_json(
            &json!({ "sandbox": name, "intact": true, "records": records, "fault": null }),
        )?,
        (Integrity::Broken { fault }, Format::Json) => output::to_json(
            &json!({ "sandbox": name, "intact": false, "records": null, "fault": fault }),
        )?,
        (_, Format::Ocsf(_)) => {
            return Err(Error::new("the result of --verify is no OCSF event").hint("use --json"));
        }
    };
    output::print(&report)?;
    Ok(match integrity {
        Integrity::Intact { .. } => status::SUCCESS,
        Integrity::Broken { .. } => status::CHECK_FAILED,
    })
}

/// Sends the logs that wait for a collector, says how that went, and returns the exit status.
fn export_logs() -> Result<u8> {
    let exported = export::export_logs(&UserDirs::from_environment()?)?;
    for failure in &exported.failures {
        output::warning(&failure.cause);
    }
    let sent = count(exported.events, "event");
    if exported.waiting_logs == 0 {
        output::note(format!("sent {sent}; nothing is waiting"));
        return Ok(status::SUCCESS);
    }
    output::note(format!(
        "sent {sent}; the rest is kept, in {}",
        count(exported.waiting_logs, "log")
    ));
    Ok(status::INCOMPLETE)
}

fn print_suggestion(path: &Path) -> Result<()> {
    let mut reader = Reader::open(path)?;
    let mut suggestion = Suggestion::default();
    while let Some(entry) = reader.next_entry()? {
        suggestion.add(entry.event);
    }
    output::print(&suggestion.render()?)
}
