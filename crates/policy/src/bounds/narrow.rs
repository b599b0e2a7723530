//! Takes out of a layer of config whatever goes beyond the bounds.
//!
//! No pattern here has `..`, so that a new setting does not compile until it has a decision about its
//! bound. A setting that is matched with `_` needs none here, for the reason beside it.

use common::Result;

use super::{
    checks::out_of_bounds,
    excess::Excess,
    file::Bounds,
    patterns::{HostFolders, are_tools_within, is_within},
};
use crate::{
    config::{
        audit::AuditConfig,
        credentials::CredentialConfig,
        env::EnvConfig,
        file::Config,
        files::FilesConfig,
        git::GitConfig,
        github::GitHubConfig,
        limits::LimitsConfig,
        network::{DefaultAction, NetworkConfig},
        system::SystemConfig,
        tools::ToolsConfig,
        vm::VmConfig,
    },
    packages::{PackageSpec, PackagesConfig},
    rule::network_rule::Rule,
    values::{names::Variable, paths::HostPath},
};

impl Bounds {
    /// Fails if any setting of `layer` goes beyond the bounds.
    pub fn check_layer(&self, layer: &Config, folders: &HostFolders) -> Result<()> {
        let excess = narrow(&mut layer.clone(), self, folders);
        if excess.is_empty() { Ok(()) } else { Err(out_of_bounds(&excess.join(", "))) }
    }
}

/// Brings `layer` within the bounds. Returns each setting that went beyond them, as its key and value.
pub(crate) fn narrow(layer: &mut Config, bounds: &Bounds, folders: &HostFolders) -> Vec<String> {
    let Config {
        version: _,
        // A user can write a profile of any name. Its settings are a layer, and are bounded as one.
        profile: _,
        // Without it, the sandbox would run here. So it is not taken out: the start fails, in `checks`.
        on: _,
        files,
        system,
        vm,
        // `on` says which clusters may be used, and each of those decides which pods it admits.
        kubernetes: _,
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
    let mut narrower = Narrower { bounds, folders, excess: Excess::default() };
    narrower.files(files);
    narrower.system(system);
    narrower.vm(vm);
    narrower.env(env);
    narrower.network(network);
    credentials.retain(|name, credential| narrower.allows_credential(name, credential));
    narrower.git(git);
    narrower.github(github);
    narrower.packages(packages);
    narrower.tools(tools);
    narrower.limits(limits);
    narrower.audit(audit);
    narrower.excess.settings
}

struct Narrower<'a> {
    bounds: &'a Bounds,
    folders: &'a HostFolders,
    excess: Excess,
}

impl Narrower<'_> {
    fn files(&mut self, layer: &mut FilesConfig) {
        let FilesConfig { read, hide: _, reveal, secrets, live, with, dotfiles } = layer;
        let (bound, folders) = (&self.bounds.files, self.folders);
        let is_beneath = |path: &HostPath, bound: &HostPath| folders.is_setting_within(path, bound);
        self.excess.only("files.read", read, &bound.read, is_beneath);
        // These two show a path to the sandbox as well.
        self.excess.only(
            "files.with",
            with,
            &bound.with.clone().or(bound.read.clone()),
            is_beneath,
        );
        let dotfiles_bound = bound.dotfiles.clone().or(bound.read.clone());
        self.excess.only("files.dotfiles", dotfiles, &dotfiles_bound, |path, bound| {
            folders.is_within(&folders.home.join(path.in_home()), bound)
        });

        self.excess.only("files.reveal", reveal, &bound.reveal, PartialEq::eq);
        secrets.retain(|entry, is_secret| {
            let may_reveal = bound.reveal.as_ref().is_none_or(|list| list.contains(entry));
            self.excess.keep_if(
                *is_secret || may_reveal,
                "files.secrets",
                format!("{entry} = false"),
            )
        });
        self.excess.forbiddable("files.live", live, bound.live);
    }

    fn system(&mut self, layer: &mut SystemConfig) {
        let SystemConfig {
            sudo,
            // Without these, a sandbox would get the host's own system. So they are not taken out:
            // the start fails instead, in `checks`.
            image: _,
            devcontainer: _,
            devcontainer_config: _,
            setup,
            programs,
            gpu,
            perf,
        } = layer;
        let bound = &self.bounds.system;
        self.excess.forbiddable("system.sudo", sudo, bound.sudo);
        self.excess.only("system.setup", setup, &bound.setup, PartialEq::eq);
        self.excess.only("system.programs", programs, &bound.programs, |name, bound| {
            name.as_str() == bound
        });
        self.excess.forbiddable("system.gpu", gpu, bound.gpu);
        self.excess.forbiddable("system.perf", perf, bound.perf);
    }

    fn vm(&mut self, layer: &mut VmConfig) {
        let VmConfig { enabled, docker, kernel, emulate } = layer;
        let (bound, folders) = (&self.bounds.vm, self.folders);
        self.excess.fixed("vm.enabled", enabled, bound.enabled.as_ref());
        // Docker needs the virtual machine.
        self.excess.forbiddable("vm.docker", docker, bound.enabled);
        self.excess.forbiddable("vm.docker", docker, bound.docker);
        let mut kernels = Vec::from_iter(kernel.take());
        self.excess.only("vm.kernel", &mut kernels, &bound.kernel, |path, bound| {
            folders.is_setting_within(path, bound)
        });
        *kernel = kernels.pop();
        self.excess.forbiddable("vm.emulate", emulate, bound.emulate);
    }

    fn env(&mut self, layer: &mut EnvConfig) {
        // A value that the user sets could as well be in the command.
        let EnvConfig { pass, set: _ } = layer;
        self.excess.only("env.pass", pass, &self.bounds.env.pass, is_within);
    }

    fn network(&mut self, layer: &mut NetworkConfig) {
        let NetworkConfig {
            allow,
            deny: _,
            only: _,
            ask,
            approved,
            tunnel,
            model,
            web,
            web_budget,
            unknown,
            // However long it waits, a question is only ever about what is within the bounds.
            ask_timeout: _,
            publish,
            reach,
        } = layer;
        let bound = &self.bounds.network;
        // A rule that is partly within the bound stays. The gateway judges each request by both.
        self.excess.only("network.allow", allow, &bound.allow, Rule::shares_hosts_with);
        self.excess.only("network.ask", ask, &bound.allow, Rule::shares_hosts_with);
        self.excess.only("network.approved", approved, &bound.allow, Rule::shares_hosts_with);
        self.excess.only("network.model", model, &bound.allow, Rule::shares_hosts_with);
        self.excess.only("network.tunnel", tunnel, &bound.allow, Rule::shares_hosts_with);
        self.excess.only("network.tunnel", tunnel, &bound.tunnel, Rule::is_within);

        self.excess.forbiddable("network.web", web, bound.web);
        self.excess.at_most("network.web_budget", web_budget, bound.web_budget);
        let may_ask = bound.unknown != Some(DefaultAction::Deny);
        if *unknown == Some(DefaultAction::Ask)
            && !self.excess.keep_if(may_ask, "network.unknown", "ask")
        {
            *unknown = None;
        }
        self.excess
            .only("network.publish", publish, &bound.publish, |port, bound| port.inside == *bound);
        self.excess.only("network.reach", reach, &bound.reach, PartialEq::eq);
    }

    fn allows_credential(&mut self, name: &Variable, credential: &CredentialConfig) -> bool {
        let CredentialConfig {
            allow,
            // A user can move a secret from one source to another, so only where it goes is bounded.
            env: _,
            file: _,
            command: _,
            dotenv: _,
            keyring: _,
            origin: _,
            // These say how it is sent there.
            header: _,
            query: _,
            aws: _,
            refresh: _,
            prefix: _,
            cloud: _,
            // These requests never leave.
            answers: _,
        } = credential;
        let Some(bounds) = &self.bounds.credentials else { return true };
        let named = bounds.iter().filter(|(pattern, _)| is_within(name, pattern));
        let permitted: Vec<_> = named.flat_map(|(_, bound)| &bound.allow).collect();
        if permitted.is_empty() {
            return self.excess.keep_if(false, "credentials", name);
        }
        match allow.iter().find(|rule| !permitted.iter().any(|bound| rule.is_within(bound))) {
            Some(rule) => self.excess.keep_if(false, &format!("credentials.{name} to"), rule),
            None => true,
        }
    }

    fn git(&mut self, layer: &mut GitConfig) {
        let GitConfig { fetch, push, force, delete, tags } = layer;
        let bound = &self.bounds.git;
        self.excess.forbiddable("git.fetch", fetch, bound.fetch);
        self.excess.only("git.push", push, &bound.push, is_within);
        self.excess.only("git.force", force, &bound.force, is_within);
        self.excess.only("git.delete", delete, &bound.delete, is_within);
        self.excess.only("git.tags", tags, &bound.tags, is_within);
    }

    fn github(&mut self, layer: &mut GitHubConfig) {
        let GitHubConfig { enabled, repositories, ask, allow } = layer;
        let bound = &self.bounds.github;
        self.excess.forbiddable("github.enabled", enabled, bound.enabled);
        self.excess.only(
            "github.repositories",
            repositories,
            &bound.repositories,
            |names, bound| bound.matches(names.as_str()),
        );
        self.excess.only("github.ask", ask, &bound.ask, is_within);
        // To skip the question must not be a way round the bound on what may be asked.
        self.excess.only(
            "github.allow",
            allow,
            &bound.allow.clone().or(bound.ask.clone()),
            is_within,
        );
    }

    fn packages(&mut self, layer: &mut PackagesConfig) {
        // Advisories only add refusals, and the cache's size gives a sandbox nothing.
        let PackagesConfig { enabled, min_age, allow, deny: _, advisories: _, strict, cache: _ } =
            layer;
        let bound = &self.bounds.packages;
        self.excess.fixed("packages.enabled", enabled, bound.enabled.as_ref());
        if let (Some(age), Some(least)) = (*min_age, bound.min_age)
            && !self.excess.keep_if(age >= least, "packages.min_age", age)
        {
            *min_age = Some(least);
        }
        self.excess.only("packages.allow", allow, &bound.exemptions(), PackageSpec::is_within);
        self.excess.requirable("packages.strict", strict, bound.strict);
    }

    fn tools(&mut self, layer: &mut ToolsConfig) {
        // The bound on `network.allow` judges each request to a server.
        let ToolsConfig { allow, ask, approved, deny: _, servers: _ } = layer;
        let bound = &self.bounds.tools.allow;
        self.excess.only("tools.allow", allow, bound, are_tools_within);
        self.excess.only("tools.ask", ask, bound, are_tools_within);
        self.excess.only("tools.approved", approved, bound, are_tools_within);
    }

    fn limits(&mut self, layer: &mut LimitsConfig) {
        let LimitsConfig { memory, cpus, processes, disk, time, strict } = layer;
        let bound = &self.bounds.limits;
        self.excess.at_most("limits.memory", memory, bound.memory);
        self.excess.at_most("limits.cpus", cpus, bound.cpus);
        self.excess.at_most("limits.processes", processes, bound.processes);
        self.excess.at_most("limits.disk", disk, bound.disk);
        self.excess.at_most("limits.time", time, bound.time);
        self.excess.requirable("limits.strict", strict, bound.strict);
    }

    fn audit(&mut self, layer: &mut AuditConfig) {
        let AuditConfig { otlp, otlp_headers } = layer;
        let bound = &self.bounds.audit;
        self.excess.fixed("audit.otlp", otlp, bound.otlp.as_ref());
        self.excess.fixed("audit.otlp_headers", otlp_headers, bound.otlp_headers.as_ref());
    }
}
