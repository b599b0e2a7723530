//! Carries out the steps of a template's build, inside its sandbox.

use std::{
    fs::File,
    io::{self, Seek},
    time::Duration,
};

use sandbox::{Chunk, Command, Sandbox};
use serde::Deserialize;

use crate::{
    error::{ApiError, Result},
    keys::Variables,
    sandboxes::session::{Defaults, check_variables},
};

const STEP_TIMEOUT: Duration = Duration::from_secs(3600);
const ARCHIVE: &str = "/tmp/.cofferdam-copy.tar";
const COPY_SCRIPT: &str = include_str!("copy.sh");

/// One step, as a client describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Step {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub args: Vec<String>,
    /// For a `COPY`, the name of its upload.
    pub files_hash: Option<String>,
}

/// Runs steps in a sandbox, and keeps the defaults that they set.
pub(super) struct Runner<'a> {
    pub sandbox: &'a Sandbox,
    pub defaults: Defaults,
    /// Receives what the commands print.
    pub log: &'a dyn Fn(&str),
}

impl Runner<'_> {
    /// `upload` is the archive of the files that a `COPY` names.
    pub(super) fn run(&mut self, step: &Step, upload: Option<&File>) -> Result<()> {
        let arguments: Vec<&str> = step.args.iter().map(String::as_str).collect();
        match (step.kind.as_str(), &arguments[..]) {
            ("RUN", [script, user @ ..]) => {
                self.run_command(self.defaults.script(script, user.first().copied())?)?;
            }
            ("COPY", [source, destination, options @ ..]) => {
                let upload = upload.ok_or_else(|| ApiError::invalid("its files were not sent"))?;
                // The first option is an owner, which means nothing where users are pretended.
                self.copy(upload, source, destination, options.get(1).unwrap_or(&""))?;
            }
            ("ENV", pairs) if pairs.len() % 2 == 0 => {
                for pair in pairs.chunks(2) {
                    let variable = Variables::from([(pair[0].into(), self.expand(pair[1])?)]);
                    check_variables(&variable)?;
                    self.defaults.variables.extend(variable);
                }
            }
            ("WORKDIR", [folder]) => {
                let folder = self.defaults.resolve(folder)?;
                self.run_as_root(&["mkdir", "-p", &folder.to_string_lossy()])?;
                self.defaults.folder = folder;
            }
            ("USER", [user]) => {
                self.defaults.other_user(Some(user))?;
                self.defaults.user = Some((*user).to_owned());
            }
            (kind, _) => return Err(ApiError::unsupported(format!("this form of {kind}"))),
        }
        Ok(())
    }

    fn copy(&self, mut upload: &File, source: &str, destination: &str, mode: &str) -> Result<()> {
        upload.rewind()?;
        let mut archive = self.sandbox.create(ARCHIVE)?;
        io::copy(&mut upload, &mut archive)?;
        archive.finish()?;
        let mut resolved = self.defaults.resolve(destination)?.to_string_lossy().into_owned();
        if destination.ends_with('/') {
            resolved.push('/');
        }
        self.run_as_root(&[
            "/bin/bash",
            "-c",
            COPY_SCRIPT,
            "copy",
            ARCHIVE,
            source,
            &resolved,
            mode,
        ])
    }

    /// Replaces each `$NAME` in a value, as in `/opt/bin:$PATH`, by that variable of the sandbox.
    fn expand(&self, value: &str) -> Result<String> {
        if !value.contains('$') {
            return Ok(value.to_owned());
        }
        let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('`', r"\`");
        let script = format!("printf %s \"{}\"", escaped.replace("$(", r"\$("));
        let command = self.defaults.script(&script, None)?;
        let output = self.sandbox.run(command.timeout(STEP_TIMEOUT).max_output(1 << 20))?;
        if !output.is_success() {
            return Err(ApiError::invalid("a `$` in its value is not followed by a valid name"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Runs as the ordinary user instead, where there is no `sudo`.
    fn run_as_root(&self, arguments: &[&str]) -> Result<()> {
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let user = self.defaults.has_sudo.then_some("root");
        self.run_command(self.defaults.command(&arguments, user)?)
    }

    fn run_command(&self, command: Command) -> Result<()> {
        let mut process = self.sandbox.spawn(command.timeout(STEP_TIMEOUT))?;
        for Chunk::Stdout(bytes) | Chunk::Stderr(bytes) in &mut process {
            (self.log)(String::from_utf8_lossy(&bytes).trim_end());
        }
        let output = process.wait();
        if output.is_success() {
            return Ok(());
        }
        let ending = format!("the command ended with status {}", output.status);
        Err(ApiError::invalid([vec![ending], output.notes].concat().join("; ")))
    }
}
