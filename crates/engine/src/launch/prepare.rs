//! Turns what a caller asks for into a plan that a supervisor can follow.

use agents::Agent;
use common::{Error, Result};
use policy::{Place, Policy};
use workspace::Journal;

use super::{
    devcontainer::plan_start,
    notice::LaunchNotice,
    projects::kept_projects,
    recovery::{linked_projects, recover_applies},
    registries::find_registries,
    spec::LaunchSpec,
    system::{SystemRequest, resolve_system},
};
use crate::{
    config::{LoadedPolicy, load_policy},
    host::{packages::Registries, projects::other_projects, runtimes::find_vm_parts},
    protocol::{LaunchPlan, Target},
    store::ProjectContext,
    sync::recover_sync,
};

/// Recovers from interrupted commands, merges the settings, loads the policy, checks the agent, finds
/// the package registries and settles the system. This process must have one thread.
pub fn prepare(
    context: &ProjectContext,
    spec: LaunchSpec,
    mut on_notice: impl FnMut(LaunchNotice),
) -> Result<LaunchPlan> {
    let LaunchSpec { target, settings, disposable, detached, purpose } = spec;
    // This is read first, since any step that starts a sandbox of its own raises it.
    let open_file_limit = jail::raise_open_file_limit();

    if Journal::may_need_recovery(context.state.folder()) {
        for notice in recover_applies(context, &linked_projects(context))? {
            on_notice(LaunchNotice::Recovered(notice));
        }
    }
    let kept = kept_projects(context, &target)?;
    if let Target::Existing(name) = &target
        && let Some(notice) = recover_sync(context, name)?
    {
        on_notice(LaunchNotice::Recovered(notice));
    }

    let asked_now = settings.asked_now(&context.state, &target)?;
    let settings = settings.resolve(&context.state, &target)?;
    let mut loaded = load_policy(context, &settings)?;
    for layer in &asked_now {
        loaded.policy.check_bounds(layer)?;
    }
    loaded.policy.bounds().check_place(&loaded.policy.on)?;
    if loaded.agent.as_ref().is_some_and(Agent::unlock_keyring) {
        loaded = load_policy(context, &settings)?;
    }
    if let Some(warning) = loaded.untrusted_warning() {
        on_notice(LaunchNotice::Untrusted(warning));
    }
    if let Some(warning) = loaded.bounds_warning() {
        on_notice(LaunchNotice::OutOfBounds(warning));
    }
    let LoadedPolicy { mut policy, agent, .. } = loaded;
    check_place(&policy)?;
    let other_projects = other_projects(context, &policy, kept)?;
    if !other_projects.is_empty() {
        for notice in recover_applies(context, &other_projects)? {
            on_notice(LaunchNotice::Recovered(notice));
        }
    }
    if let Some(agent) = &agent
        && target.is_new()
    {
        agent.check()?;
    }

    // This comes early, so that a machine that cannot run fails before any download.
    find_vm_parts(context, &policy, &mut |text| on_notice(LaunchNotice::Fetch(text)))?;

    let registries = if policy.packages.is_enabled() {
        find_registries(context)?
    } else {
        Registries::default()
    };
    let request =
        SystemRequest { context, policy: &policy, settings: &settings, registries: &registries };
    let system = resolve_system(request, &target, &mut on_notice)?;
    let devcontainer = plan_start(context, &target, &settings, &system, &mut policy)?;
    Ok(LaunchPlan {
        target,
        policy,
        agent,
        system,
        devcontainer,
        settings,
        registries,
        other_projects,
        disposable,
        detached,
        purpose,
        open_file_limit,
    })
}

/// Fails if the sandbox cannot run where the policy says.
fn check_place(policy: &Policy) -> Result<()> {
    let Policy { on, system, kubernetes, .. } = policy;
    if matches!(on, Place::Kubernetes(_)) && kubernetes.image.is_none() {
        return Err(Error::new(format!("a sandbox on {on} needs `kubernetes.image`")).hint(
            "set it in your config, to an image with the tools that the sandbox is to have",
        ));
    }
    if on.is_remote() && !system.setup.is_empty() && !system.has_image() {
        return Err(Error::new(format!(
            "set-up commands run on this machine's system, so their result does not suit {on}"
        ))
        .hint("add `--image REF`, on which they can run here and be used there"));
    }
    Ok(())
}
