//! Makes a policy's image usable from another project, and with no network.

use common::{Error, Result};
use image::PullProgress;
use policy::Policy;

use crate::{
    host::images::{allowed_source, puller},
    store::ProjectContext,
};

/// Fetches the policy's image unless the store has it, and makes a path in its name absolute.
pub fn pin_image(
    context: &ProjectContext,
    policy: &mut Policy,
    on_progress: &mut dyn FnMut(PullProgress),
) -> Result<()> {
    let bounds = policy.bounds().clone();
    let Some(name) = &mut policy.system.image else { return Ok(()) };
    let source = allowed_source(&bounds, name.as_str(), &context.project.root)?;
    puller(context, &context.dirs.system_store()?).image(&source, on_progress)?;
    if source.is_local() {
        *name = source.to_string().parse().map_err(Error::new)?;
    }
    Ok(())
}
