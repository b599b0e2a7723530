//! Lays the layers of config over each other to make a sandbox's policy.

use std::{io, path::Path};

use agents::{Agent, HostContext};
use common::{Context, Result};
use policy::{BOUNDS_FILE, Config, MachineResources, OutOfBounds, Policy};
use workspace::{HostPrograms, avoid_programs_in, normalize};

use super::{
    bounds::{host_folders, read_bounds},
    files::{PROJECT_FILE, read_config, read_project_file},
    saved::saved_settings_path,
    trust::Trust,
};
use crate::store::ProjectContext;

/// The policy that all the layers of config add up to.
pub struct LoadedPolicy {
    /// The effective policy.
    pub policy: Policy,
    /// The agent whose profile the policy names, if it names one.
    pub agent: Option<Agent>,
    /// What the project's file asks for and does not get, because it is not trusted.
    untrusted: Vec<String>,
}

impl LoadedPolicy {
    /// Returns a warning that lists the project's settings that were left out, if any were.
    pub fn untrusted_warning(&self) -> Option<String> {
        if self.untrusted.is_empty() {
            return None;
        }
        let settings = self.untrusted.join(", ");
        Some(format!("{PROJECT_FILE} is not trusted, so this has no effect: {settings}"))
    }

    /// Returns a warning that lists the settings which go beyond the organisation's bounds, if any do.
    pub fn bounds_warning(&self) -> Option<String> {
        // Every profile asks for these, whether or not its agent needs them.
        let is_routine = |OutOfBounds { setting, source }: &&OutOfBounds| {
            source.starts_with("profile ")
                && (setting.starts_with("system.sudo ") || setting.starts_with("env.pass "))
        };
        let listed = self.policy.out_of_bounds().iter().filter(|excess| !is_routine(excess));
        let settings: Vec<_> =
            listed.map(|OutOfBounds { setting, source }| format!("{setting} ({source})")).collect();
        if settings.is_empty() {
            return None;
        }
        Some(format!("{BOUNDS_FILE} overrules these settings: {}", settings.join(", ")))
    }
}

/// Builds the policy from these layers, each over the last: the defaults, an agent's profile, the
/// user's config, the project's file, and `given`, which stands for a policy file and flags.
pub fn load_policy(context: &ProjectContext, given: &[Config]) -> Result<LoadedPolicy> {
    let without_profile = add_layers(context, default_policy(context)?, given)?;
    avoid_programs_of_other_projects(context, &without_profile.policy);
    // Any layer may name the profile, which then goes beneath them all.
    let Some(name) = without_profile.policy.profile.clone() else { return Ok(without_profile) };
    let agent = Agent::new(&agent_context(context), name.as_str(), without_profile.policy)?;
    let mut bottom = default_policy(context)?;
    bottom.add(&format!("profile {name}"), agent.policy_layer().clone());
    let with_profile = add_layers(context, bottom, given)?;
    Ok(LoadedPolicy { agent: Some(agent), ..with_profile })
}

/// Builds the policy as [`load_policy`] does, but with no agent's profile beneath it.
pub(crate) fn policy_without_profile(context: &ProjectContext, given: &[Config]) -> Result<Policy> {
    Ok(add_layers(context, default_policy(context)?, given)?.policy)
}

/// Returns the host's programs, without those of any project that the layers of config name.
pub(crate) fn host_programs(context: &ProjectContext, given: &[Config]) -> Result<HostPrograms> {
    let loaded = add_layers(context, default_policy(context)?, given)?;
    avoid_programs_of_other_projects(context, &loaded.policy);
    Ok(HostPrograms::outside(&context.project.root))
}

/// This cannot wait until the paths have been checked, since an agent's program is looked up first.
fn avoid_programs_of_other_projects(context: &ProjectContext, policy: &Policy) {
    for other in &policy.with {
        let path = normalize(&other.resolve(&context.dirs.home, &context.project.root));
        if let Ok(real) = path.canonicalize() {
            avoid_programs_in(&real);
        }
    }
}

/// Returns the built-in policy, whose limits depend on this machine, under the organisation's bounds.
/// Every policy starts from this.
pub(crate) fn default_policy(context: &ProjectContext) -> Result<Policy> {
    let mut policy = Policy::defaults(measure_machine(&context.dirs.state)?);
    if let Some(bounds) = read_bounds()? {
        policy.bound(bounds, host_folders(context));
    }
    Ok(policy)
}

/// Returns the defaults with only the user's own config over them.
pub(crate) fn user_policy(context: &ProjectContext) -> Result<Policy> {
    let mut policy = default_policy(context)?;
    add_user_layers(context, &mut policy)?;
    Ok(policy)
}

fn add_layers(
    context: &ProjectContext,
    mut policy: Policy,
    given: &[Config],
) -> Result<LoadedPolicy> {
    add_user_layers(context, &mut policy)?;
    let mut untrusted = Vec::new();
    if let Some(bytes) = read_project_file(&context.project.root)? {
        let config = Config::parse(&bytes, &context.project.root.join(PROJECT_FILE))?;
        if Trust::new(context).covers(&bytes)? {
            policy.add(PROJECT_FILE, config);
        } else {
            untrusted = policy.add_untrusted(PROJECT_FILE, config);
        }
    }
    for layer in given {
        policy.add("command line", layer.clone());
    }
    Ok(LoadedPolicy { policy, agent: None, untrusted })
}

fn add_user_layers(context: &ProjectContext, policy: &mut Policy) -> Result<()> {
    for (source, path) in [
        ("user config", context.dirs.user_config()),
        ("saved for this project", saved_settings_path(context)),
    ] {
        // A link that leads nowhere is not "no config": its deny rules would be lost.
        let is_absent =
            path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        if !is_absent {
            policy.add(source, read_config(&path)?);
        }
    }
    Ok(())
}

fn agent_context(context: &ProjectContext) -> HostContext {
    HostContext {
        home: context.dirs.home.clone(),
        stated_home: context.dirs.stated_home.clone(),
        config_home: context.dirs.config_home.clone(),
        state: context.dirs.state.clone(),
        project: context.project.root.clone(),
        folder: context.folder.clone(),
        post: gateway::client::post,
    }
}

fn measure_machine(state_folder: &Path) -> Result<MachineResources> {
    let memory = rustix::system::sysinfo();
    let disk = rustix::fs::statvfs(state_folder).cannot_at("measure", state_folder)?;
    Ok(MachineResources {
        memory: memory.totalram * u64::from(memory.mem_unit),
        cpus: rustix::thread::sched_getaffinity(None).cannot("count the CPUs")?.count(),
        free_disk: disk.f_bavail * disk.f_frsize,
    })
}
