//! `cofferdam shell`

use clap::Args;
use common::Result;

use super::run;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    options: run::Options,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
    run::in_sandbox(arguments.options, vec![shell.unwrap_or_else(|| "/bin/sh".into())])
}
