//! `cofferdam exec` runs a command in an existing sandbox, and leaves the sandbox running.

use std::{ffi::OsString, thread, time::Duration};

use audit::{Limit, Tally};
use clap::Args;
use common::{Error, Result};
use engine::{
    client::{Connection, Exit, Job, PipedCommand},
    protocol::{JobOptions, WindowSize},
    store::{Name, ProjectContext},
};

use super::{
    next,
    options::{LaunchOptions, Lifetime, SandboxOption},
    recovery::recover_sync,
};
use crate::{
    output,
    report::summary::{self, Verbosity},
    screens::prompt,
    status,
};

/// How often to try connecting to a sandbox that another process is starting.
const MAX_CONNECT_ATTEMPTS: usize = 200;
const CONNECT_RETRY_INTERVAL: Duration = Duration::from_millis(10);
/// The size of a background command's terminal, until somebody joins it.
const FIRST_SIZE: WindowSize = WindowSize { rows: 24, columns: 80 };

const EXAMPLES: &str = "\
Examples:
  cofferdam exec -- make test            Run a command in the project's only sandbox
  cofferdam exec -s work -- bash         Open a shell in the sandbox named work
  cofferdam exec --detach -- make serve  Leave a command running, to join with `attach`";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    sandbox: SandboxOption,
    /// Do not print what the command reached and was refused
    #[arg(short, long)]
    quiet: bool,
    /// Leave the command running in the background, and print its number for `cofferdam attach`
    #[arg(short, long)]
    detach: bool,
    /// Give the background command a terminal
    #[arg(short, long, requires = "detach")]
    tty: bool,
    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(Arguments { sandbox, quiet, detach, tty, command }: Arguments) -> Result<u8> {
    if command.is_empty() {
        return Err(Error::new("no command was given").hint("write `cofferdam exec -- COMMAND`"));
    }
    let context = ProjectContext::current()?;
    let name = sandbox.pick_name(&context)?;
    recover_sync(&context, &name)?;

    let verbosity = Verbosity::from_quiet_option(quiet);
    let connection = match Connection::connect(&context, &name) {
        Some(connection) => connection,
        None => restart(&context, &name, verbosity)?,
    };
    if !detach {
        return run_command(&context, &name, connection, command, verbosity);
    }
    let terminal = tty.then_some(FIRST_SIZE);
    let options = JobOptions { is_background: true, terminal, ..JobOptions::default() };
    let mut job = Job::start(connection, &context.folder, PipedCommand::new(command), options)?;
    if job.info.pid.is_none() {
        while job.next_chunk().is_some() {}
        let end = job.into_end();
        return Ok(report_exit(&Exit { status: end.status, error: end.error }, &end.tally));
    }
    output::print(&format!("{}\n", job.info.id))?;
    if !quiet {
        next::show(&format!("cofferdam attach -s {name} {}", job.info.id));
    }
    Ok(status::SUCCESS)
}

/// Starts a stopped sandbox, to run until the user stops it.
fn restart(context: &ProjectContext, name: &Name, verbosity: Verbosity) -> Result<Connection> {
    let quiet = verbosity == Verbosity::Quiet;
    let launch = LaunchOptions { sandbox: Some(name.clone()), quiet, ..LaunchOptions::default() };
    match launch.start(context, Lifetime::Detached) {
        Ok((connection, _)) => {
            if !quiet {
                output::note(format!(
                    "started sandbox {name}; it runs until `cofferdam stop -s {name}`"
                ));
            }
            Ok(connection)
        }
        // Another `exec` may be starting it at the same moment.
        Err(error) => connect_once_started(context, name)?.ok_or(error),
    }
}

/// Connects to a sandbox, and waits a little for that if it is on its way up.
fn connect_once_started(context: &ProjectContext, name: &Name) -> Result<Option<Connection>> {
    let is_starting = context.state.pick(Some(name))?.is_running();
    let attempts = if is_starting { MAX_CONNECT_ATTEMPTS } else { 1 };
    for _ in 0..attempts {
        if let Some(connection) = Connection::connect(context, name) {
            return Ok(Some(connection));
        }
        thread::sleep(CONNECT_RETRY_INTERVAL);
    }
    Ok(None)
}

/// Runs a command in a running sandbox, sums it up, and returns the exit status.
pub fn run_command(
    context: &ProjectContext,
    name: &Name,
    mut connection: Connection,
    command: Vec<OsString>,
    verbosity: Verbosity,
) -> Result<u8> {
    let (exit, tally) = connection.exec_under(prompt::overlay(context, name), command)?;
    output::show(&summary::for_command(&tally, verbosity));
    let status = report_exit(&exit, &tally);
    if verbosity == Verbosity::Normal && next::may_explain_failure(&tally) {
        next::show(next::WHY);
    } else if verbosity == Verbosity::Normal {
        next::show(&format!("cofferdam review -s {name}, or exec, stop"));
    }
    Ok(status)
}

/// Says why a command could not be started, if that is so, and returns the status to exit with.
pub fn report_exit(exit: &Exit, tally: &Tally) -> u8 {
    if let Some(error) = &exit.error {
        output::error(error);
    }
    if tally.limits.contains_key(&Limit::Time) { status::TIMED_OUT } else { exit.status }
}
