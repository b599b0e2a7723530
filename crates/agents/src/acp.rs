//! Works out the command that makes an agent speak the Agent Client Protocol.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use common::{Error, Result};
use workspace::{HostPrograms, installation};

use crate::profile::Profile;

/// How to run an agent for an editor.
pub struct AcpCommand {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The variables that only this command needs.
    pub variables: Vec<(OsString, OsString)>,
    /// The host's paths that the sandbox must see for it to run.
    pub readable: Vec<PathBuf>,
    /// The adapter's program, if the agent needs one.
    pub adapter: Option<PathBuf>,
}

/// Returns the command for the profile `name`, whose own program is at `program_path`.
pub(crate) fn command(
    name: &str,
    profile: &Profile,
    program_path: Option<&Path>,
    project: &Path,
) -> Result<AcpCommand> {
    let Some(acp) = &profile.acp else {
        return Err(Error::new(format!(
            "the profile {name} does not say how its agent speaks ACP"
        ))
        .hint("add an [acp] table to it, with an `adapter` or the agent's own `arguments`"));
    };
    let mut command = AcpCommand {
        words: vec![profile.program.clone().into()],
        variables: Vec::new(),
        readable: Vec::new(),
        adapter: None,
    };
    if let Some(adapter) = &acp.adapter {
        let path = HostPrograms::outside(project).find(adapter).ok_or_else(|| {
            let hint = match &acp.install {
                Some(command) => format!("install it with `{command}`"),
                None => "install it".to_owned(),
            };
            Error::new(format!("the adapter {adapter} is not on your PATH")).hint(hint)
        })?;
        command.readable = vec![installation(&path), path.clone()];
        command.words = vec![path.clone().into()];
        command.adapter = Some(path);
    }
    command.words.extend(acp.arguments.iter().map(OsString::from));

    let program = program_path.map_or(profile.program.as_str().into(), Path::to_string_lossy);
    for (name, value) in &acp.env {
        command.variables.push((name.as_str().into(), value.replace("{program}", &program).into()));
    }
    Ok(command)
}
