//! `cofferdam why` says what a sandbox denied to a command or hid from it. It also works inside one.

use std::{env, os::unix::process::CommandExt, process::Command};

use clap::Args;
use common::{Context, Error, Result};
use engine::{store::Name, why};

use super::recovery::recovered_project;
use crate::{output, report, status};

const EXAMPLES: &str = "\
Examples:
  cofferdam why              Explain the last command that failed
  cofferdam why -s work      The same, in the sandbox named work
  cofferdam why ~/notes.txt  Inside a sandbox: say why that file is missing";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Inside a sandbox: files or programs to ask about, or - to read a failed command's output
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The sandbox in which the command ran, even if it has been removed [default: the latest]
    #[arg(short, long, value_name = "NAME")]
    sandbox: Option<Name>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    if let Some(shim) = why::shim_inside_sandbox() {
        let error = Command::new(&shim).args(env::args_os().skip(1)).exec();
        return Err(error).cannot_at("run", shim);
    }
    if !arguments.names.is_empty() {
        return Err(Error::new("`why` takes names only inside a sandbox")
            .hint("on the host, `cofferdam explain PATH` says what a sandbox sees of a file"));
    }
    let explanation = why::explain_last_failure(&recovered_project()?, arguments.sandbox.as_ref())?;
    if arguments.json {
        output::print_json(&explanation)?;
    } else {
        output::print(&report::why::render(&explanation))?;
    }
    Ok(status::SUCCESS)
}
