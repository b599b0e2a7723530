//! The policy that a sandbox runs under.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use common::Result;

use super::{
    limits::{Limits, MachineResources},
    untrusted::keep_restrictions,
};
use crate::{
    bounds::{file::Bounds, narrow::narrow, patterns::HostFolders},
    config::{
        audit::AuditConfig, credentials::CredentialConfig, env::EnvConfig, file::Config,
        files::FilesConfig, git::GitConfig, github::GitHubConfig, kubernetes::KubernetesConfig,
        network::NetworkConfig, system::SystemConfig, tools::ToolsConfig, vm::VmConfig,
    },
    list::add_new,
    network::rules::NetworkRules,
    packages::PackagesConfig,
    refusal::BOUNDS_FILE,
    values::{
        names::Variable,
        paths::{DotfilePath, HostPath, PathPattern},
        place::Place,
        units::TimeLimit,
    },
};

const DEFAULT_ASK_TIMEOUT: Duration = Duration::from_secs(120);

/// A setting that goes beyond the organisation's bounds, and so has not been followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutOfBounds {
    /// Its key and its value.
    pub setting: String,
    /// Where its layer came from.
    pub source: String,
}

/// All that a sandbox may do: the defaults, with each config laid over them in turn.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The agent profile that the settings started from.
    pub profile: Option<Variable>,
    /// The machine that the sandbox runs on.
    pub on: Place,
    /// The paths on the host that may be read.
    pub read: Vec<HostPath>,
    /// The files that are left out.
    pub hide: Vec<PathPattern>,
    /// The files whose secrets are shown as they are.
    pub reveal: Vec<PathPattern>,
    /// For each `FILE#KEY` or `FILE` that the user has corrected, whether it is a secret.
    pub secrets: BTreeMap<PathPattern, bool>,
    /// Whether edits flow both ways as they happen.
    pub live: bool,
    /// The other projects that may be changed.
    pub with: Vec<HostPath>,
    /// The files and folders of the home that are copied in.
    pub dotfiles: Vec<DotfilePath>,
    /// The system that the sandbox runs on.
    pub system: SystemConfig,
    /// The virtual machine that it runs in, if any.
    pub vm: VmConfig,
    /// Its pod, if it runs on a cluster.
    pub kubernetes: KubernetesConfig,
    /// The environment variables, with their values. `None` passes the host's value in.
    pub env: BTreeMap<Variable, Option<String>>,
    /// The network settings. [`Self::rules`] adds the rules that other settings imply.
    pub network: NetworkConfig,
    /// The credentials, by name.
    pub credentials: BTreeMap<Variable, CredentialConfig>,
    /// What may be fetched and pushed.
    pub git: GitConfig,
    /// What may be done on GitHub.
    pub github: GitHubConfig,
    /// What may be installed.
    pub packages: PackagesConfig,
    /// Which remote tools may be called.
    pub tools: ToolsConfig,
    /// How much of the machine may be used.
    pub limits: Limits,
    /// Where the log is sent.
    pub audit: AuditConfig,
    /// The organisation's bounds.
    bounds: Arc<Bounds>,
    /// The folders from which their paths start. It is `None` if there are no bounds.
    folders: Option<HostFolders>,
    /// What the layers asked for in vain, because of those bounds.
    out_of_bounds: Vec<OutOfBounds>,
    /// The layers that were added, in order, each with a description of where it came from.
    layers: Vec<(String, Config)>,
}

impl Policy {
    /// The policy with no config: nothing extra to read, nothing to reach, and default limits.
    pub fn defaults(machine: MachineResources) -> Self {
        Self {
            profile: None,
            on: Place::Local,
            read: Vec::new(),
            hide: Vec::new(),
            reveal: Vec::new(),
            secrets: BTreeMap::new(),
            live: false,
            with: Vec::new(),
            dotfiles: Vec::new(),
            system: SystemConfig::default(),
            vm: VmConfig::default(),
            kubernetes: KubernetesConfig::default(),
            env: BTreeMap::new(),
            network: NetworkConfig::default(),
            credentials: BTreeMap::new(),
            git: GitConfig::default(),
            github: GitHubConfig::default(),
            packages: PackagesConfig::default(),
            tools: ToolsConfig::default(),
            limits: Limits::defaults(machine),
            audit: AuditConfig::default(),
            bounds: Arc::default(),
            folders: None,
            out_of_bounds: Vec::new(),
            layers: Vec::new(),
        }
    }

    /// Adds what `bounds` require, and keeps each later layer within them. This must come before any
    /// layer of the user's.
    pub fn bound(&mut self, bounds: Bounds, folders: HostFolders) {
        self.add(BOUNDS_FILE, bounds.required_layer(&self.as_config()));
        self.bounds = Arc::new(bounds);
        self.folders = Some(folders);
    }

    /// The organisation's bounds.
    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    /// The settings that have not been followed, because of the bounds.
    pub fn out_of_bounds(&self) -> &[OutOfBounds] {
        &self.out_of_bounds
    }

    /// Fails if any setting of `layer` goes beyond the bounds.
    pub fn check_bounds(&self, layer: &Config) -> Result<()> {
        self.folders.iter().try_for_each(|folders| self.bounds.check_layer(layer, folders))
    }

    /// Adds a trusted layer: its lists are appended, and its single values replace the earlier ones.
    /// `source` says where it came from. What goes beyond the organisation's bounds is left out.
    pub fn add(&mut self, source: &str, mut layer: Config) {
        if let Some(folders) = &self.folders {
            for setting in narrow(&mut layer, &self.bounds, folders) {
                self.out_of_bounds.push(OutOfBounds { setting, source: source.to_owned() });
            }
        }
        self.layers.push((source.to_owned(), layer.clone()));
        let Config {
            version: _,
            profile,
            on,
            files,
            system,
            vm,
            kubernetes,
            env,
            network,
            credentials,
            git,
            github,
            packages,
            tools,
            limits,
            audit,
        } = layer;
        if profile.is_some() {
            self.profile = profile;
        }
        if let Some(place) = on {
            self.on = place;
        }
        add_new(&mut self.read, files.read);
        add_new(&mut self.hide, files.hide);
        add_new(&mut self.reveal, files.reveal);
        self.secrets.extend(files.secrets);
        self.live = files.live.unwrap_or(self.live);
        add_new(&mut self.with, files.with);
        add_new(&mut self.dotfiles, files.dotfiles);
        self.system.add(system);
        self.vm.add(vm);
        self.kubernetes.add(kubernetes);
        self.env.extend(env.pass.into_iter().map(|name| (name, None)));
        self.env.extend(env.set.into_iter().map(|(name, value)| (name, Some(value))));
        self.network.add(network);
        self.credentials.extend(credentials);
        self.git.add(git);
        self.github.add(github);
        self.packages.add(packages);
        self.tools.add(tools);
        self.limits.add(&limits);
        self.audit.add(audit);
    }

    /// Adds only those settings of an untrusted layer that restrict the sandbox further. Returns a
    /// description of each setting that was ignored.
    pub fn add_untrusted(&mut self, source: &str, layer: Config) -> Vec<String> {
        let (restrictions, ignored) =
            keep_restrictions(layer, &self.network, &self.packages, &self.limits);
        self.add(source, restrictions);
        ignored
    }

    /// Whether `sudo` works.
    pub fn has_sudo(&self) -> bool {
        self.system.has_sudo_beside(&self.vm)
    }

    /// Where the last layer for which `has_setting` is true came from, or "default" if there is none.
    pub fn source_of(&self, has_setting: impl Fn(&Config) -> bool) -> &str {
        let last = self.layers.iter().rfind(|(_, layer)| has_setting(layer));
        last.map_or("default", |(source, _)| source)
    }

    /// The network rules, with those that allow each credential's requests and each MCP server's.
    pub fn rules(&self) -> NetworkRules {
        let NetworkConfig { mut allow, deny, only, ask, approved, tunnel, model, unknown, .. } =
            self.network.clone();
        allow.extend(self.credentials.values().flat_map(|credential| credential.allow.clone()));
        // The sandbox must reach the gateway under these hosts' names to get its answers.
        let answers = self.credentials.values().flat_map(|credential| &credential.answers);
        allow.extend(answers.map(|answer| answer.rule.clone()));
        let endpoints = self.tools.endpoints();
        allow.extend(endpoints.iter().map(|(_, rule)| rule.clone()));
        let unknown = unknown.unwrap_or_default();
        NetworkRules {
            allow,
            ask,
            approved,
            deny,
            only,
            tunnel,
            model,
            web: self.network.reads_web(),
            web_budget: self.network.web_budget(),
            unknown,
            tools: self.tools.clone(),
            endpoints,
            bounds: self.bounds.clone(),
        }
    }

    /// How long a question waits for an answer, or `None` if it waits for ever.
    pub fn ask_timeout(&self) -> Option<Duration> {
        self.network.ask_timeout.map_or(Some(DEFAULT_ASK_TIMEOUT), TimeLimit::get)
    }

    /// The policy as one config that is safe to log: it has no variable's value, and no argument of a
    /// credential's command.
    pub fn redacted_config(&self) -> Config {
        let mut config = self.as_config();
        for credential in config.credentials.values_mut() {
            if let Some(words) = &mut credential.command {
                words.truncate(1);
            }
        }
        config.env = EnvConfig { pass: self.env.keys().cloned().collect(), set: BTreeMap::new() };
        config
    }

    /// One config that, laid over the defaults, gives this same policy.
    pub fn as_config(&self) -> Config {
        let mut env = EnvConfig::default();
        for (name, value) in self.env.clone() {
            if let Some(value) = value {
                env.set.insert(name, value);
            } else {
                env.pass.push(name);
            }
        }
        Config {
            version: None,
            profile: self.profile.clone(),
            on: self.on.is_remote().then(|| self.on.clone()),
            files: FilesConfig {
                read: self.read.clone(),
                hide: self.hide.clone(),
                reveal: self.reveal.clone(),
                secrets: self.secrets.clone(),
                live: self.live.then_some(true),
                with: self.with.clone(),
                dotfiles: self.dotfiles.clone(),
            },
            system: self.system.clone(),
            vm: self.vm.clone(),
            kubernetes: self.kubernetes.clone(),
            env,
            network: self.network.clone(),
            credentials: self.credentials.clone(),
            git: self.git.clone(),
            github: self.github.clone(),
            packages: self.packages.clone(),
            tools: self.tools.clone(),
            limits: self.limits.as_config(),
            audit: self.audit.clone(),
        }
    }
}
