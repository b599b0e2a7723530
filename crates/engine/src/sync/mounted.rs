//! Keeps a sandbox mounted and still, so that its files can be written from outside.

use std::os::fd::OwnedFd;

use common::{Error, Result};

use crate::{
    client::{Connection, Paused},
    config::load_policy,
    protocol::{FarFiles, LaunchPlan, Target},
    store::{Name, ProjectContext, RecordData},
};

/// A sandbox that is running and frozen, with its root folder open.
pub(super) struct Mounted {
    pub connection: Connection,
    /// The sandbox's root folder.
    pub root: OwnedFd,
}

impl Mounted {
    /// Makes what has been written to a project beneath `root` reach the sandbox. On this machine it
    /// has already.
    pub(super) fn store(&mut self, context: &ProjectContext) -> Result<()> {
        self.connection.far_files(FarFiles::Store(context.project.root.clone()))
    }
}

/// Freezes a sandbox while `work` runs. A stopped sandbox is started for the purpose, and stopped again.
pub(super) fn with_mounted<T>(
    context: &ProjectContext,
    name: &Name,
    work: impl FnOnce(&mut Mounted) -> Result<T>,
) -> Result<T> {
    let (paused, _) = Paused::acquire_for_sync(context, name)?;
    let was_stopped = paused.is_stopped();
    let mut connection = match paused {
        Paused::Frozen(connection) => *connection,
        Paused::Stopped(lock) => {
            drop(lock);
            let first = context.state.first_of(name);
            start_for_sync(&context.linked(&first), &first.name)?
        }
    };
    let root = connection.freeze()?.ok_or_else(|| {
        Error::new(format!("the sandbox {name} stopped meanwhile")).hint("try again")
    })?;

    connection.far_files(FarFiles::Open)?;
    let mut mounted = Mounted { connection, root };
    let outcome = work(&mut mounted);
    // An open folder would keep the sandbox's overlay mounted.
    drop(mounted.root);
    mounted.connection.thaw();
    if was_stopped {
        mounted.connection.stop()?;
    }
    outcome
}

/// Starts a kept sandbox without its agent, published ports, credentials, packages or GPUs.
fn start_for_sync(context: &ProjectContext, name: &Name) -> Result<Connection> {
    let RecordData { settings, system, .. } = context.state.open(name)?.data;
    let mut policy = load_policy(context, &settings)?.policy;
    policy.bounds().check_place(&policy.on)?;
    policy.network.publish.clear();
    policy.credentials.clear();
    policy.system.gpu = None;
    policy.packages.enabled = None;
    let plan = LaunchPlan {
        settings,
        system,
        ..LaunchPlan::plain(Target::Existing(name.clone()), policy)
    };
    let (connection, _) = Connection::start(context, plan, drop)?;
    Ok(connection)
}
