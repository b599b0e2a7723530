//! Finds the registries that the user's own package managers would use. None is known in advance.

use std::path::PathBuf;

use common::{Result, env::Environment};
use ecosystems::registries::{self, Discovery, Registry};
use gateway::trust::only_certificates;
use image::RootView;
use policy::Policy;
use secrets::Secret;

use super::{
    config_source::HostConfig, defaults::Defaults, image_config::ImageConfig, probe::StartProbe,
};
use crate::{config::Trust, store::ProjectContext};

/// The registries for one sandbox, and what its package managers need in order to use them.
#[derive(Clone, Default)]
pub struct Registries {
    /// The registries that the gateway serves.
    pub list: Vec<Registry>,
    /// Things to tell the user.
    pub notices: Vec<String>,
    /// The user's config with no logins, by its paths in the home inside the sandbox.
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    /// Copies of the system's own config files with no logins, by their whole paths.
    pub(crate) system_files: Vec<(PathBuf, Vec<u8>)>,
    /// The variables for the sandbox, with no logins.
    pub(crate) variables: Environment,
    /// The token or password of each login, after a name for it in messages.
    pub(crate) secrets: Vec<(String, Secret)>,
    /// The certificate authorities that the user's tools trust for registries, in PEM.
    pub(crate) authorities: Vec<u8>,
    /// The files that exist to hold logins, which no shared folder may show.
    login_files: Vec<PathBuf>,
}

impl Registries {
    fn new(found: Discovery) -> Self {
        let variables = found.sandbox_variables.into_iter();
        let authorities =
            found.authorities.iter().flat_map(|pem| only_certificates(pem.as_bytes()));
        Self {
            list: found.registries,
            notices: found.notices,
            files: found.sandbox_files,
            system_files: found.system_files,
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            secrets: found.secrets,
            authorities: authorities.collect(),
            login_files: found.login_files,
        }
    }

    /// Adds the registries that the config in a system's `layers` names. That opens no host.
    pub(crate) fn add_named_in(&mut self, layers: &[PathBuf]) -> Result<()> {
        if !layers.is_empty() {
            let config = ImageConfig::new(RootView::open(layers)?);
            registries::add_named_by_image(&mut self.list, &config);
        }
        Ok(())
    }

    /// Returns the policy, with the files that logins were read from hidden.
    pub(crate) fn hiding_logins(&self, policy: &Policy) -> Policy {
        let mut policy = policy.clone();
        policy.hide.extend(self.login_files.iter().filter_map(|path| path.to_str()?.parse().ok()));
        policy
    }
}

/// Returns what the project's own package-manager config asks for, as `trust` shows and records it.
pub(crate) fn asked_by_project(context: &ProjectContext) -> Vec<String> {
    registries::requested_by_project(&host_config(context))
}

/// Finds the registries. It may run tools in a sandbox of their own, so the process must have one thread.
pub(crate) fn find_registries(
    context: &ProjectContext,
    start_probe: StartProbe,
) -> Result<Registries> {
    let trusted = Trust::new(context).registries()?;
    let mut defaults = Defaults::load(context, start_probe);
    let found =
        registries::discover(&host_config(context), &trusted, &mut |probe| defaults.ask(probe))?;
    defaults.finish()?;
    Ok(Registries::new(found))
}

fn host_config(context: &ProjectContext) -> HostConfig<'_> {
    HostConfig {
        home: &context.dirs.home,
        config_home: &context.dirs.config_home,
        cache: &context.dirs.cache,
        project: &context.project.root,
    }
}
