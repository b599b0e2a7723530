//! The options that start a sandbox, for `run`, `shell`, `start`, `mcp` and the agents.

use std::ffi::OsString;

use clap::Args;
use common::Result;
use engine::{
    client::Connection,
    config::{LoadedPolicy, load_policy},
    launch::{self, LaunchNotice, LaunchSpec, Settings, Target},
    protocol::PublishedPort,
    store::{Name, ProjectContext},
};
use policy::{Config, DefaultAction, Policy};

use super::policy::PolicyOptions;
use crate::{
    folders::Folders,
    output,
    report::{progress::StartProgress, pull::PullBar, steps, summary::Verbosity},
    screens::prompt,
};

// Says which sandbox to start, and how.
#[derive(Args, Default)]
pub struct LaunchOptions {
    /// Give the new sandbox this name; a named sandbox is kept even if nothing changed
    #[arg(long)]
    pub name: Option<Name>,
    /// Use this existing sandbox instead of a new one
    #[arg(short, long, value_name = "NAME", conflicts_with = "name")]
    pub sandbox: Option<Name>,
    /// Discard the sandbox and its changes when it stops
    #[arg(long = "rm")]
    pub is_disposable: bool,
    /// Do not print progress, or the summary at the end
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub policy: PolicyOptions,
    /// The arguments of the agent that the sandbox is started for, if it is.
    #[arg(skip)]
    pub agent_arguments: Option<Vec<OsString>>,
}

/// How long a sandbox runs.
pub enum Lifetime {
    /// It runs one command, which `ls` shows in these words, and stops with this process.
    OneCommand(String),
    /// It runs until it is stopped.
    Detached,
}

impl LaunchOptions {
    /// Returns the sandbox that the options name.
    pub fn target(&self) -> Target {
        match &self.sandbox {
            Some(name) => Target::Existing(name.clone()),
            None => Target::New(self.name.clone()),
        }
    }

    /// Says whether the options decide which sandbox is used, so that none is re-entered unasked.
    pub fn chooses_sandbox(&self) -> bool {
        self.name.is_some() || self.sandbox.is_some() || self.is_disposable
    }

    /// Returns how much the user wants to be told.
    pub fn verbosity(&self) -> Verbosity {
        Verbosity::from_quiet_option(self.quiet)
    }

    /// Returns the layers of config that the options ask for.
    pub fn layers(&self, context: &ProjectContext) -> Result<Vec<Config>> {
        self.policy.layers(Folders::new(context))
    }

    /// Returns the policy that the sandbox would run under, with its agent.
    pub fn load_policy(&self, context: &ProjectContext) -> Result<LoadedPolicy> {
        let mut settings = match &self.sandbox {
            Some(name) => context.state.pick(Some(name))?.settings().to_vec(),
            None => Vec::new(),
        };
        settings.extend(self.layers(context)?);
        load_policy(context, &settings)
    }

    /// Starts the sandbox and shows its progress. Returns a connection to it, and its name.
    pub fn start(
        &self,
        context: &ProjectContext,
        lifetime: Lifetime,
    ) -> Result<(Connection, Name)> {
        let is_detached = matches!(lifetime, Lifetime::Detached);
        let spec = LaunchSpec {
            target: self.target(),
            settings: Settings::Added(self.layers(context)?),
            disposable: self.is_disposable,
            detached: is_detached,
            purpose: match lifetime {
                Lifetime::OneCommand(command) => command,
                Lifetime::Detached => String::new(),
            },
        };
        let mut pull_bar = PullBar::new(self.verbosity());
        let mut plan = launch::prepare(context, spec, |notice| {
            show_notice(notice, self.verbosity(), &mut pull_bar)
        })?;
        if let Some(arguments) = &self.agent_arguments {
            plan.set_agent_arguments(arguments);
        }
        if may_ask(&plan.policy) && !self.quiet {
            let how = if !is_detached && prompt::is_available() {
                "press Ctrl-] to answer them"
            } else {
                "run `cofferdam watch` in another terminal"
            };
            output::note(format!("some requests will wait for your approval: {how}"));
        }
        let mut progress = StartProgress::new(self.verbosity());
        let (connection, started) =
            launch::start(context, plan, move |update| progress.show(update))?;
        announce_ports(&started.published);
        Ok((connection, started.name))
    }
}

fn show_notice(notice: LaunchNotice, verbosity: Verbosity, pull_bar: &mut PullBar) {
    match notice {
        LaunchNotice::Pull(progress) => pull_bar.show(progress),
        LaunchNotice::Step(event) => steps::show(event, verbosity),
        LaunchNotice::Fetch(text) => output::note(text),
        LaunchNotice::Recovered(text) | LaunchNotice::OutOfBounds(text) => output::warning(text),
        LaunchNotice::Untrusted(text) => {
            output::warning(text);
            output::detail("hint: read it, then run `cofferdam trust`");
        }
    }
}

/// Says whether a request could have to wait for the user's approval.
fn may_ask(policy: &Policy) -> bool {
    !policy.network.ask.is_empty()
        || !policy.tools.ask.is_empty()
        || policy.github.is_enabled()
        || policy.network.unknown == Some(DefaultAction::Ask)
}

/// Tells the user where the host reaches each published port.
pub fn announce_ports(ports: &[PublishedPort]) {
    for PublishedPort { host, inside } in ports {
        output::note(format!("port {inside} is published at 127.0.0.1:{host}"));
    }
}
