//! `cofferdam gc` frees disk space, in every project.

use std::time::Duration;

use clap::Args;
use common::{Result, text::count};
use engine::{ops, store::UserDirs};
use image::Freed;
use policy::{Size, TimeLimit};

use crate::{output, status};

#[derive(Args)]
pub struct Arguments {
    /// Also discard every project's stopped sandboxes, with their changes, if unused for this long, such as 30d
    #[arg(long, value_name = "TIME", value_parser = TimeLimit::parse_duration)]
    older_than: Option<Duration>,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let collected = ops::collect_garbage(&UserDirs::from_environment()?, arguments.older_than);
    let sandboxes = match collected.sandboxes.len() {
        1 => "1 sandbox".to_owned(),
        number => format!("{number} sandboxes"),
    };
    let snapshots = count(collected.snapshots.len(), "unused snapshot");
    output::note(format!("removed {sandboxes} and {snapshots}"));
    for (name, project) in &collected.sandboxes {
        output::detail(format!("{name} of {}", project.display()));
    }
    let Freed { layers, bytes } = collected.system_layers;
    if layers > 0 {
        let layers = count(layers, "unused system layer");
        output::note(format!("removed {layers} of images and set-up, {}", Size(bytes).rounded()));
    }
    for place in &collected.far_runs {
        output::note(format!("removed a run that was left on {place}"));
    }
    for failure in &collected.failures {
        output::error(failure);
    }
    Ok(if collected.failures.is_empty() { status::SUCCESS } else { status::FAILED })
}
