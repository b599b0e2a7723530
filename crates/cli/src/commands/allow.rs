//! `cofferdam allow`

use clap::Args;
use common::{Error, Result};
use policy::{Config, Rule};

use crate::{
    flags::{Openings, Pick, recovered_site},
    launch::say_published,
    output,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pick: Pick,
    /// HOST, *.DOMAIN, HOST:PORT or 'METHOD HOST/PATH'
    #[arg(value_name = "RULE")]
    rules: Vec<Rule>,
    #[command(flatten)]
    openings: Openings,
    /// Keep it for every sandbox of this project, in your own config
    #[arg(long)]
    save: bool,
}

pub fn run(Arguments { pick, rules, openings, save }: Arguments) -> Result<u8> {
    let (site, layer) = (recovered_site()?, openings.with_rules(rules));
    if layer == Config::default() {
        return Err(Error::new("nothing was given to allow")
            .hint("write `cofferdam allow docs.example.com`, or see `cofferdam allow --help`"));
    }
    if !(save && pick.sandbox.is_none() && site.state.sandboxes().is_empty()) {
        let name = site.state.pick_name(pick.sandbox.as_ref())?;
        say_published(&site.allow(&name, &layer)?);
        output::note(format!("allowed in sandbox {name}: {}", layer.lines().join(", ")));
    }
    if save {
        site.save_settings(&layer)?;
        output::note(format!("saved in {}", site.saved_settings().display()));
    }
    Ok(0)
}
