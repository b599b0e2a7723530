//! `cofferdam run`

use std::ffi::OsString;

use audit::Limit;
use clap::Args;
use common::{Error, Result, text::shell_word};
use sandbox::{Loaded, Name, PROJECT_FILE, Request, Running, Site, Which};

use crate::{flags::PolicyFlags, output, progress::StartUp, summary};

const OUT_OF_TIME: u8 = 124;

#[derive(Args)]
pub struct Arguments {
    /// The command and its arguments
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub struct Options {
    /// Name the new sandbox; it is then kept even if nothing changed
    #[arg(long)]
    name: Option<Name>,
    /// Re-enter this sandbox
    #[arg(short, long, value_name = "NAME", conflicts_with = "name")]
    sandbox: Option<Name>,
    /// Discard the sandbox when the command ends
    #[arg(long)]
    rm: bool,
    /// Print no progress and no closing summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    policy: PolicyFlags,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    if arguments.command.is_empty() {
        return Err(Error::new("no command was given")
            .hint("write `cofferdam run -- COMMAND`, or use `cofferdam shell`"));
    }
    in_sandbox(arguments.options, arguments.command)
}

pub fn in_sandbox(options: Options, command: Vec<OsString>) -> Result<u8> {
    let site = Site::here()?;
    site.recover_apply()?.into_iter().for_each(output::warning);
    let (which, mut settings) = match options.sandbox {
        Some(name) => {
            (Which::Existing(name.clone()), site.state.pick(Some(&name))?.settings().to_vec())
        }
        None => (Which::New(options.name), Vec::new()),
    };
    for layer in options.policy.layers(&site)? {
        settings.retain(|earlier| *earlier != layer);
        settings.push(layer);
    }
    let Loaded { policy, untrusted } = site.policy(&settings)?;
    if !untrusted.is_empty() {
        output::warning(format!(
            "{PROJECT_FILE} is not trusted, so this has no effect: {}",
            untrusted.join(", ")
        ));
        output::detail("hint: read it, then run `cofferdam trust`");
    }
    let purpose = command
        .iter()
        .map(|word| shell_word(&word.to_string_lossy()))
        .collect::<Vec<_>>()
        .join(" ");
    let request = Request {
        which,
        policy,
        settings,
        disposable: options.rm,
        purpose: purpose.chars().take(200).collect(),
    };

    let mut start_up = StartUp::new(options.quiet);
    let mut running = Running::start(&site, request, move |update| start_up.show(update))?;
    let started = running.started.clone();
    for (host, inside) in started.published {
        output::note(format!("port {inside} is published at 127.0.0.1:{host}"));
    }
    let exit = running.exec(command);
    let summary = running.stop()?;
    let exit = exit?;
    exit.error.iter().for_each(output::error);
    summary::print(&summary, &started.name, options.quiet || exit.error.is_some() && !summary.kept);
    Ok(if summary.tally.limits.contains_key(&Limit::Time) { OUT_OF_TIME } else { exit.status })
}
