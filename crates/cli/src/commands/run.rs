//! `cofferdam run` starts a sandbox, runs one command in it, and stops it again.

use std::ffi::OsString;

use clap::Args;
use common::{Error, Result, text::shell_word};
use engine::{
    client::Connection,
    ops::{self, ApplyOptions, Expected, Review},
    protocol::Summary,
    store::{Name, ProjectContext},
};
use workspace::Selection;

use super::{
    exec, next,
    options::{LaunchOptions, Lifetime},
    recovery::recover_sync,
    review,
};
use crate::{
    output,
    report::{
        outcome,
        summary::{self, Verbosity},
    },
    screens::prompt,
    status,
};

const EXAMPLES: &str = "\
Examples:
  cofferdam run -- make test                        Run a command, with no network
  cofferdam run --packages -- npm install           Let it install packages
  cofferdam run --allow example.com -- ./fetch.sh   Let it reach one host
  cofferdam run --name work --time 1h -- ./long.sh  Name the sandbox, and limit its time";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The command to run, and its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    options: RunOptions,
}

// The options that `run` shares with `shell` and the agents.
#[derive(Args)]
pub struct RunOptions {
    /// If the command succeeds, apply its changes without a review, except for flagged ones
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    pub launch: LaunchOptions,
}

pub fn run(Arguments { command, options }: Arguments) -> Result<u8> {
    if command.is_empty() {
        return Err(Error::new("no command was given")
            .hint("write `cofferdam run -- COMMAND`, or use `cofferdam shell`"));
    }
    run_in_sandbox(options, command)
}

/// Runs a command in the sandbox that the options name, and returns the command's exit status.
/// A sandbox that is already running is left running.
pub fn run_in_sandbox(options: RunOptions, command: Vec<OsString>) -> Result<u8> {
    let context = ProjectContext::current()?;
    if let Some(name) = &options.launch.sandbox {
        recover_sync(&context, name)?;
        if let Some(connection) = Connection::connect(&context, name) {
            check_options_change_nothing(&context, name, &options)?;
            let verbosity = options.launch.verbosity();
            return exec::run_command(&context, name, connection, command, verbosity);
        }
    }
    start_run_and_stop(&context, options, command)
}

/// Fails if the options ask for anything that a running sandbox does not already have.
fn check_options_change_nothing(
    context: &ProjectContext,
    name: &Name,
    options: &RunOptions,
) -> Result<()> {
    let sandbox = context.state.pick(Some(name))?;
    let changes_something = options.apply
        || options.launch.is_disposable
        || options.launch.layers(context)?.iter().any(|layer| !sandbox.settings().contains(layer));
    if changes_something {
        return Err(Error::new(format!("sandbox {name} is running, so options cannot change it"))
            .hint(format!(
                "use `cofferdam allow`, or stop it first with `cofferdam stop -s {name}`"
            )));
    }
    Ok(())
}

fn start_run_and_stop(
    context: &ProjectContext,
    RunOptions { apply, mut launch }: RunOptions,
    command: Vec<OsString>,
) -> Result<u8> {
    // With `--apply`, the sandbox must outlive its command, so `--rm` is carried out here.
    let discards_at_end = apply && launch.is_disposable;
    if discards_at_end {
        launch.is_disposable = false;
    }

    let (mut connection, name) =
        launch.start(context, Lifetime::OneCommand(quote_command(&command)))?;
    let executed = connection.exec_under(prompt::overlay(context, &name), command);
    // The sandbox is stopped even if the command could not be run.
    let mut summary = connection.stop()?;
    let (exit, _) = executed?;
    let status = exec::report_exit(&exit, &summary.tally);

    if apply && status == status::SUCCESS && summary.kept {
        output::show(&summary::for_command(&summary.tally, launch.verbosity()));
        apply_unreviewed(context, &name)?;
        if !launch.quiet {
            next::show(next::UNDO);
        }
    } else {
        if discards_at_end {
            summary.kept = false;
        }
        // If the command never started and nothing is kept, its error has said it all.
        let has_nothing_to_add = exit.error.is_some() && !summary.kept;
        let verbosity = if has_nothing_to_add { Verbosity::Quiet } else { launch.verbosity() };
        output::show(&summary::for_stopped_sandbox(&summary, &name, verbosity));
        if verbosity == Verbosity::Normal {
            lead_on(context, &name, &summary);
        }
    }
    if discards_at_end {
        ops::discard(context, &name)?;
    }
    Ok(status)
}

/// Offers the review of a sandbox that has stopped, or else names the next command.
fn lead_on(context: &ProjectContext, name: &Name, summary: &Summary) {
    let has_changes = summary.changed > 0 || summary.has_commits;
    if !summary.kept {
        next::show(next::after_removal(&summary.tally));
    } else if next::may_explain_failure(&summary.tally) && !has_changes {
        next::show(next::WHY);
    } else if has_changes
        && prompt::ask_afterwards("review the changes now?")
        && let Err(error) = review::review_and_apply(context, name, Selection::default())
    {
        // The exit status is the command's, whatever comes of the review.
        output::error(&error);
    }
}

fn apply_unreviewed(context: &ProjectContext, name: &Name) -> Result<()> {
    let review = Review::open(context, name, Selection::default())?;
    let options = ApplyOptions { expected: Expected::Id(review.id()), ..ApplyOptions::default() };
    let applied = ops::apply(review, &options)?;
    output::show(&outcome::for_apply(&applied, name));
    Ok(())
}

/// Writes a command as the user would type it in a shell.
pub fn quote_command(command: &[OsString]) -> String {
    let words: Vec<_> = command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
    words.join(" ")
}
