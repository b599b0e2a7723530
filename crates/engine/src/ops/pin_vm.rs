//! Makes a policy's virtual machine usable from another folder.

use std::path::PathBuf;

use common::{Error, Result};
use policy::Policy;

use crate::{host::runtimes::find_vm_parts, store::ProjectContext};

/// Fetches the parts that the policy's virtual machine lacks, and names its kernel by a whole path.
/// Returns the programs that must be on the `PATH` for it.
pub fn pin_vm(
    context: &ProjectContext,
    policy: &mut Policy,
    on_notice: &mut dyn FnMut(String),
) -> Result<Vec<PathBuf>> {
    let Some(found) = find_vm_parts(context, policy, on_notice)? else { return Ok(Vec::new()) };
    if let Some(kernel) = &mut policy.vm.kernel {
        let path = kernel.resolve(&context.dirs.home, &context.project.root);
        *kernel = path.to_string_lossy().parse().map_err(Error::new)?;
    }
    Ok(found.parts.programs())
}
