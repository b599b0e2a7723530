//! The list of commands, with the line that `--help` shows for each.

use clap::{CommandFactory, Parser, Subcommand};
use common::Result;

use super::{
    acp, allow, apply, approve, attach, checkpoint, completions, deny, diff, discard, doctor, exec,
    explain, export, fork, gc, init, log, ls, mcp, packages, pull, review, rewind, run, serve,
    shell, start, stop, sync, trust, undo, verify, watch, why,
};
use crate::status;

const EXAMPLES: &str = "\
Examples:
  cofferdam claude            Run an agent on a private copy of this project
  cofferdam run -- make test  Run any other command in the same way
  cofferdam review            Read what it changed, and apply what you accept";

/// Returns the text that follows the list of commands in `cofferdam --help`.
fn closing_help() -> String {
    let agents = agents::built_in_profiles().join(", ");
    format!(
        "Agents:
  cofferdam [OPTIONS] AGENT [THE AGENT'S OWN ARGUMENTS]
  AGENT is {agents}, or a profile of your own.
  It takes the options of `run`, and --new.

{EXAMPLES}

`cofferdam COMMAND --help` describes a command's options."
    )
}

/// Run any command in a disposable sandbox. Your files do not change until you apply its work.
#[derive(Parser)]
#[command(name = "cofferdam", version, arg_required_else_help = true)]
#[command(after_help = closing_help())]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

// With `defer`, clap builds the arguments of only the command that is given, which starts faster.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command in a sandbox, on a private copy of this project
    Run(run::Arguments),
    /// Open your shell in a sandbox, on a private copy of this project
    Shell(shell::Arguments),
    /// Start a sandbox that keeps running in the background, and print its name
    Start(start::Arguments),
    /// Run a command in an existing sandbox, and start it again if it has stopped
    Exec(exec::Arguments),
    /// Join a command that runs in the background, with its terminal and its recent output
    Attach(attach::Arguments),
    /// End a sandbox's processes, and keep its changes
    Stop(stop::Arguments),
    /// List this project's sandboxes
    Ls(ls::Arguments),
    /// Go through a sandbox's changes on an interactive screen, and apply those that you accept
    Review(review::Arguments),
    /// Show what a sandbox changed
    Diff(diff::Arguments),
    /// Write a sandbox's changes to your real project
    Apply(apply::Arguments),
    /// Remove a sandbox, and throw away the changes that were not applied
    Discard(discard::Arguments),
    /// Reverse the last apply, and put its changes back in their sandbox
    Undo,
    /// Bring your newer files and commits into a sandbox
    Sync(sync::Arguments),
    /// Copy a sandbox's files to a folder, for example to read them in an editor
    Export(export::Arguments),
    /// Save a sandbox's files as they are now, so that you can rewind to them
    Checkpoint(checkpoint::Arguments),
    /// Stop a sandbox, and take its files back to a checkpoint
    Rewind(rewind::Arguments),
    /// Make a new sandbox that starts with a copy of another sandbox's files
    Fork(fork::Arguments),
    /// Show a sandbox's log: its commands, its requests and what it was refused
    Log(log::Arguments),
    /// Say what the sandbox denied to a command that failed, and what would allow it
    Why(why::Arguments),
    /// List the packages that a sandbox fetched
    Packages(packages::Arguments),
    /// Watch every running sandbox, and answer the requests that wait for approval
    Watch,
    /// Let a sandbox use more hosts, ports, packages or tools, even while it runs
    Allow(allow::Arguments),
    /// Approve a request that waits for you, or list those that wait
    Approve(approve::Arguments),
    /// Refuse a request that waits for you
    Deny(deny::Arguments),
    /// Show what a sandbox in this project may do, or why a URL or path is allowed or refused
    Explain(explain::Arguments),
    /// Write a cofferdam.toml that suits this project
    Init(init::Arguments),
    /// Let this project's cofferdam.toml, as it is now, give its sandboxes more access
    Trust(trust::Arguments),
    /// Fetch an image now, or bring one that was fetched before up to date
    Pull(pull::Arguments),
    /// Free disk space by removing unused snapshots and images and, if asked, old sandboxes
    Gc(gc::Arguments),
    /// Test the sandbox's protections with harmless probes, and score the result
    Verify(verify::Arguments),
    /// Check that this machine can run sandboxes, and say how to fix what is missing
    Doctor(doctor::Arguments),
    /// Offer a sandbox as tools to an MCP client, on standard input and output
    Mcp(mcp::Arguments),
    /// Offer sandboxes over HTTP, to programs that use E2B's clients and the key in COFFERDAM_API_KEY
    Serve(serve::Arguments),
    /// Run an agent in a sandbox, for an editor that speaks the Agent Client Protocol
    Acp(acp::Arguments),
    /// Print shell completions, or write man pages
    Completions(completions::Arguments),
    // The Python and TypeScript packages start this, and speak JSON to it.
    #[command(hide = true)]
    Bridge,
    // `verify` runs this inside the sandbox that it tests. The second argument only has to appear
    // in the list of processes.
    #[command(hide = true)]
    Probe { what: String, _shown: Option<String> },
}

impl Command {
    /// Runs the command, and returns the exit status.
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Run(arguments) => run::run(arguments),
            Self::Shell(arguments) => shell::run(arguments),
            Self::Start(arguments) => start::run(arguments),
            Self::Exec(arguments) => exec::run(arguments),
            Self::Attach(arguments) => attach::run(arguments),
            Self::Stop(arguments) => stop::run(arguments),
            Self::Ls(arguments) => ls::run(arguments),
            Self::Review(arguments) => review::run(arguments),
            Self::Diff(arguments) => diff::run(arguments),
            Self::Apply(arguments) => apply::run(arguments),
            Self::Discard(arguments) => discard::run(arguments),
            Self::Undo => undo::run(),
            Self::Sync(arguments) => sync::run(arguments),
            Self::Export(arguments) => export::run(arguments),
            Self::Checkpoint(arguments) => checkpoint::run(arguments),
            Self::Rewind(arguments) => rewind::run(arguments),
            Self::Fork(arguments) => fork::run(arguments),
            Self::Log(arguments) => log::run(arguments),
            Self::Why(arguments) => why::run(arguments),
            Self::Packages(arguments) => packages::run(arguments),
            Self::Watch => watch::run(),
            Self::Allow(arguments) => allow::run(arguments),
            Self::Approve(arguments) => approve::run(arguments),
            Self::Deny(arguments) => deny::run(arguments),
            Self::Explain(arguments) => explain::run(arguments),
            Self::Init(arguments) => init::run(arguments),
            Self::Trust(arguments) => trust::run(arguments),
            Self::Pull(arguments) => pull::run(arguments),
            Self::Gc(arguments) => gc::run(arguments),
            Self::Verify(arguments) => verify::run(arguments),
            Self::Doctor(arguments) => doctor::run(arguments),
            Self::Mcp(arguments) => mcp::run(arguments),
            Self::Serve(arguments) => serve::run(arguments),
            Self::Acp(arguments) => acp::run(arguments),
            Self::Completions(arguments) => completions::run(arguments, full_tree()),
            Self::Bridge => service::rpc::run().map(|()| status::SUCCESS),
            Self::Probe { what, .. } => ::verify::run_probes(&what).map(|()| status::SUCCESS),
        }
    }
}

/// Builds the definition of every command, with the built-in agents among them.
fn full_tree() -> clap::Command {
    let agent_command = |name: &'static str| {
        let about = format!(
            "Run the agent {name} in a sandbox. The options of `run`, and `--new`, go before its name"
        );
        clap::Command::new(name).about(about).disable_help_flag(true)
    };
    let mut tree = CommandLine::command()
        .subcommands(agents::built_in_profiles().map(agent_command))
        .disable_help_subcommand(true);
    tree.build();
    tree
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_command_has_a_description_of_its_own_and_every_argument_has_help() {
        let tree = full_tree();
        let mut descriptions = BTreeSet::new();
        for command in tree.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            assert!(descriptions.insert(command.get_about().unwrap().to_string()), "{name}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{name} {argument} has no help");
            }
        }
    }

    /// An example is a line of its own, or is followed by two spaces and a remark.
    #[test]
    fn every_example_in_a_command_s_help_parses() {
        let tree = full_tree();
        let mut examples = 0;
        for help in tree.get_subcommands().filter_map(clap::Command::get_after_help) {
            for line in help.to_string().lines().skip(1) {
                let example = line.trim_start().split("  ").next().unwrap();
                let parsed = CommandLine::try_parse_from(split_words(example));
                assert!(parsed.is_ok(), "{example}: {}", parsed.err().unwrap());
                examples += 1;
            }
        }
        assert!(examples > 20, "only {examples} examples were found");
    }

    /// Splits a command at its spaces, except those within single quotes.
    fn split_words(command: &str) -> Vec<&str> {
        let mut words = Vec::new();
        for (position, part) in command.split('\'').enumerate() {
            let is_quoted = position % 2 == 1;
            if is_quoted {
                words.push(part);
            } else {
                words.extend(part.split_whitespace());
            }
        }
        words
    }
}
