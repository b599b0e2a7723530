//! `cofferdam discard`

use clap::Args;
use common::Result;

use crate::{
    flags::{Pick, recovered_site},
    output,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pick: Pick,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let site = recovered_site()?;
    let name = site.state.pick_name(arguments.pick.sandbox.as_ref())?;
    site.discard(&name)?;
    output::note(format!("discarded sandbox {name}"));
    Ok(0)
}
