//! Runs a script through the user's own `ssh`, so that their config, agent and known hosts apply.

use std::process::Command;

use common::{Result, text::shell_word};
use policy::SshHost;
use workspace::HostPrograms;

pub(super) fn command(
    programs: &HostPrograms,
    destination: &SshHost,
    script: &str,
) -> Result<Command> {
    let SshHost { user, host, port } = destination;
    let mut command = programs.command("ssh")?;
    // The far machine gets no terminal, agent, display or port, whatever the user's config says.
    command.args(["-T", "-a", "-x", "-oClearAllForwardings=yes"]);
    // The supervisor has no terminal at which to ask for a password.
    command.args(["-oBatchMode=yes", "-oConnectTimeout=20", "-oRemoteCommand=none"]);
    command.args(user.iter().flat_map(|user| ["-l", user]));
    command.args(port.map(|port| format!("-p{port}")));
    command.args(["--", host, "sh", "-c", &shell_word(script)]);
    Ok(command)
}
