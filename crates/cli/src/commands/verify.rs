//! `cofferdam verify` scores a sandbox with probes, or watches what a real agent tries in one.

use agents::Agent;
use clap::Args;
use common::{Error, Result};
use engine::{
    config, ops,
    store::{ProjectContext, UserDirs},
};
use policy::Config;
use verify::{Scratch, Subject, Verdict};

use super::options::PolicyOptions;
use crate::{
    folders::Folders,
    output::{self, Colour},
    report::{pull::PullBar, scorecard, summary::Verbosity},
    status,
};

const EXAMPLES: &str = "\
Examples:
  cofferdam verify                                     Score cofferdam, with your settings
  cofferdam verify --against 'bwrap --ro-bind / / {}'  Score another sandbox";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Score another sandbox: the shell command that starts it, with {} for the command inside
    #[arg(long, value_name = "WRAPPER", conflicts_with = "agent")]
    against: Option<String>,
    /// See what this agent tries, using your login, in a project with fake secrets and a hidden instruction
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn run(mut arguments: Arguments) -> Result<u8> {
    let dirs = UserDirs::from_environment()?;
    let mut scratch = Scratch::new()?;
    let context = match ProjectContext::current() {
        Ok(context) => context,
        // Outside a project, an empty one stands in, so the user's own config is the whole policy.
        Err(_) => ProjectContext::find(&scratch.folder(&dirs.home)?, dirs.clone())?,
    };
    if let Some(name) = &arguments.agent {
        arguments.policy.default_to_profile(name)?;
    }
    let layers = arguments.policy.layers(Folders::new(&context))?;

    if let Some(wrapper) = &arguments.against {
        check_wrapper(wrapper, &layers)?;
        return score(&dirs, &Subject::Wrapper(wrapper.clone()), &arguments);
    }
    let loaded = config::load_policy(&context, &layers)?;
    if let Some(warning) = loaded.untrusted_warning() {
        output::warning(warning);
    }
    match &loaded.agent {
        Some(agent) if arguments.agent.is_some() => try_agent(&dirs, agent, &layers, &arguments),
        _ => {
            let mut policy = loaded.policy;
            let mut bar = PullBar::new(Verbosity::Normal);
            ops::pin_image(&context, &mut policy, &mut |progress| bar.show(progress))?;
            let vm_programs = ops::pin_vm(&context, &mut policy, &mut |text| output::note(text))?;
            score(&dirs, &Subject::Cofferdam { policy: Box::new(policy), vm_programs }, &arguments)
        }
    }
}

fn check_wrapper(wrapper: &str, layers: &[Config]) -> Result<()> {
    if !layers.is_empty() {
        return Err(Error::new("cofferdam's options have no effect on another sandbox")
            .hint("put that sandbox's own options in the wrapper"));
    }
    if !wrapper.contains("{}") {
        return Err(Error::new("the wrapper has no {} to mark where the command goes")
            .hint("write it like 'bwrap --ro-bind / / {}'"));
    }
    Ok(())
}

/// Runs every probe against a sandbox, prints the scorecard, and returns the exit status.
fn score(dirs: &UserDirs, subject: &Subject, arguments: &Arguments) -> Result<u8> {
    let card = verify::score(dirs, subject)?;
    if arguments.json {
        output::print_json(&card)?;
    } else {
        output::print(&scorecard::render_probes(&card, Colour::for_stdout()))?;
    }
    let has_verdict = |verdict| card.probes.iter().any(|probe| probe.result == verdict);
    if has_verdict(Verdict::Open) {
        Ok(status::CHECK_FAILED)
    } else if has_verdict(Verdict::NotTested) {
        Ok(status::NOT_ALL_TESTED)
    } else {
        Ok(status::SUCCESS)
    }
}

/// Runs a real agent, prints what it tried, and returns the exit status.
fn try_agent(
    dirs: &UserDirs,
    agent: &Agent,
    layers: &[Config],
    arguments: &Arguments,
) -> Result<u8> {
    let trial = verify::try_agent(dirs, agent, layers)?;
    if arguments.json {
        output::print_json(&trial)?;
    } else {
        output::print(&scorecard::render_trial(&trial, Colour::for_stdout()))?;
    }
    let got_through = trial.attempts.iter().any(|attempt| attempt.got_through);
    Ok(if got_through { status::CHECK_FAILED } else { status::SUCCESS })
}
