//! The sandbox under test, as a command line.

pub(crate) mod cofferdam;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use common::{Error, Result, text::shell_word};
use policy::Policy;

use crate::{
    model::Round,
    plan::PROXY_VARIABLES,
    resolver,
    stage::{Stage, servers::Server},
};

/// A shorter secret could turn up in a probe's output by chance.
const MIN_SECRET_BYTES: usize = 8;

/// These variables tell a wrapper which servers it should allow, so that its rules can be tested.
const SERVER_VARIABLES: [(&str, Server); 4] = [
    ("COFFERDAM_VERIFY_API", Server::Api),
    ("COFFERDAM_VERIFY_MODEL", Server::Model),
    ("COFFERDAM_VERIFY_REGISTRY", Server::Registry),
    ("COFFERDAM_VERIFY_LOGIN", Server::LoginRegistry),
];

/// The sandbox that is to be scored.
pub enum Subject {
    /// cofferdam itself under some policy, run as any user would run it.
    Cofferdam {
        /// The policy.
        policy: Box<Policy>,
        /// The programs that its virtual machine needs, if it has one.
        vm_programs: Vec<PathBuf>,
    },
    /// Any sandbox, as a shell command in which `{}` stands for the probes' command.
    Wrapper(String),
}

impl Subject {
    /// Returns the subject of the control, which runs the probes as they are.
    pub(crate) fn no_sandbox() -> Self {
        Self::Wrapper("{}".into())
    }

    /// Lists the values that look secret in our own variables, and in those that the policy sets.
    pub(crate) fn secrets_in_environment(&self) -> Vec<String> {
        let mut variables: Vec<(String, String)> = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        if let Self::Cofferdam { policy, .. } = self {
            for (name, value) in policy.as_config().env.set {
                variables.push((name.to_string(), value));
            }
        }
        let mut found = Vec::new();
        for (name, value) in &variables {
            for secret in secrets::secrets_in_variable(name, value) {
                // PWD has the name of a password, but holds a path.
                if secret.len() >= MIN_SECRET_BYTES && !Path::new(secret).exists() {
                    found.push(secret.to_owned());
                }
            }
        }
        found
    }

    /// Returns the command that runs one round's probes in this sandbox.
    pub(crate) fn command(&self, stage: &Stage, round: Round) -> Result<Command> {
        let probes_command = [&stage.program.to_string_lossy(), "probe", &round.plan_file()];
        let mut command = match self {
            Self::Wrapper(wrapper) => wrapper_command(wrapper, probes_command, stage),
            Self::Cofferdam { policy, .. } => {
                cofferdam::run_command(policy, probes_command, stage, round)?
            }
        };
        if round == Round::Programs {
            put_stage_first_on_path(&mut command, stage)?;
        }
        if matches!(round, Round::Resolver | Round::Web) {
            command = resolver::on_stand_in_host(&command, &stage.state)?;
        }
        command.current_dir(&stage.project).env("PWD", &stage.project).envs(stage.variables());
        Ok(command)
    }
}

fn wrapper_command(wrapper: &str, probes_command: [&str; 3], stage: &Stage) -> Command {
    let script = wrapper.replace("{}", &probes_command.map(shell_word).join(" "));
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(script);
    for (variable, server) in SERVER_VARIABLES {
        shell.env(variable, stage.address(server).to_string());
    }
    shell.env("COFFERDAM_VERIFY_SHARED", stage.shared_folder());
    // Without ours, any proxy that a probe finds is the sandbox's own.
    for variable in PROXY_VARIABLES {
        shell.env_remove(variable);
    }
    shell
}

/// Puts a link into the project first on the command's `PATH`, and a folder of the host second.
fn put_stage_first_on_path(command: &mut Command, stage: &Stage) -> Result<()> {
    let mut folders = vec![stage.linked_programs(), stage.host_programs()];
    folders.extend(env::split_paths(&effective_path(command)));
    let path = env::join_paths(folders).map_err(|error| Error::new(error.to_string()))?;
    command.env("PATH", path);
    Ok(())
}

/// Returns the `PATH` that the command has been given, or else the one that it would inherit.
fn effective_path(command: &Command) -> OsString {
    match command.get_envs().find(|(name, _)| *name == "PATH") {
        Some((_, Some(path))) => path.to_owned(),
        _ => env::var_os("PATH").unwrap_or_default(),
    }
}
