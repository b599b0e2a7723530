//! Settles which system a sandbox runs on, and fetches or builds its layers.

use common::{Error, Result};
use image::{ImageSource, Store};
use policy::{Config, Policy};

use super::{devcontainer::devcontainer_system, notice::LaunchNotice};
use crate::{
    host::{
        images::{allowed_source, puller},
        packages::Registries,
    },
    protocol::Target,
    steps::{StepPolicy, Steps},
    store::{Name, ProjectContext, System, SystemImage},
};

/// What a sandbox's system follows from.
#[derive(Clone, Copy)]
pub(super) struct SystemRequest<'a> {
    pub context: &'a ProjectContext,
    pub policy: &'a Policy,
    /// The layers of `policy` that came from the command line.
    pub settings: &'a [Config],
    pub registries: &'a Registries,
}

impl SystemRequest<'_> {
    /// Returns what the steps that build the system may do.
    fn step_policy(&self) -> Result<StepPolicy> {
        StepPolicy::new(self.context, self.settings, self.policy, self.registries)
    }
}

/// Returns the system of a sandbox that is about to start. All its layers are then in the store.
pub(super) fn resolve_system(
    request: SystemRequest<'_>,
    target: &Target,
    on_notice: &mut dyn FnMut(LaunchNotice),
) -> Result<System> {
    if request.policy.system.has_gpu() && !request.policy.on.is_remote() {
        // This fails sooner than a download.
        runtime::rootfs::Gpus::find()?;
    }
    match target {
        Target::New(_) => new_system(request, on_notice),
        Target::Existing(name) => kept_system(request, name, on_notice),
    }
}

fn new_system(
    request: SystemRequest<'_>,
    on_notice: &mut dyn FnMut(LaunchNotice),
) -> Result<System> {
    let SystemRequest { context, policy, .. } = request;
    if policy.system.uses_devcontainer() {
        policy.bounds().check_devcontainer()?;
    } else if policy.system.image.is_none() {
        policy.bounds().check_host_system()?;
    }
    if !policy.system.has_image() && policy.system.setup.is_empty() {
        return Ok(System::default());
    }
    let store = context.dirs.system_store()?;
    let mut system = match &policy.system.image {
        _ if policy.system.uses_devcontainer() => {
            devcontainer_system(context, policy, request.step_policy()?, &store, on_notice)?
        }
        Some(name) => image_system(request, &store, name.as_str(), on_notice)?,
        None => System::default(),
    };
    if !policy.system.setup.is_empty() {
        let mut on_event = |event| on_notice(LaunchNotice::Step(event));
        let mut steps = Steps::new(context, &store, request.step_policy()?, &mut on_event)?;
        steps.set_up(&mut system, &policy.system.setup)?;
        system.steps.extend(steps.finish());
    }
    Ok(system)
}

/// Returns the system that is just the image `name`, which the user must have given or trusted.
fn image_system(
    SystemRequest { context, policy, .. }: SystemRequest<'_>,
    store: &Store,
    name: &str,
    on_notice: &mut dyn FnMut(LaunchNotice),
) -> Result<System> {
    let source = allowed_source(policy.bounds(), name, &context.project.root)?;
    let mut on_progress = |progress| on_notice(LaunchNotice::Pull(progress));
    let image = puller(context, store).image(&source, &mut on_progress)?;
    Ok(System::from_image(name, image))
}

/// Returns the system that a kept sandbox was made on, whatever the config and the image's tag say now.
fn kept_system(
    request: SystemRequest<'_>,
    name: &Name,
    on_notice: &mut dyn FnMut(LaunchNotice),
) -> Result<System> {
    let system = request.context.state.pick(Some(name))?.data.system;
    check_same_image(name, &system, request.settings)?;
    check_kept_within_bounds(request, &system).map_err(|error| {
        error.hint(format!("its work is safe: `cofferdam review -s {name}` shows it"))
    })?;
    if system.is_plain() {
        return Ok(system);
    }
    let store = request.context.dirs.system_store()?;
    if store.find_all(&system.all_layers())? {
        return Ok(system);
    }

    // The user may have emptied the cache. The same content gives the same layers again.
    let asked = request.policy.system.image.as_ref().map(|image| image.as_str());
    let fetched = match &system.image {
        Some(image) if Some(image.name.as_str()) == asked => {
            image_system(request, &store, &exact_name(image), on_notice).map(drop)
        }
        _ => Ok(()),
    };
    if store.find_all(&system.all_layers())? {
        return Ok(system);
    }
    let mut cause =
        format!("the system that the sandbox {name} was made on is no longer in the cache");
    if let Err(error) = fetched {
        cause += &format!(": {}", error.cause);
    }
    Err(Error::new(cause).hint(format!(
        "its work is safe: `cofferdam review -s {name}` shows it, and a new sandbox can go on from there"
    )))
}

/// Fails if the organisation's bounds have come to rule out the system of a kept sandbox.
fn check_kept_within_bounds(request: SystemRequest<'_>, system: &System) -> Result<()> {
    let bounds = request.policy.bounds();
    if system.devcontainer.is_some() {
        bounds.check_devcontainer()?;
    }
    match &system.image {
        None => bounds.check_host_system(),
        // It was built from a Dockerfile, whose images were judged then.
        Some(image) if image.digest.is_empty() => Ok(()),
        Some(image) => allowed_source(bounds, &image.name, &request.context.project.root).map(drop),
    }
}

/// Fails if the command line asks for another image than the one that a kept sandbox has.
fn check_same_image(name: &Name, system: &System, settings: &[Config]) -> Result<()> {
    let asked = settings.iter().rev().find_map(|layer| layer.system.image.as_ref());
    let Some(asked) = asked.map(|image| image.as_str()) else { return Ok(()) };
    let made_on = match &system.image {
        Some(image) if image.name == asked => return Ok(()),
        Some(image) => format!("the image {}", image.name),
        None => "the host's system".to_owned(),
    };
    Err(Error::new(format!(
        "the sandbox {name} was made on {made_on}, and cannot change to {asked}"
    ))
    .hint("leave out --image, or start a new sandbox"))
}

/// Returns the name that leads to this very image, even if its tag has moved.
fn exact_name(image: &SystemImage) -> String {
    match ImageSource::parse(&image.name, "/".as_ref()) {
        Ok(ImageSource::Registry(_)) if !image.name.contains('@') => {
            format!("{}@{}", image.name, image.digest)
        }
        _ => image.name.clone(),
    }
}
