//! Takes from an untrusted config, such as that of a freshly cloned project, only what restricts a
//! sandbox further. A setting that turns a check off is ignored, even if it turns a feature off with it.
//!
//! No pattern here has `..`, so that a new setting does not compile until it has been judged.

use std::fmt::Display;

use super::limits::Limits;
use crate::{
    config::{
        audit::AuditConfig,
        env::EnvConfig,
        file::Config,
        files::FilesConfig,
        git::GitConfig,
        github::GitHubConfig,
        kubernetes::KubernetesConfig,
        limits::LimitsConfig,
        network::{DefaultAction, NetworkConfig},
        system::SystemConfig,
        tools::ToolsConfig,
        vm::VmConfig,
    },
    packages::PackagesConfig,
};

/// Splits `layer` into a config that only restricts, and a description of each other setting. Some
/// settings are judged against the current ones of the policy so far.
pub(super) fn keep_restrictions(
    layer: Config,
    current_network: &NetworkConfig,
    current_packages: &PackagesConfig,
    current_limits: &Limits,
) -> (Config, Vec<String>) {
    let Config {
        version,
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
    let mut ignored = Ignored::default();
    ignored.add("profile", profile);
    // No value restricts: one sends the project away, and `local` brings its commands here.
    ignored.add("on", on);
    let files = restrict_files(files, &mut ignored);
    let system = restrict_system(system, &mut ignored);
    let vm = restrict_vm(vm, &mut ignored);
    ignore_kubernetes(kubernetes, &mut ignored);

    let EnvConfig { pass, set } = env;
    ignored.add("env.pass", pass);
    ignored.add("env.set", set.iter().map(|(name, value)| format!("{name}={value}")));

    let network = restrict_network(network, current_network, &mut ignored);
    for (name, credential) in credentials {
        // A user who is asked to trust a command must see all of it.
        let source = match &credential.command {
            Some(words) => format!("the command {words:?}"),
            None => credential.source(),
        };
        ignored.add(&format!("credentials.{name} from {source} to"), credential.allow);
    }
    let git = restrict_git(git, &mut ignored);
    let github = restrict_github(github, &mut ignored);
    let packages = restrict_packages(packages, current_packages, &mut ignored);
    let tools = restrict_tools(tools, &mut ignored);
    let limits = restrict_limits(limits, current_limits, &mut ignored);
    let AuditConfig { otlp, otlp_headers } = audit;
    ignored.add("audit.otlp", otlp);
    ignored.add("audit.otlp_headers", otlp_headers);
    let restrictions = Config {
        version,
        files,
        system,
        vm,
        network,
        git,
        github,
        packages,
        tools,
        limits,
        ..Config::default()
    };
    (restrictions, ignored.settings)
}

fn restrict_files(layer: FilesConfig, ignored: &mut Ignored) -> FilesConfig {
    let FilesConfig { read, hide, reveal, secrets, live, with, dotfiles } = layer;
    ignored.add("files.read", read);
    ignored.add("files.reveal", reveal);
    ignored.add("files.with", with);
    ignored.add("files.dotfiles", dotfiles);
    let live = ignored.keep_if("files.live", live, |live| !live);
    let mut kept = FilesConfig { hide, live, ..FilesConfig::default() };
    for (entry, is_secret) in secrets {
        if is_secret {
            kept.secrets.insert(entry, true);
        } else {
            ignored.add("files.secrets", [format!("{entry} = false")]);
        }
    }
    kept
}

fn restrict_system(layer: SystemConfig, ignored: &mut Ignored) -> SystemConfig {
    let SystemConfig { sudo, image, devcontainer, devcontainer_config, setup, programs, gpu, perf } =
        layer;
    let sudo = ignored.keep_if("system.sudo", sudo, |sudo| !sudo);
    ignored.add("system.image", image);
    // Neither value restricts: with no dev container, the sandbox sees the host's own system.
    ignored.add("system.devcontainer", devcontainer);
    ignored.add("system.devcontainer_config", devcontainer_config);
    ignored.add("system.setup", setup.iter().map(|command| format!("{command:?}")));
    ignored.add("system.programs", programs);
    let gpu = ignored.keep_if("system.gpu", gpu, |gpu| !gpu);
    let perf = ignored.keep_if("system.perf", perf, |perf| !perf);
    SystemConfig { sudo, gpu, perf, ..SystemConfig::default() }
}

fn ignore_kubernetes(layer: KubernetesConfig, ignored: &mut Ignored) {
    let KubernetesConfig { image, runtime_class, storage_class, privileged, start_timeout } = layer;
    ignored.add("kubernetes.image", image);
    ignored.add("kubernetes.runtime_class", runtime_class);
    ignored.add("kubernetes.storage_class", storage_class);
    ignored.add("kubernetes.privileged", privileged);
    ignored.add("kubernetes.start_timeout", start_timeout);
}

fn restrict_vm(layer: VmConfig, ignored: &mut Ignored) -> VmConfig {
    let VmConfig { enabled, docker, kernel, emulate } = layer;
    // Neither value only restricts: a virtual machine adds a wall, but is also given `/dev/kvm`.
    ignored.add("vm.enabled", enabled);
    // Turning Docker off would turn off the virtual machine that it implies.
    ignored.add("vm.docker", docker);
    ignored.add("vm.kernel", kernel);
    let emulate = ignored.keep_if("vm.emulate", emulate, |emulate| !emulate);
    VmConfig { emulate, ..VmConfig::default() }
}

fn restrict_network(
    layer: NetworkConfig,
    current: &NetworkConfig,
    ignored: &mut Ignored,
) -> NetworkConfig {
    let NetworkConfig {
        allow,
        deny,
        only,
        ask,
        approved,
        tunnel,
        model,
        web,
        web_budget,
        unknown,
        ask_timeout,
        publish,
        reach,
    } = layer;
    let mut kept = NetworkConfig { deny, only, ..NetworkConfig::default() };
    ignored.add("network.allow", allow);
    // An `ask` rule also lets through, once approved, what no other rule allows.
    ignored.add("network.ask", ask);
    ignored.add("network.approved", approved);
    ignored.add("network.tunnel", tunnel);
    ignored.add("network.model", model);
    kept.web = ignored.keep_if("network.web", web, |web| !web);
    kept.web_budget =
        ignored.keep_if("network.web_budget", web_budget, |budget| budget <= current.web_budget());
    match unknown {
        Some(DefaultAction::Ask) => ignored.add("network.unknown", ["ask"]),
        Some(DefaultAction::Deny) | None => kept.unknown = unknown,
    }
    ignored.add("network.ask_timeout", ask_timeout);
    ignored.add("network.publish", publish);
    ignored.add("network.reach", reach);
    kept
}

fn restrict_git(layer: GitConfig, ignored: &mut Ignored) -> GitConfig {
    let GitConfig { fetch, push, force, delete, tags } = layer;
    let fetch = ignored.keep_if("git.fetch", fetch, |fetch| !fetch);
    ignored.add("git.push", push);
    ignored.add("git.force", force);
    ignored.add("git.delete", delete);
    ignored.add("git.tags", tags);
    GitConfig { fetch, ..GitConfig::default() }
}

fn restrict_github(layer: GitHubConfig, ignored: &mut Ignored) -> GitHubConfig {
    let GitHubConfig { enabled, repositories, ask, allow } = layer;
    let enabled = ignored.keep_if("github.enabled", enabled, |enabled| !enabled);
    ignored.add("github.repositories", repositories);
    ignored.add("github.ask", ask);
    ignored.add("github.allow", allow);
    GitHubConfig { enabled, ..GitHubConfig::default() }
}

fn restrict_packages(
    layer: PackagesConfig,
    current: &PackagesConfig,
    ignored: &mut Ignored,
) -> PackagesConfig {
    let PackagesConfig { enabled, min_age, allow, deny, advisories, strict, cache } = layer;
    // Neither change restricts. With packages off nothing is vetted, and a network rule for a
    // registry's host would let every archive through.
    if enabled != Some(current.is_enabled()) {
        ignored.add("packages.enabled", enabled);
    }
    let min_age = ignored.keep_if("packages.min_age", min_age, |age| age >= current.min_age());
    ignored.add("packages.allow", allow);
    ignored.add("packages.advisories", advisories);
    let strict = ignored.keep_if_strict("packages.strict", strict, current.strict == Some(true));
    ignored.add("packages.cache", cache);
    PackagesConfig { min_age, deny, strict, ..PackagesConfig::default() }
}

fn restrict_tools(layer: ToolsConfig, ignored: &mut Ignored) -> ToolsConfig {
    let ToolsConfig { allow, ask, approved, deny, servers } = layer;
    ignored.add("tools.allow", allow);
    ignored.add("tools.ask", ask);
    ignored.add("tools.approved", approved);
    ignored.add("tools.servers", servers.iter().map(|(name, url)| format!("{name} at {url}")));
    ToolsConfig { deny, ..ToolsConfig::default() }
}

fn restrict_limits(layer: LimitsConfig, current: &Limits, ignored: &mut Ignored) -> LimitsConfig {
    let LimitsConfig { memory, cpus, processes, disk, time, strict } = layer;
    LimitsConfig {
        strict: ignored.keep_if_strict("limits.strict", strict, current.strict),
        memory: ignored.keep_if("limits.memory", memory, |memory| memory <= current.memory),
        cpus: ignored.keep_if("limits.cpus", cpus, |cpus| cpus <= current.cpus),
        processes: ignored
            .keep_if("limits.processes", processes, |count| count <= current.processes),
        disk: ignored.keep_if("limits.disk", disk, |disk| disk <= current.disk),
        time: ignored.keep_if("limits.time", time, |time| time <= current.time),
    }
}

/// The settings that were ignored, each as its key and its value.
#[derive(Default)]
struct Ignored {
    settings: Vec<String>,
}

impl Ignored {
    /// Records each of `values` as ignored.
    fn add(&mut self, key: &str, values: impl IntoIterator<Item = impl Display>) {
        self.settings.extend(values.into_iter().map(|value| format!("{key} {value}")));
    }

    /// Returns `value` if it `restricts`, and otherwise records it as ignored.
    fn keep_if<T: Copy + Display>(
        &mut self,
        key: &str,
        value: Option<T>,
        restricts: impl Fn(T) -> bool,
    ) -> Option<T> {
        let value = value?;
        if restricts(value) {
            return Some(value);
        }
        self.add(key, [value]);
        None
    }

    /// Returns a `strict` setting if it is on. One that is off is recorded as ignored only if it
    /// would have made a difference.
    fn keep_if_strict(
        &mut self,
        key: &str,
        strict: Option<bool>,
        is_strict_already: bool,
    ) -> Option<bool> {
        if strict == Some(false) && !is_strict_already {
            return None;
        }
        self.keep_if(key, strict, |strict| strict)
    }
}
