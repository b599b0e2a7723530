//! Finds what a jail would show and enforce, by the code that builds one.

use std::rc::Rc;

use common::Result;
use jail::Jail;
use policy::{Limits, Policy};

use super::limits::{jail_enforcement, jail_limits};
use crate::{
    interface::Enforcement,
    rootfs::{Base, HostPaths, Root, RootSource, VisiblePath},
};

/// What a sandbox under some policy would get.
pub struct Preview {
    /// Which limits the kernel would enforce.
    pub enforcement: Enforcement,
    /// The host paths that would be visible.
    pub visible: Vec<VisiblePath>,
    /// Its root, which can be searched for secrets. Nothing is mounted.
    pub root: Root,
}

/// Works out what a sandbox would get. A jail is begun, and dropped at once.
pub fn preview(host: HostPaths, policy: &Policy) -> Result<Preview> {
    let (jail, mounts) = Jail::begin(jail_limits(&policy.limits))?;
    let enforcement = jail_enforcement(&jail);
    drop(jail);
    let folder = host.project_state.clone();
    // Which of the host's paths are shown does not depend on the layers, so none is fetched.
    let base = if policy.system.has_image() { Base::Image } else { Base::Host };
    let source = RootSource { base, ..RootSource::default() };
    let mut root = Root::new(host, source, &folder, Rc::new(mounts));
    let visible = root.visible_paths(policy)?;
    Ok(Preview { enforcement, visible, root })
}

/// Finds which of these limits the kernel would enforce.
pub fn enforcement(limits: &Limits) -> Result<Enforcement> {
    let (jail, _) = Jail::begin(jail_limits(limits))?;
    Ok(jail_enforcement(&jail))
}
