//! Asks the user's shell which variables its start-up files set. Many tools get onto `PATH` that way.

use std::{
    ffi::{OsStr, OsString},
    os::{fd::AsFd, unix::ffi::OsStrExt},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use common::{Context, Error, Result, env::Environment, locked};
use devcontainer::{Probe, steers_agent};
use policy::Policy;

use super::{
    output::read_available,
    runner::{Runner, wait_for_activity},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: usize = 256 << 10;
/// Stands before and after the variables, since start-up files may print anything.
const MARKER: &[u8] = b"cofferdam-variables";
const SCRIPT: &str =
    r"printf '\0cofferdam-variables\0'; cat /proc/self/environ; printf 'cofferdam-variables\0'";
/// The variables that describe that one shell.
const TRANSIENT: [&str; 7] = ["_", "OLDPWD", "PWD", "SHLVL", "PS1", "TERM", "COLORTERM"];

/// What the user's shell adds to the sandbox's variables. Its clones share one value.
#[derive(Clone, Default)]
pub(in crate::supervisor) struct ShellVariables(Arc<Mutex<Environment>>);

impl ShellVariables {
    /// Lays them over a command's variables.
    pub(in crate::supervisor) fn add_to(&self, environment: &mut Environment) {
        environment.extend(locked(&self.0).clone());
    }

    /// Runs the shell, and takes what it has added in place of what an earlier one had.
    pub(super) fn probe(&self, runner: &Runner, probe: Probe, policy: &Policy) -> Result<()> {
        let Some(options) = probe.shell_options() else { return Ok(()) };
        let output = run_shell(runner, options)?;
        let mut added = added_variables(&runner.environment, &output);
        added.retain(|name, _| !steers_agent(&name.to_string_lossy(), policy));
        *locked(&self.0) = added;
        Ok(())
    }
}

/// Returns what the shell prints. If the image has none, that is nothing.
fn run_shell(runner: &Runner, options: &str) -> Result<Vec<u8>> {
    let shell = runner.environment.get(OsStr::new("SHELL")).cloned();
    let arguments = vec![shell.unwrap_or_else(|| "/bin/sh".into()), options.into(), SCRIPT.into()];
    let (reader, writer) = jail::private_pipe().cannot("create a pipe")?;
    let streams = [Some(writer.as_fd()), None];
    let mut running = vec![runner.launch(arguments, runner.environment.clone(), streams)?];

    let deadline = Instant::now() + TIMEOUT;
    let mut output = Vec::new();
    while let Some(shell) = running.first() {
        if Instant::now() >= deadline || output.len() > MAX_OUTPUT_BYTES {
            shell.kill();
            return Err(Error::new(
                "the dev container's shell took too long or printed too much, so the variables of \
                 its start-up files are missing; `\"userEnvProbe\": \"none\"` leaves them out",
            ));
        }
        wait_for_activity(&mut running, reader.as_fd(), Some(deadline));
        output.extend(read_available(reader.as_fd()));
    }
    Ok(output)
}

/// Picks from the shell's output the variables that `base` lacks. So a start-up file cannot undo what
/// cofferdam or the user has set. The exception is `PATH`, to whose front it can add.
fn added_variables(base: &Environment, output: &[u8]) -> Environment {
    let mut added = Environment::new();
    let sections: Vec<_> = output.split(|byte| *byte == 0).collect();
    let Some(entries) = sections.split(|entry| *entry == MARKER).nth(1) else { return added };
    for entry in entries {
        let mut parts = entry.splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
        let (Some(name), Some(value)) = (parts.next(), parts.next()) else { continue };
        match base.get(name) {
            Some(path) if name == "PATH" => {
                added.insert(name.into(), extend_path(path, value));
            }
            None if !TRANSIENT.iter().any(|transient| name == *transient) => {
                added.insert(name.into(), value.into());
            }
            _ => {}
        }
    }
    added
}

/// Adds the folders that only `probed` has. Those that it has before any known one go in front.
/// `/etc/profile` often sets `PATH` afresh, so the shell's own may have lost the image's folders.
fn extend_path(base: &OsStr, probed: &OsStr) -> OsString {
    let known: Vec<_> = base.as_bytes().split(|byte| *byte == b':').collect();
    let probed: Vec<_> = probed.as_bytes().split(|byte| *byte == b':').collect();
    let first_known = probed.iter().position(|folder| known.contains(folder));
    let (front, back) = probed.split_at(first_known.unwrap_or(0));
    let back = back.iter().filter(|folder| !known.contains(folder));
    let folders: Vec<_> = front.iter().chain(&known).chain(back).copied().collect();
    OsStr::from_bytes(&folders.join(&b':')).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_adds_variables_and_changes_none_but_path() {
        let variables = |pairs: &[(&str, &str)]| -> Environment {
            pairs.iter().map(|(name, value)| (name.into(), value.into())).collect()
        };
        let base = variables(&[("PATH", "/image:/bin"), ("HOME", "/home/me")]);
        let output = b"A=greeting\0cofferdam-variables\0HOME=/x\0PATH=/nvm:/bin:/games\0NEW=a=b\0\
            SHLVL=2\0cofferdam-variables\0B=farewell";
        assert_eq!(
            added_variables(&base, output),
            variables(&[("PATH", "/nvm:/image:/bin:/games"), ("NEW", "a=b")])
        );
    }
}
