//! `cofferdam [OPTIONS] AGENT [ITS ARGUMENTS]` runs a coding agent in a sandbox, with its profile.
//!
//! Every command line that starts with none of cofferdam's commands comes here, so this is also
//! where a mistyped command is explained.

use std::{collections::BTreeSet, env, ffi::OsString};

use clap::{CommandFactory, Parser, Subcommand};
use common::{Context, Error, Result, text::did_you_mean};
use engine::store::UserDirs;

use super::{
    recovery::recovered_project,
    reenter,
    run::{self, RunOptions},
    tree::Command,
};
use crate::status;

const EXAMPLES: &str = "\
Examples:
  cofferdam claude                           Run an agent on a private copy of this project
  cofferdam --allow docs.example.com claude  cofferdam's options go before the agent's name
  cofferdam claude --resume                  The agent's own arguments go after it";

/// Run an agent in a sandbox, on a private copy of this project
#[derive(Parser)]
#[command(name = "cofferdam", override_usage = "cofferdam [OPTIONS] <AGENT> [ITS ARGUMENTS]...")]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Start a new sandbox, even if the agent has one with changes waiting
    #[arg(long, conflicts_with = "sandbox")]
    new: bool,
    /// The name of the agent's profile, followed by the agent's own arguments
    #[arg(trailing_var_arg = true, required = true, value_name = "AGENT")]
    words: Vec<OsString>,
    #[command(flatten)]
    options: RunOptions,
}

/// Runs the agent that the first word names, or says what is wrong with that word.
pub fn run(arguments: Arguments) -> Result<u8> {
    let profiles = profile_names();
    let is_profile = |word: &OsString| profiles.contains(&*word.to_string_lossy());
    match &arguments.words[..] {
        [first, ..] if is_profile(first) => run_agent(arguments),
        [first, second, ..] if first == "help" && is_profile(second) => {
            Arguments::command().print_help().cannot("print the help")?;
            Ok(status::SUCCESS)
        }
        words => Err(explain_mistake(words, &profiles)),
    }
}

/// Says whether any word of the command line names an agent.
pub fn is_named_on_command_line() -> bool {
    let profiles = profile_names();
    env::args_os().skip(1).any(|word| word.to_str().is_some_and(|word| profiles.contains(word)))
}

/// Returns the names of the built-in profiles and of the user's own.
fn profile_names() -> BTreeSet<String> {
    match UserDirs::from_environment() {
        Ok(dirs) => agents::profile_names(&dirs.config_home),
        // The same error comes up again, and is reported, when the agent starts.
        Err(_) => agents::built_in_profiles().map(String::from).into(),
    }
}

/// Says what is wrong with a command line whose first word, after any options, is no agent.
fn explain_mistake(words: &[OsString], profiles: &BTreeSet<String>) -> Error {
    let first = words[0].to_string_lossy();
    if Command::has_subcommand(&first) {
        return Error::new(format!("options go after `{first}`, and only before an agent's name"))
            .hint(format!("`cofferdam {first} --help` lists the options that it takes"));
    }
    let tree = Command::augment_subcommands(clap::Command::default());
    let commands = tree.get_subcommands().map(clap::Command::get_name);
    let advice = did_you_mean(&first, commands.chain(profiles.iter().map(String::as_str)))
        .unwrap_or_else(|| "see `cofferdam --help`.".into());
    let command = run::quote_command(words);
    Error::new(format!("`{first}` is neither a command nor an agent"))
        .hint(format!("{advice} To run a program, write `cofferdam run -- {command}`"))
}

fn run_agent(Arguments { new, mut words, mut options }: Arguments) -> Result<u8> {
    let context = recovered_project()?;
    let launch = &mut options.launch;
    let profile = launch.policy.default_to_profile(&words[0].to_string_lossy())?;

    if !new && !launch.chooses_sandbox() {
        let conversation = match launch.load_policy(&context)?.agent {
            Some(agent) => engine::ops::resumed_conversation(&context, &agent, &words[1..])?,
            None => None,
        };
        launch.sandbox = reenter::choose(&context, &profile, conversation, launch.verbosity())?;
    }
    // It is loaded again, because the chosen sandbox's own settings may give the agent its login.
    if let Some(agent) = launch.load_policy(&context)?.agent {
        if !agent.unlock_keyring() {
            agent.check()?;
        }
        words[0] = agent.program().into();
    }
    launch.agent_arguments = Some(words[1..].to_vec());
    run::run_in_sandbox(options, words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_is_no_agent_gets_the_likely_fix() {
        let profiles = BTreeSet::from(["claude".to_owned()]);
        for (word, cause, hint) in [
            ("run", "options go after `run`", "`cofferdam run --help`"),
            ("claud", "neither a command nor an agent", "`claude`"),
            ("reveiw", "neither a command nor an agent", "`review`"),
            ("python3", "neither a command nor an agent", "`cofferdam run -- python3 'a b'`"),
        ] {
            let error = explain_mistake(&[word.into(), "a b".into()], &profiles);
            assert!(error.cause.contains(cause), "{error:?}");
            assert!(error.hint.as_ref().unwrap().contains(hint), "{error:?}");
        }
    }
}
