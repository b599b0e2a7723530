//! `cofferdam attach` joins a command that runs in the background, or that a program has started.

use audit::Limit;
use clap::Args;
use common::{Error, Result, text::escape};
use engine::{
    client::{self, Connection, Exit, Job},
    protocol::{JobId, JobInfo, JobRole},
    store::Name,
};
use serde_json::{Value, json};

use super::{exec::report_exit, options::SandboxOption, run::quote_command};
use crate::{
    output,
    report::{
        summary::{self, Verbosity},
        table,
    },
    screens::prompt,
    status,
};

const EXAMPLES: &str = "\
Examples:
  cofferdam exec -s work --detach --tty -- bash  Start a shell that goes on in the background
  cofferdam attach -s work                       Join it; Ctrl-\\ leaves it running
  cofferdam attach -s work --list                List the commands that can be joined";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    sandbox: SandboxOption,
    /// The command's number; you can leave this out if only one is running
    #[arg(value_name = "NUMBER", conflicts_with = "list")]
    id: Option<JobId>,
    /// List the commands that can be joined
    #[arg(long)]
    list: bool,
    /// Print the list as JSON
    #[arg(long, requires = "list")]
    json: bool,
    /// Do not print what the command reached and was refused
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(Arguments { sandbox, id, list, json, quiet }: Arguments) -> Result<u8> {
    let (context, name) = sandbox.open()?;
    let mut connection = Connection::connect(&context, &name).ok_or_else(|| {
        Error::new(format!("sandbox {name} is not running")).hint(how_to_start(&name))
    })?;
    if list {
        print_list(&connection.jobs()?, json)?;
        return Ok(status::SUCCESS);
    }

    let id = match id {
        Some(id) => id,
        None => pick(&connection.jobs()?, &name)?,
    };
    let job = Job::join(connection, id, JobRole::ReadFromStart)?;
    let mut overlay = None;
    if client::shares_terminal(&job) {
        if !quiet {
            output::note("press Ctrl-\\ to leave it running");
        }
        overlay = prompt::overlay(&context, &name);
    }
    let Some(end) = client::attach(job, overlay)? else {
        if !quiet {
            output::note(format!("it is still running; next: cofferdam attach -s {name} {id}"));
        }
        return Ok(status::SUCCESS);
    };
    output::show(&summary::for_command(&end.tally, Verbosity::from_quiet_option(quiet)));
    if end.timed_out && !end.tally.limits.contains_key(&Limit::Time) {
        output::note("it was killed, because its time ran out");
        return Ok(status::TIMED_OUT);
    }
    Ok(report_exit(&Exit { status: end.status, error: end.error }, &end.tally))
}

/// Chooses the only job that is running, or else the latest that has ended.
fn pick(jobs: &[JobInfo], name: &Name) -> Result<JobId> {
    let running: Vec<_> = jobs.iter().filter(|job| job.status.is_none()).collect();
    match (&running[..], jobs.last()) {
        (&[job], _) | ([], Some(job)) => Ok(job.id),
        ([], None) => {
            Err(Error::new(format!("sandbox {name} has no command to join"))
                .hint(how_to_start(name)))
        }
        _ => Err(Error::new(format!("sandbox {name} has {} commands to join", running.len()))
            .hint(format!("give the number of one; see `cofferdam attach -s {name} --list`"))),
    }
}

fn how_to_start(name: &Name) -> String {
    format!("start one with `cofferdam exec -s {name} --detach --tty -- COMMAND`")
}

fn print_list(jobs: &[JobInfo], is_json: bool) -> Result<()> {
    if is_json {
        return output::print_json(&jobs.iter().map(job_json).collect::<Vec<_>>());
    }
    let rows = jobs.iter().map(|job| {
        let state = job.status.map_or("running".into(), |status| format!("exited {status}"));
        let terminal = if job.options.terminal.is_some() { "yes" } else { "no" };
        vec![job.id.to_string(), state, terminal.into(), escape(quote_command(&job.arguments))]
    });
    output::print(&table::render(&["NUMBER", "STATE", "TERMINAL", "COMMAND"], rows))
}

fn job_json(job: &JobInfo) -> Value {
    let words: Vec<_> = job.arguments.iter().map(|word| word.to_string_lossy()).collect();
    json!({
        "id": job.id,
        "pid": job.pid,
        "command": words,
        "tag": job.options.tag,
        "terminal": job.options.terminal.is_some(),
        "background": job.options.is_background,
        "status": job.status,
    })
}
