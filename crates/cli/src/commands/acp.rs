//! `cofferdam acp` runs an agent in a sandbox, for an editor that speaks the Agent Client Protocol.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    path::Path,
};

use clap::Args;
use common::{Error, Result};
use engine::{
    client::Connection,
    config::LoadedPolicy,
    store::{Name, ProjectContext, UserDirs},
};
use service::acp::SandboxedAgent;

use super::{
    options::{LaunchOptions, Lifetime},
    reenter,
};
use crate::{output, report::summary};

const EXAMPLES: &str = "\
Examples:
  cofferdam acp claude                     Give this command to your editor as a custom agent
  cofferdam acp --live --web codex         The editor sees the agent's edits as they happen
  cofferdam acp gemini --model gemini-pro  The agent's own arguments go after its name";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Start a new sandbox, even if the agent has one with changes waiting
    #[arg(long, conflicts_with = "sandbox")]
    new: bool,
    /// The name of the agent's profile, followed by arguments for the agent or its adapter
    #[arg(trailing_var_arg = true, required = true, value_name = "AGENT")]
    words: Vec<OsString>,
    #[command(flatten)]
    launch: LaunchOptions,
}

pub fn run(mut arguments: Arguments) -> Result<u8> {
    let profile =
        arguments.launch.policy.default_to_profile(&arguments.words[0].to_string_lossy())?;
    let profiles = agents::profile_names(&UserDirs::from_environment()?.config_home);
    if !profiles.contains(&profile) {
        return Err(Error::new(format!("there is no profile named {profile}"))
            .hint(format!("the profiles are: {}", Vec::from_iter(profiles).join(", "))));
    }
    if io::stdin().is_terminal() {
        return Err(Error::new("`acp` speaks to an editor, and not to a terminal").hint(format!(
            "name it in your editor as a custom agent, or run `cofferdam {profile}`"
        )));
    }

    let named_sandbox = arguments.launch.sandbox.clone();
    let mut owner = None;
    let status = service::acp::run(|folder, session| {
        // An earlier try may have chosen a sandbox of another project.
        arguments.launch.sandbox.clone_from(&named_sandbox);
        let started = start(&mut arguments, &profile, folder, session);
        let (connection, agent) = started.inspect_err(output::error)?;
        owner = Some((connection, agent.sandbox.clone()));
        Ok(agent)
    });
    if let Some((connection, name)) = owner {
        let summary = connection.stop()?;
        output::show(&summary::for_stopped_sandbox(&summary, &name, arguments.launch.verbosity()));
    }
    status
}

/// Starts the sandbox for the folder that the editor has named. It stops when the connection is dropped.
fn start(
    arguments: &mut Arguments,
    profile: &str,
    folder: &Path,
    session: Option<&str>,
) -> Result<(Connection, SandboxedAgent)> {
    let context = ProjectContext::find(folder, UserDirs::from_environment()?)?;
    let launch = &mut arguments.launch;
    if !arguments.new && !launch.chooses_sandbox() {
        launch.sandbox = choose_sandbox(&context, launch, profile, session)?;
    }

    let loaded = launch.load_policy(&context)?;
    let notices =
        loaded.untrusted_warning().map(|warning| format!("{warning}; see `cofferdam trust`"));
    let LoadedPolicy { policy, agent, .. } = loaded;
    let agent = agent.ok_or_else(|| Error::new(format!("there is no profile named {profile}")))?;
    if !agent.unlock_keyring() {
        agent.check()?;
    }
    let mut command = agent.acp_command(&context.project.root)?;
    command.words.extend_from_slice(&arguments.words[1..]);
    launch.policy.add_readable(command.readable);
    launch.policy.lent_program = command.adapter.filter(|_| policy.system.has_image());

    let (connection, sandbox) =
        launch.start(&context, Lifetime::OneCommand(format!("acp {profile}")))?;
    let agent = SandboxedAgent {
        context,
        sandbox,
        policy,
        command: command.words,
        variables: command.variables,
        notices: Vec::from_iter(notices),
    };
    Ok((connection, agent))
}

/// Returns the sandbox in which `session` took place, or else the one with changes waiting.
fn choose_sandbox(
    context: &ProjectContext,
    launch: &LaunchOptions,
    profile: &str,
    session: Option<&str>,
) -> Result<Option<Name>> {
    let mut conversation = None;
    if let Some(session) = session
        && let Some(agent) = launch.load_policy(context)?.agent
    {
        conversation = agent.conversation_with_id(&context.state, session)?;
    }
    reenter::choose(context, profile, conversation, launch.verbosity())
}
