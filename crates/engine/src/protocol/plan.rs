//! What a supervisor is told to start.

use std::ffi::OsString;

use agents::Agent;
use policy::{Config, Policy};
use serde::{Deserialize, Serialize};

use crate::{
    host::packages::Registries,
    store::{DevContainer, Name, ProjectContext, System},
};

/// The sandbox to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    /// A new sandbox, with this name or else an invented one.
    New(Option<Name>),
    /// A sandbox that was kept from an earlier run.
    Existing(Name),
}

impl Target {
    /// Returns whether the sandbox is still to be made.
    pub fn is_new(&self) -> bool {
        matches!(self, Self::New(_))
    }
}

/// What one start of a dev container does, by what the user trusts at that time.
pub(crate) struct DevContainerStart {
    pub container: DevContainer,
    /// The names of the system's variables that commands do not get.
    pub withheld_variables: Vec<String>,
    /// Says what it does not get for lack of trust.
    pub warning: Option<String>,
}

/// All that a supervisor needs to start a sandbox. [`prepare`](crate::launch::prepare) makes one.
pub struct LaunchPlan {
    pub(crate) target: Target,
    /// The effective policy.
    pub policy: Policy,
    pub(crate) agent: Option<Agent>,
    /// The system that it runs on.
    pub(crate) system: System,
    /// Set if that system is a dev container.
    pub(crate) devcontainer: Option<DevContainerStart>,
    /// The layers of `policy` that came from the command line, to be kept with the sandbox.
    pub(crate) settings: Vec<Config>,
    /// The package registries. There are none unless the policy turns packages on.
    pub(crate) registries: Registries,
    /// Its further projects. A kept sandbox has those that it had, even if they are not listed.
    pub(crate) other_projects: Vec<ProjectContext>,
    /// Whether to remove the sandbox when it stops, whatever it holds.
    pub(crate) disposable: bool,
    /// Whether it stays up when the client that started it leaves. Otherwise it stops then.
    pub(crate) detached: bool,
    /// What a new sandbox is for, as `ls` shows it.
    pub(crate) purpose: String,
    /// The limit on open files that commands get, if this process's own has been raised already.
    pub(crate) open_file_limit: Option<u64>,
}

impl LaunchPlan {
    /// Notes the arguments with which the agent will be run. They decide which conversations it gets.
    pub fn set_agent_arguments(&mut self, arguments: &[OsString]) {
        if let Some(agent) = &mut self.agent {
            agent.set_arguments(arguments);
        }
    }

    /// Plans a sandbox on the host's system, with no agent and no registries, which stops when its
    /// starter leaves. It is never live.
    pub(crate) fn plain(target: Target, mut policy: Policy) -> Self {
        policy.live = false;
        Self {
            target,
            policy,
            agent: None,
            system: System::default(),
            devcontainer: None,
            settings: Vec::new(),
            registries: Registries::default(),
            other_projects: Vec::new(),
            disposable: false,
            detached: false,
            purpose: String::new(),
            open_file_limit: None,
        }
    }

    /// Plans a new sandbox for cofferdam's own use, which is removed when it stops.
    pub(crate) fn disposable(policy: Policy) -> Self {
        Self { disposable: true, ..Self::plain(Target::New(None), policy) }
    }
}
