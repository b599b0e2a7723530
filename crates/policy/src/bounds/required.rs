//! What the bounds require of every sandbox, whether or not a config asks for it.

use super::file::Bounds;
use crate::config::{
    file::Config, files::FilesConfig, limits::LimitsConfig, network::NetworkConfig,
};

impl Bounds {
    /// Returns the layer that brings the `current` settings, which are the defaults, within the bounds.
    pub(crate) fn required_layer(&self, current: &Config) -> Config {
        let mut layer = Config {
            files: FilesConfig { hide: self.files.hide.clone(), ..FilesConfig::default() },
            network: NetworkConfig {
                deny: self.network.deny.clone(),
                web_budget: if_lower(self.network.web_budget, Some(current.network.web_budget())),
                ..NetworkConfig::default()
            },
            limits: LimitsConfig {
                memory: if_lower(self.limits.memory, current.limits.memory),
                cpus: if_lower(self.limits.cpus, current.limits.cpus),
                processes: if_lower(self.limits.processes, current.limits.processes),
                disk: if_lower(self.limits.disk, current.limits.disk),
                time: if_lower(self.limits.time, current.limits.time),
                strict: self.limits.strict.filter(|strict| *strict),
            },
            audit: self.audit.clone(),
            ..Config::default()
        };
        // It is on by default in a dev container and in a virtual machine.
        layer.system.sudo = self.system.sudo.filter(|sudo| !sudo);
        layer.vm.enabled = self.vm.enabled.filter(|enabled| *enabled);
        layer.tools.deny.clone_from(&self.tools.deny);

        let packages = &mut layer.packages;
        packages.enabled = self.packages.enabled;
        packages.min_age = self.packages.min_age.filter(|age| *age > current.packages.min_age());
        packages.strict = self.packages.strict.filter(|strict| *strict);
        packages.deny.clone_from(&self.packages.deny);
        packages.advisories.clone_from(&self.packages.advisories);
        layer
    }
}

fn if_lower<T: Ord + Copy>(bound: Option<T>, current: Option<T>) -> Option<T> {
    bound.filter(|bound| current.is_none_or(|current| *bound < current))
}
