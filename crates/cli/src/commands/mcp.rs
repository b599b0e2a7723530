//! `cofferdam mcp`

use std::path::PathBuf;

use clap::Args;
use common::{Context, Result};
use sandbox::{
    Sandbox,
    internal::{Places, Site},
};

use crate::{launch::Launch, mcp, output};

#[derive(Args)]
pub struct Arguments {
    /// A folder of the project [default: the current one]
    folder: Option<PathBuf>,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(Arguments { folder, launch }: Arguments) -> Result<u8> {
    let folder = folder.unwrap_or(".".into());
    let site =
        Site::at(&folder.canonicalize().cannot_at("find", &folder)?, Places::from_environment()?)?;
    let options = launch
        .policy
        .layers(&site)?
        .into_iter()
        .fold(Sandbox::options(&site.folder), |options, layer| options.layer(Ok(layer)));
    let options = match (launch.name, launch.sandbox) {
        (Some(name), _) => options.name(name.as_str()),
        (_, Some(name)) => options.resume(name.as_str()),
        _ => options,
    };
    let sandbox = options.keep(!launch.rm).start()?;
    sandbox.notices().iter().for_each(output::warning);
    for name in mcp::serve(sandbox)?.into_iter().filter(|_| !launch.quiet) {
        output::note(format!("sandbox {name} is kept; next: cofferdam review -s {name}"));
    }
    Ok(0)
}
