//! `cofferdam explain` says what a sandbox may do, without starting one.

use clap::Args;
use common::Result;
use engine::{
    config::{self, LoadedPolicy},
    host::devcontainer::ProjectContainer,
    ops,
    store::{DevContainer, Group, Name, ProjectContext, System},
};
use policy::Policy;
use serde_json::json;

use super::options::PolicyOptions;
use crate::{
    folders::Folders,
    output::{self, Colour},
    report::explain::{RealHost, Verdict, authority, target, warnings},
    status,
};

const EXAMPLES: &str = "\
Examples:
  cofferdam explain                         List all that a new sandbox here may do
  cofferdam explain --profile claude        The same, for an agent's sandbox
  cofferdam explain 'POST example.com/api'  Say whether a request would be allowed, and why
  cofferdam explain ./.env                  Say what a sandbox sees of a file";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Say why this is allowed or refused: a URL, 'METHOD URL', HOST:PORT or a path
    target: Option<String>,
    /// Explain this existing sandbox, with the options that it was given
    #[arg(short, long, value_name = "NAME")]
    sandbox: Option<Name>,
    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let mut context = ProjectContext::current()?;
    let mut settings = Vec::new();
    let mut kept_system = None;
    if let Some(name) = &arguments.sandbox {
        let group = Group::of(&context, context.state.pick(Some(name))?)?;
        settings = group.settings();
        kept_system = Some(group.first().sandbox.system().clone());
        // A sandbox has the policy of its first project.
        context = ProjectContext { folder: context.folder, ..group.first().context.clone() };
    }
    settings.extend(arguments.policy.layers(Folders::new(&context))?);
    let mut loaded = config::load_policy(&context, &settings)?;
    if let Some(system) = &kept_system {
        describe_kept(system, &mut loaded.policy);
    }

    let Some(typed) = &arguments.target else {
        let kept_container = kept_system.and_then(|system| system.devcontainer);
        return explain_policy(&context, &loaded, kept_container.as_ref(), &arguments);
    };
    let answer = target::explain(&RealHost(&context), &loaded.policy, typed)?;
    if arguments.json {
        output::print_json(&answer)?;
    } else {
        output::print(&format!("{answer}\n"))?;
    }
    Ok(if answer.verdict == Verdict::Refused { status::CHECK_FAILED } else { status::SUCCESS })
}

/// Makes a policy name the image that a kept sandbox has, whatever the config says by now.
fn describe_kept(kept: &System, policy: &mut Policy) {
    let system = &mut policy.system;
    system.devcontainer = kept.devcontainer.is_some().then_some(true);
    if !system.uses_devcontainer() {
        system.image = kept.image.as_ref().and_then(|image| image.name.parse().ok());
    }
}

fn explain_policy(
    context: &ProjectContext,
    loaded: &LoadedPolicy,
    kept_container: Option<&DevContainer>,
    arguments: &Arguments,
) -> Result<u8> {
    let folders = Folders::new(context);
    let survey = ops::survey(context, &loaded.policy)?;
    let mut warnings = warnings::find(folders, &loaded.policy, &survey);
    let mut rows = Vec::new();
    if let Some(container) = kept_container {
        rows = authority::kept_devcontainer_rows(&loaded.policy, container);
    } else if loaded.policy.system.uses_devcontainer() {
        let container = ProjectContainer::read(context, &loaded.policy)?;
        rows = authority::devcontainer_rows(&loaded.policy, &container);
        warnings.extend(container.definition.metadata.requirements.shortfalls(&loaded.policy));
    }
    rows.extend(authority::rows(folders, &loaded.policy, &survey));
    warnings.extend(loaded.untrusted_warning());
    warnings.extend(loaded.bounds_warning());
    if arguments.json {
        output::print_json(&json!({ "authority": rows, "warnings": warnings }))?;
    } else {
        output::print(&authority::render(&rows, &warnings, Colour::for_stdout()))?;
    }
    Ok(status::SUCCESS)
}
