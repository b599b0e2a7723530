//! `cofferdam pull` fetches an image, or brings one that was fetched before up to date.

use clap::Args;
use common::{Context, Result};
use engine::{ops, store::UserDirs};

use crate::{
    output,
    report::{pull::PullBar, summary::Verbosity},
    status,
};

const EXAMPLES: &str = "\
Examples:
  cofferdam pull                                  Bring this project's image up to date
  cofferdam pull registry.example.com/team/app:1  Fetch that image, and print its digest";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The image's name in a registry, oci:PATH or docker-archive:PATH [default: system.image]
    #[arg(value_name = "REF")]
    image: Option<String>,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let folder = std::env::current_dir().cannot("find the current folder")?;
    let dirs = UserDirs::from_environment()?;
    let mut bar = PullBar::new(Verbosity::from_quiet_option(arguments.quiet));
    let name = arguments.image.as_deref();
    let image = ops::pull(&dirs, &folder, name, &mut |progress| bar.show(progress))?;
    output::print(&format!("{}\n", image.digest))?;
    Ok(status::SUCCESS)
}
