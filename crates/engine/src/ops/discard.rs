//! Removes a sandbox and all that it changed.

use common::{Result, record::Durability};

use crate::{
    client::{Paused, stop_and_lock},
    remote::abandon_far_run,
    store::{Name, ProjectContext},
};

/// Removes a sandbox. It may be running, and its record may be damaged.
pub fn discard(context: &ProjectContext, name: &Name) -> Result<()> {
    let first = context.linked(&context.state.first_of(name));
    let Some(lock) = stop_and_lock(context, name)? else { return Ok(()) };
    abandon_far_run(&first, &lock);
    lock.discard()
}

/// Has a running sandbox removed when it stops, as `--rm` does. Its files are then never synced to
/// the disk, which makes that stop faster.
pub fn discard_on_stop(context: &ProjectContext, name: &Name) -> Result<()> {
    let (_paused, mut sandbox) = Paused::acquire(context, name)?;
    sandbox.data.disposable = true;
    sandbox.save(Durability::Cached)
}
