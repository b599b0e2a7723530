//! Shows a finished report, through the user's pager on a terminal.

use std::{
    env,
    io::{self, IsTerminal, Seek},
    os::unix::process::CommandExt,
    path::Path,
    process::Command,
};

use common::{Context, Result};
use tempfile::SpooledTempFile;

use crate::output;

/// A larger report goes to a temporary file.
pub const IN_MEMORY_BYTES: usize = 8 << 20;

/// The pager takes this process's place, and so gets Ctrl-C and the terminal to itself.
pub fn show(mut report: SpooledTempFile, project: &Path) -> Result<()> {
    let pager = env::var("PAGER")
        .unwrap_or_else(|_| "command -v less >/dev/null && exec less || exec cat".into());
    if !io::stdout().is_terminal() || pager.is_empty() {
        return output::finished(
            report
                .rewind()
                .and_then(|()| io::copy(&mut report, &mut io::stdout().lock()))
                .map(drop),
        );
    }
    let file = report
        .into_file()
        .and_then(|mut file| file.rewind().map(|()| file))
        .cannot("write a temporary file")?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &pager]).stdin(file).env("PATH", workspace::path_outside(project));
    Err(shell.env("LESS", env::var("LESS").map_or_else(|_| "FRX".into(), |own| own + " -R")).exec())
        .cannot("start the pager")
}
