//! `cofferdam diff`

use std::io::{self, BufWriter, IsTerminal, Write};

use clap::Args;
use common::{
    Result,
    text::{count, escape_path},
};
use workspace::{Change, FileDiff};

use crate::{flags::Pick, output, patch::Rendering};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pick: Pick,
    /// List the files, without their content
    #[arg(long)]
    stat: bool,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let (site, sandbox) = arguments.pick.open()?;
    let set = sandbox.changes(&site)?;
    let rendering = Rendering {
        escaped: io::stdout().is_terminal(),
        colour: output::wants_colour(&io::stdout()),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    for change in set.listed() {
        let diff = FileDiff::of(change, &set)?;
        let written = match arguments.stat {
            true => writeln!(
                out,
                "{:8} {}  +{} -{}",
                verb(change),
                escape_path(&change.path),
                diff.added,
                diff.removed
            ),
            false => diff.lines.iter().try_for_each(|line| rendering.write(line, &mut out)),
        };
        output::finished(written)?;
    }
    output::finished(out.flush())?;
    if set.count_ignored() > 0 {
        output::note(format!(
            "not shown: {} that git ignores",
            count(set.count_ignored(), "change")
        ));
    }
    Ok(0)
}

fn verb(change: &Change) -> &'static str {
    match (change.old, change.new) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "changed",
    }
}
