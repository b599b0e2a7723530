//! Lays a client's choices over the server's policy, and starts sandboxes under the result.
//!
//! A client's text never becomes a setting that grants: its layers hold only lower limits, rules that
//! restrict, and an image that the user has listed. Its variables go to each command instead. As
//! settings, those that look like secrets would be stored as "pass the host's", and so read the host's.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use common::{ErrorKind, locked, name::Name};
use engine::{client::Connection, config::load_policy, ops, store::ProjectContext};
use policy::{Config, Cpus, Policy, Size};
use sandbox::Sandbox;

use super::{
    narrowing::Narrowing,
    recipe::{BASE_TEMPLATE, Recipe},
    record::Resources,
    session::HOME,
};
use crate::{
    error::{ApiError, Result},
    options::KEY_VARIABLE,
};

const MIB: u64 = 1 << 20;
const MIN_MEMORY_MB: u64 = 32;
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_INTERVAL: Duration = Duration::from_millis(20);
const MAX_REMEMBERED_NOTICES: usize = 256;

/// Whether a sandbox exists already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    New,
    Kept,
}

/// Starts, copies and removes the sandboxes of one project.
pub(crate) struct Launcher {
    pub context: ProjectContext,
    /// Whether commands start in the project, and not in the home.
    pub has_project: bool,
    /// The layers that every sandbox gets.
    pub layers: Vec<Config>,
    /// The layer of each of the user's templates.
    pub templates: BTreeMap<String, Config>,
    pub warn: fn(&str),
    /// Each sandbox has much the same notices, so each is shown once.
    pub shown_notices: Mutex<HashSet<String>>,
}

impl Launcher {
    /// Lists the user's own templates, of which `base` is always one.
    pub(crate) fn template_names(&self) -> impl Iterator<Item = &str> {
        let others = self.templates.keys().map(String::as_str);
        std::iter::once(BASE_TEMPLATE).chain(others.filter(|name| *name != BASE_TEMPLATE))
    }

    /// Returns the folder in which commands start, unless a template names another.
    pub(crate) fn default_folder(&self) -> PathBuf {
        if self.has_project { self.context.folder.clone() } else { HOME.into() }
    }

    /// Returns the policy of one of the user's templates: the most that its sandboxes can have.
    pub(crate) fn policy_of(&self, template: &str) -> Result<Policy> {
        self.load(&self.layers_of(template)?)
    }

    /// Fails if a recipe asks for more than the server's policy gives.
    pub(crate) fn check_size(&self, recipe: &Recipe) -> Result<()> {
        if recipe.memory_mb.is_none() && recipe.cpus.is_none() {
            return Ok(());
        }
        if recipe.memory_mb.is_some_and(|asked| asked < MIN_MEMORY_MB) || recipe.cpus == Some(0) {
            let message = format!("a sandbox needs at least 1 CPU and {MIN_MEMORY_MB} MiB");
            return Err(ApiError::invalid(message));
        }
        let most = resources_of(&self.policy_of(&recipe.base)?);
        if recipe.memory_mb > Some(most.memory_mb) || recipe.cpus > Some(most.cpus) {
            return Err(ApiError::forbidden(format!(
                "the server gives a sandbox at most {} MiB and {} CPUs; \
                 its --memory and --cpus raise that",
                most.memory_mb, most.cpus
            )));
        }
        Ok(())
    }

    /// Starts a sandbox under the server's policy as it is now. For a new one, this notes in
    /// `recipe` what must stay the same from then on.
    pub(crate) fn start(
        &self,
        name: &Name,
        start: Start,
        recipe: &mut Recipe,
        narrowing: &Narrowing,
    ) -> Result<(Sandbox, Resources)> {
        let mut layers = self.layers_of(&recipe.base)?;
        let mut policy = self.load(&layers)?;
        if start == Start::New && recipe.image.is_none() {
            recipe.image.clone_from(&policy.system.image);
        }
        recipe.has_sudo = policy.system.sudo.unwrap_or(recipe.has_sudo || policy.has_sudo());
        // The server may have been given another image since a kept sandbox was made.
        for layer in &mut layers {
            layer.system.image = None;
        }
        let client_layer = client_layer(recipe, narrowing, &policy)?;
        policy.add("client", client_layer.clone());
        layers.push(client_layer);

        self.wait_until_stopped(name);
        let mut options = Sandbox::options(&self.context.folder).env("HOME", HOME);
        for layer in layers {
            options = options.layer(layer);
        }
        options = match start {
            Start::New => options.name(name.as_str()),
            Start::Kept => options.resume(name.as_str()).replace_settings(),
        };
        let sandbox = options.start().map_err(common::Error::from)?;
        for notice in sandbox.notices() {
            self.warn_once(notice);
        }
        Ok((sandbox, resources_of(&policy)))
    }

    /// Adds a client's restrictions to a sandbox's policy: at once, if it is running.
    pub(crate) fn narrow(&self, name: &Name, narrowing: &Narrowing) -> Result<()> {
        ops::allow(&self.context, name, &narrowing.to_layer()?)?;
        Ok(())
    }

    /// Makes a stopped sandbox called `copy`, with the files of `original`.
    pub(crate) fn copy(&self, original: &Name, copy: &Name) -> Result<()> {
        ops::fork(&self.context, original, Some(copy))?;
        Ok(())
    }

    /// Suspends a sandbox's processes, or lets them go on. Returns false if it has stopped.
    pub(crate) fn suspend(&self, name: &Name, suspends: bool) -> bool {
        let connection = Connection::connect(&self.context, name);
        connection.is_some_and(|mut connection| connection.suspend(suspends))
    }

    /// Says whether a sandbox is still there. The user may have discarded it.
    pub(crate) fn exists(&self, name: &Name) -> bool {
        !self.context.state.open(name).is_err_and(|error| error.kind == ErrorKind::NotFound)
    }

    /// Removes a sandbox, which is `running` if we have started it.
    pub(crate) fn discard(&self, name: &Name, running: Option<&Sandbox>) -> Result<()> {
        if let Some(sandbox) = running {
            // If these fail, the last step still removes it.
            let _ = ops::discard_on_stop(&self.context, name);
            let _ = sandbox.close();
        }
        Ok(ops::discard(&self.context, name)?)
    }

    /// The sandboxes of a server that has just been killed are still writing their files to the disk.
    fn wait_until_stopped(&self, name: &Name) {
        let deadline = Instant::now() + STOP_TIMEOUT;
        let is_running = || self.context.state.open(name).is_ok_and(|record| record.is_running());
        while is_running() && Instant::now() < deadline {
            thread::sleep(STOP_INTERVAL);
        }
    }

    fn layers_of(&self, template: &str) -> Result<Vec<Config>> {
        if !self.template_names().any(|name| name == template) {
            return Err(ApiError::conflict(format!(
                "it was made from the template {template}, which the server no longer has; \
                 start the server with that --template again"
            )));
        }
        Ok(self.layers.iter().chain(self.templates.get(template)).cloned().collect())
    }

    fn load(&self, layers: &[Config]) -> Result<Policy> {
        let policy = load_policy(&self.context, layers)?.policy;
        if policy.env.keys().any(|name| name.as_str() == KEY_VARIABLE) {
            return Err(ApiError::forbidden(format!(
                "the policy gives {KEY_VARIABLE} to every sandbox; remove it from `env`"
            )));
        }
        Ok(policy)
    }

    /// Shows a warning, unless it has been shown before.
    pub(crate) fn warn_once(&self, text: &str) {
        let mut shown = locked(&self.shown_notices);
        if shown.len() < MAX_REMEMBERED_NOTICES && shown.insert(text.to_owned()) {
            (self.warn)(text);
        }
    }
}

/// Returns the layer for what a client chose. A limit that the server has lowered since stays low.
fn client_layer(recipe: &Recipe, narrowing: &Narrowing, policy: &Policy) -> Result<Config> {
    let most = &policy.limits;
    let mut layer = narrowing.to_layer()?;
    layer.system.image.clone_from(&recipe.image);
    layer.system.sudo = recipe.has_sudo.then_some(true);
    layer.limits.memory =
        recipe.memory_mb.map(|asked| Size(asked.saturating_mul(MIB).min(most.memory.0)));
    layer.limits.cpus = recipe.cpus.map(|asked| Cpus(asked.saturating_mul(1000).min(most.cpus.0)));
    Ok(layer)
}

pub(crate) fn resources_of(policy: &Policy) -> Resources {
    let limits = &policy.limits;
    Resources {
        cpus: limits.cpus.0.div_ceil(1000),
        memory_mb: limits.memory.0 / MIB,
        disk_mb: limits.disk.0 / MIB,
    }
}
