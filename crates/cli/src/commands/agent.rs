//! `cofferdam [FLAGS] AGENT [ITS ARGUMENTS]`

use std::ffi::OsString;

use clap::Parser;
use common::Result;
use sandbox::internal::{Name, Places, Site, Stored};

use super::run;
use crate::{flags::recovered_site, output};

/// The agents of `cofferdam --help`. Users' own profiles work the same way.
pub const HELP: &str = "Agents:
  claude, codex, gemini, opencode, aider, or a profile of your own:
  cofferdam [FLAGS] AGENT [ITS OWN ARGUMENTS], with the flags of `run` and --new";

/// Run an agent in a sandbox on this project
#[derive(Parser)]
#[command(name = "cofferdam", override_usage = "cofferdam [OPTIONS] <AGENT> [ITS ARGUMENTS]...")]
pub struct Arguments {
    /// Start clean, even if the agent has a sandbox with changes waiting
    #[arg(long, conflicts_with = "sandbox")]
    new: bool,
    /// The agent's profile, then its own arguments
    #[arg(trailing_var_arg = true, required = true, value_name = "AGENT")]
    words: Vec<OsString>,
    #[command(flatten)]
    options: run::Options,
}

/// Whether a command line that is none of our commands names an agent.
pub fn is_named() -> bool {
    let profiles = Places::from_environment().map(|places| places.profiles()).unwrap_or_default();
    std::env::args_os()
        .skip(1)
        .any(|word| word.to_str().is_some_and(|word| profiles.contains(word)))
}

pub fn run(Arguments { new, mut words, mut options }: Arguments) -> Result<u8> {
    let (site, launch) = (recovered_site()?, &mut options.launch);
    let profile = launch.policy.use_profile(&words[0].to_string_lossy())?;
    if !new && launch.name.is_none() && launch.sandbox.is_none() && !launch.rm {
        launch.sandbox = waiting(&site, &profile);
        let said = launch.sandbox.as_ref().filter(|_| !launch.quiet);
        said.into_iter().for_each(|name| {
            output::note(format!(
                "re-entering sandbox {name}, which has changes waiting; `--new` starts clean"
            ))
        });
    }
    let kept = launch.sandbox.as_ref().map(|name| site.state.pick(Some(name))).transpose()?;
    let settings = [
        kept.map(|sandbox| sandbox.settings().to_vec()).unwrap_or_default(),
        launch.policy.layers(&site)?,
    ]
    .concat();
    if let Some(agent) = site.policy(&settings)?.agent {
        agent.check()?;
        words[0] = agent.program().into();
    }
    run::in_sandbox(options, words)
}

/// The agent's stopped sandbox with changes, if it has exactly one.
fn waiting(site: &Site, profile: &str) -> Option<Name> {
    let waits = |sandbox: &Stored| {
        sandbox.profile() == Some(profile)
            && !sandbox.is_running()
            && sandbox.changes(site).is_ok_and(|changes| changes.is_worth_keeping())
    };
    let mut waiting =
        site.state.sandboxes().into_iter().filter_map(|(_, sandbox)| sandbox.ok()).filter(waits);
    waiting.next().filter(|_| waiting.next().is_none()).map(|sandbox| sandbox.name)
}
