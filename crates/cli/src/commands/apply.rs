//! `cofferdam apply`

use std::path::PathBuf;

use clap::Args;
use common::{Result, text::count};
use sandbox::{Held, Selection};

use crate::{flags::Pick, output};

/// Something was held back, or a conflict stopped the apply.
const INCOMPLETE: u8 = 1;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pick: Pick,
    /// Apply only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let (site, sandbox) = arguments.pick.open()?;
    let paths =
        arguments.paths.iter().map(|path| site.within_project(path)).collect::<Result<_>>()?;
    let outcome = sandbox.apply(&site, &Selection { paths })?;
    if !outcome.conflicts.is_empty() {
        output::warning(format!(
            "nothing was applied, because of {}",
            count(outcome.conflicts.len(), "conflict")
        ));
        outcome.conflicts.iter().for_each(|conflict| {
            output::detail(format!("{}: {}", conflict.path.display(), conflict.reason))
        });
        output::detail("hint: name the other paths to apply only those");
        return Ok(INCOMPLETE);
    }
    let fate = if outcome.removed { "is removed" } else { "is kept" };
    output::note(format!(
        "applied {}; sandbox {} {fate}",
        count(outcome.applied, "change"),
        sandbox.name
    ));
    for (path, held) in &outcome.held {
        let why = match held {
            Held::Hidden => "that path is hidden from the sandbox",
            Held::Ignored => "the sandbox's own rules ignore it",
        };
        output::detail(format!("held back: {}: {why}", path.display()));
    }
    Ok(if outcome.held.is_empty() { 0 } else { INCOMPLETE })
}
