//! A file for each command. Each returns the exit status.

mod apply;
mod diff;
mod discard;
mod gc;
mod init;
mod ls;
mod run;
mod shell;
mod trust;

use clap::Subcommand;
use common::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Run a command in a sandbox on this project
    Run(run::Arguments),
    /// Open your shell in a sandbox on this project
    Shell(shell::Arguments),
    /// List this project's sandboxes
    Ls(ls::Arguments),
    /// Show what a sandbox changed
    Diff(diff::Arguments),
    /// Make a sandbox's changes in the real project
    Apply(apply::Arguments),
    /// Remove a sandbox and all that it changed
    Discard(discard::Arguments),
    /// Write a cofferdam.toml that suits this project
    Init(init::Arguments),
    /// Let this project's cofferdam.toml, as it is now, widen its sandboxes
    Trust(trust::Arguments),
    /// Free the space of unused snapshots and, if asked, of old sandboxes
    Gc(gc::Arguments),
}

impl Command {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Run(arguments) => run::run(arguments),
            Self::Shell(arguments) => shell::run(arguments),
            Self::Ls(arguments) => ls::run(arguments),
            Self::Diff(arguments) => diff::run(arguments),
            Self::Apply(arguments) => apply::run(arguments),
            Self::Discard(arguments) => discard::run(arguments),
            Self::Init(arguments) => init::run(arguments),
            Self::Trust(arguments) => trust::run(arguments),
            Self::Gc(arguments) => gc::run(arguments),
        }
    }
}
