//! `cofferdam rewind`

use clap::Args;
use common::Result;
use sandbox::internal::Name;

use crate::{flags::Pick, output};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pick: Pick,
    /// The checkpoint to go back to
    name: Name,
}

pub fn run(Arguments { pick, name }: Arguments) -> Result<u8> {
    let (site, sandbox) = pick.find()?;
    site.rewind(&sandbox, &name)?;
    output::note(format!("sandbox {sandbox} is stopped, and its files are as at {name}"));
    Ok(0)
}
