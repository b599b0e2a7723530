//! Finds out whether this machine can run a sandbox, for `doctor`.

use std::ffi::OsString;

use common::{Error, Result};
use jail::Exit;
pub use jail::{Feature, diagnosis::is_restricted_by_apparmor};
use runtime::Enforcement;

use crate::{config::user_policy, launch, protocol::LaunchPlan, store::ProjectContext};

/// Writes a file in a disposable sandbox under the user's config, and checks that it stays inside.
/// Returns which limits the kernel enforced. This process must have one thread.
pub fn self_test(context: &ProjectContext) -> Result<Enforcement> {
    let mut policy = user_policy(context)?;
    policy.credentials.clear();
    policy.packages.enabled = None;
    policy.network.publish.clear();
    // A virtual machine might first have to fetch its parts.
    policy.vm = Default::default();
    let enforcement = runtime::native::enforcement(&policy.limits)?;

    let (mut connection, _) = launch::start(context, LaunchPlan::disposable(policy), drop)?;
    let command = ["sh", "-c", "echo >written"].map(OsString::from).into();
    let (exit, _) = connection.exec_with(command, &context.folder, |console| {
        Ok(console.launch([None; 3])?.receive_exit().unwrap_or_else(Exit::killed))
    })?;
    connection.stop()?;

    if exit.status == 0 && !context.folder.join("written").exists() {
        return Ok(enforcement);
    }
    let failed = || Error::new(format!("a command in it ended with status {}", exit.status));
    Err(exit.error.clone().unwrap_or_else(failed))
}
