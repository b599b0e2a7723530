//! `cofferdam completions`

use std::path::PathBuf;

use clap::Args;
use clap_complete::Shell;
use common::{Context, Result};

use crate::{output, reference};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Arguments {
    /// Print completions for this shell
    shell: Option<Shell>,
    /// Write man pages into this folder
    #[arg(long, value_name = "FOLDER")]
    man: Option<PathBuf>,
    /// Print the reference of commands and settings, in Markdown
    #[arg(long)]
    reference: bool,
}

pub fn run(Arguments { shell, man, .. }: Arguments) -> Result<u8> {
    let mut commands = crate::command_tree();
    match (shell, man) {
        (Some(shell), _) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut commands, "cofferdam", &mut script);
            output::print(&String::from_utf8_lossy(&script))
        }
        (_, Some(folder)) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(commands, &folder))
            .cannot_at("write to", &folder),
        _ => output::print(&reference::markdown(commands)),
    }
    .map(|()| 0)
}
