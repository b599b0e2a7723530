//! Builds a jail. Its init mounts each part of the root while the caller prepares the next.

use std::{path::Path, rc::Rc};

use common::{Error, Result, env::Environment};
use jail::{Jail, Listeners, MountTable};
use policy::Limits;
use workspace::{LayerStore, Masking, SearchRules, SecretFiles};

use super::{
    instance::RunningJail,
    limits::{jail_enforcement, jail_limits, logged_limit},
    refused_calls,
};
use crate::{
    interface::{Denial, Enforcement, Instance, OnDenial, Runtime, Starting},
    rootfs::{LayerStack, OtherProject, Root, RootSource, RootSpec, Surroundings, VisiblePath},
};

/// Runs commands in namespaces of the host's kernel.
pub struct NativeRuntime;

impl Runtime for NativeRuntime {
    fn begin(&self, limits: &Limits, source: RootSource) -> Result<Box<dyn Starting>> {
        Ok(Box::new(StartingJail::new(Jail::begin(jail_limits(limits))?, source)))
    }
}

/// A jail whose root is still being mounted.
pub(crate) struct StartingJail {
    jail: Jail,
    /// The host's mounts.
    mounts: Rc<MountTable>,
    source: RootSource,
    /// Set once the surroundings are mounted.
    root: Option<Root>,
}

fn no_root() -> Error {
    Error::new("the sandbox's root has not been built")
}

impl StartingJail {
    pub(crate) fn new((jail, mounts): (Jail, MountTable), source: RootSource) -> Self {
        Self { jail, mounts: Rc::new(mounts), source, root: None }
    }

    /// Returns the description of the root, once the surroundings are mounted.
    pub(crate) fn root(&mut self) -> Result<&mut Root> {
        self.root.as_mut().ok_or_else(no_root)
    }

    /// Mounts the rest of the root, and starts to close the walls.
    pub(crate) fn seal(&mut self) -> Result<()> {
        let root = self.root.as_mut().ok_or_else(no_root)?;
        self.jail.mount(&mut root.layout)?;
        self.jail.seal()
    }

    /// Waits until the walls are closed, and starts watching the limits.
    pub(crate) fn watch(self, on_denial: OnDenial) -> Result<(RunningJail, Listeners)> {
        let Self { mut jail, root, .. } = self;
        let mut root = root.ok_or_else(no_root)?;
        let writable_folders = std::mem::take(&mut root.writable_folders);
        let (listeners, watchdog) =
            jail.watch(writable_folders, move |denial| on_denial(logged_denial(denial)))?;
        root.carry_approvals(jail.root().ok_or_else(no_root)?)?;
        let Root { folder_layers, image_commands, .. } = root;
        Ok((
            RunningJail { watchdog, jail, _folder_layers: folder_layers, image_commands },
            listeners,
        ))
    }
}

impl Starting for StartingJail {
    fn enforcement(&self) -> Enforcement {
        jail_enforcement(&self.jail)
    }

    fn mount_surroundings(&mut self, spec: &RootSpec<'_>) -> Result<Surroundings> {
        let source = self.source.clone();
        let root = Root::new(spec.host.clone(), source, spec.folder, self.mounts.clone());
        let root = self.root.insert(root);
        let surroundings = root.add_surroundings(spec)?;
        if !root.has_layered_home() {
            self.jail.mount(&mut root.layout)?;
        }
        if spec.policy.system.allows_perf() {
            self.jail.allow_perf();
        }
        root.write_home_files(spec.home_files)?;
        Ok(surroundings)
    }

    fn search_shared(
        &self,
        store: &LayerStore,
        rules: &SearchRules,
        project: &SecretFiles,
    ) -> Result<SecretFiles> {
        self.root.as_ref().ok_or_else(no_root)?.search_shared(store, rules, project)
    }

    fn cover_shared(&mut self, masking: &Masking, secrets: &SecretFiles) -> Result<()> {
        self.root()?.cover_shared(masking, secrets)
    }

    fn shows(&self, path: &Path) -> bool {
        self.root.as_ref().is_some_and(|root| root.shows(path))
    }

    fn visible_paths(&self) -> Vec<VisiblePath> {
        self.root.as_ref().map(Root::shown_paths).unwrap_or_default()
    }

    fn add_other_project(&mut self, other: &OtherProject<'_>) -> Result<()> {
        self.root()?.add_other_project(other)
    }

    fn mount_project(&mut self, stack: LayerStack<'_>) -> Result<()> {
        self.root()?.add_project(stack);
        self.seal()
    }

    fn adapt_environment(&self, environment: &mut Environment) {
        if let Some(image) = self.root.as_ref().and_then(|root| root.image_commands.as_ref()) {
            image.adapt_environment(environment);
        }
    }

    fn finish(self: Box<Self>, on_denial: OnDenial) -> Result<(Box<dyn Instance>, Listeners)> {
        let (jail, listeners) = self.watch(on_denial)?;
        Ok((Box::new(jail), listeners))
    }
}

fn logged_denial(denial: jail::Denial) -> Denial {
    match denial {
        jail::Denial::Limit(limit) => Denial::Limit(logged_limit(limit)),
        jail::Denial::Call(call) => Denial::Other(refused_calls::obstacle(call)),
    }
}
