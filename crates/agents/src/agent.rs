//! An agent as this user has set it up: its profile, read against the host's files and variables.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use common::{Error, Result, name::Name};
use policy::{Config, Policy};
use secrets::CredentialSource;
use workspace::SandboxHome;

use crate::{
    acp::{self, AcpCommand},
    context::{HostContext, ProjectStore},
    home::{self, HomeSpec, Populated},
    host::HostFiles,
    profile,
    reviewed::ReviewRules,
    setup::{self, Setup},
    transcripts::{self, AgentRecord, Conversation, Offer, SandboxId, wanted_conversation},
};

/// A coding agent, such as Claude Code, with all that it needs to run in a sandbox.
#[derive(Clone, Debug)]
pub struct Agent {
    /// The name of its profile.
    name: String,
    /// The folder in which it will start.
    folder: PathBuf,
    setup: Setup,
    /// The arguments with which it will be run, if those are known.
    arguments: Option<Vec<OsString>>,
}

impl Agent {
    /// Loads the profile `name`, and reads the user's settings for that agent. `user_policy` is the
    /// policy as it would be without the profile.
    pub fn new(context: &HostContext, name: &str, user_policy: Policy) -> Result<Self> {
        let mut profile = profile::load(context, name, &BTreeMap::new())?;
        if !profile.values.is_empty() {
            // Only the profile can say where its values are, so it is loaded a second time.
            let values = HostFiles::new(context, &profile).named_texts(&profile.values)?;
            profile = profile::load(context, name, &values)?;
        }
        let setup = setup::discover(context, profile, user_policy)?;
        Ok(Self { name: name.into(), folder: context.folder.clone(), setup, arguments: None })
    }

    /// Notes the arguments with which it will be run. They decide which conversations it is given.
    pub fn set_arguments(&mut self, arguments: &[OsString]) {
        self.arguments = Some(arguments.to_vec());
    }

    /// Returns the settings that the agent adds to the policy, beneath the user's own.
    pub fn policy_layer(&self) -> &Config {
        &self.setup.layer
    }

    /// Returns the name of the agent's program, as the profile gives it.
    pub fn program(&self) -> &str {
        &self.setup.profile.program
    }

    /// Returns the path of that program, if the host has it. Another machine runs its own.
    pub fn program_path(&self) -> Option<&Path> {
        self.setup.program_path.as_deref().filter(|_| !self.setup.user_policy.on.is_remote())
    }

    /// Checks that the agent is installed, and has a model to talk to. An image or another machine
    /// may have its own.
    pub fn check(&self) -> Result<()> {
        let Setup { profile, layer, user_policy, program_path, .. } = &self.setup;
        let program = &profile.program;
        let may_be_elsewhere = user_policy.system.has_image() || user_policy.on.is_remote();
        if program_path.is_none() && !may_be_elsewhere {
            let hint = match &profile.install {
                Some(command) => format!("install it with `{command}`"),
                None => "install it".to_owned(),
            };
            return Err(Error::new(format!("{program} is not on your PATH")).hint(hint));
        }
        if let Some(error) = &self.setup.cloud_error {
            return Err(error.clone());
        }
        let has_model = !layer.network.model.is_empty() || !user_policy.network.model.is_empty();
        if !profile.apis.is_empty() && !has_model {
            if let Some(error) = &self.setup.login_error {
                return Err(error.clone());
            }
            let hint = profile.log_in.as_deref().unwrap_or("give it a key outside the sandbox");
            let cause = format!("{program} has no login or API key on this machine");
            return Err(Error::new(cause).hint(hint));
        }
        Ok(())
    }

    /// If the agent's login is in a locked keyring, has the desktop ask the user to unlock it. Returns
    /// whether they did, after which the agent must be loaded again.
    pub fn unlock_keyring(&self) -> bool {
        self.setup.locked_item.as_ref().is_some_and(|item| item.read().is_ok())
    }

    /// Returns the command to run: the program, the profile's arguments, and then the user's.
    pub fn command(&self, user_arguments: &[OsString]) -> Vec<OsString> {
        let profile = &self.setup.profile;
        let program = match self.program_path() {
            Some(path) => OsString::from(path),
            None => OsString::from(&profile.program),
        };
        let mut command = vec![program];
        command.extend(profile.arguments.iter().map(OsString::from));
        for (argument, overriding_flags) in &profile.default_arguments {
            if !overriding_flags.iter().any(|flag| has_flag(user_arguments, flag)) {
                command.push(argument.into());
            }
        }
        command.extend_from_slice(user_arguments);
        command
    }

    /// Returns the command that runs the agent on one prompt, or `None` if its profile has none.
    pub fn unattended_command(&self, prompt: &str) -> Option<Vec<OsString>> {
        let profile = &self.setup.profile;
        if profile.unattended.is_empty() {
            return None;
        }
        let mut command = vec![OsString::from(&profile.program)];
        command.extend(profile.unattended.iter().map(OsString::from));
        command.push(prompt.into());
        Some(command)
    }

    /// Returns the command that makes the agent speak the Agent Client Protocol in `project`.
    pub fn acp_command(&self, project: &Path) -> Result<AcpCommand> {
        acp::command(&self.name, &self.setup.profile, self.program_path(), project)
    }

    /// Returns what a sandbox's record must keep of this agent.
    pub fn record(&self) -> AgentRecord {
        let profile = &self.setup.profile;
        let transcripts = profile.transcripts.iter().map(|path| path.0.display().to_string());
        AgentRecord {
            profile: self.name.clone(),
            transcripts: transcripts.collect(),
            ignored: profile.ignore.clone(),
            folder: Some(self.folder.to_string_lossy().into_owned()),
            id_shape: profile.resume.id_shape.clone(),
        }
    }

    /// Returns a function that reads a credential from the agent's own files. It is `None` for a
    /// credential that is kept anywhere else.
    pub fn credential_source(&self, credential: &str) -> Option<CredentialSource> {
        self.setup.origins.get(credential)?.source(&self.setup.host)
    }

    /// Lists the paths of the home that hold the agent's own files.
    pub fn own_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(home::own_paths(&self.setup, &self.review_rules()?))
    }

    /// Removes the agent's files from a sandbox's home, so that they can be written anew.
    pub fn clear_home(&self, home: &SandboxHome) -> Result<()> {
        home::clear(&self.own_paths()?, home)
    }

    /// Writes the agent's files into a sandbox's home.
    pub fn populate_home(&self, spec: &HomeSpec<'_>) -> Result<Populated> {
        home::populate(&self.setup, self.review_rules()?, spec)
    }

    fn review_rules(&self) -> Result<ReviewRules> {
        ReviewRules::new(&self.setup.profile, &self.setup.host, &self.folder)
    }

    /// Copies the conversations that may go on in a sandbox into its home. Returns what the user
    /// should be told.
    pub fn restore_transcripts(
        &self,
        state: &dyn ProjectStore,
        sandbox: &SandboxId,
        home: &SandboxHome,
    ) -> Result<Option<String>> {
        let resume = &self.setup.profile.resume;
        let offer = match &self.arguments {
            Some(words) => wanted_conversation(resume, words).map_or(Offer::Fresh, Offer::Resuming),
            None => Offer::Everything,
        };
        let others = transcripts::restore(&self.record(), resume, state, sandbox, &offer, home)?;
        if others.is_empty() {
            return Ok(None);
        }
        let names: Vec<_> = others.iter().map(Name::as_str).collect();
        Ok(Some(format!(
            "the conversations of other sandboxes are not offered here; `-s NAME` enters one of {}",
            names.join(", ")
        )))
    }

    /// Says whether `arguments` make the agent go on with an earlier conversation.
    pub fn resumes(&self, arguments: &[OsString]) -> bool {
        wanted_conversation(&self.setup.profile.resume, arguments).is_some()
    }

    /// Finds where the conversation with this id took place. Returns `None` if the profile does not
    /// say how one is resumed.
    pub fn conversation_with_id(
        &self,
        state: &dyn ProjectStore,
        id: &str,
    ) -> Result<Option<Conversation>> {
        let resume = &self.setup.profile.resume;
        let Some(word) = resume.words.iter().find(|word| !resume.latest.contains(word)) else {
            return Ok(None);
        };
        self.resumed_conversation(state, &[word.into(), id.into()])
    }

    /// Finds where the conversation that `arguments` resume took place. Returns `None` if they
    /// start a new one.
    pub fn resumed_conversation(
        &self,
        state: &dyn ProjectStore,
        arguments: &[OsString],
    ) -> Result<Option<Conversation>> {
        let resume = &self.setup.profile.resume;
        let Some(wanted) = wanted_conversation(resume, arguments) else { return Ok(None) };
        transcripts::find_resumed(&self.record(), resume, state, &wanted).map(Some)
    }
}

/// Returns whether `flag` is among the arguments, alone or as `FLAG=VALUE`.
fn has_flag(arguments: &[OsString], flag: &str) -> bool {
    let mut words = arguments.iter().filter_map(|argument| argument.to_str());
    words.any(|word| word.split('=').next() == Some(flag))
}
