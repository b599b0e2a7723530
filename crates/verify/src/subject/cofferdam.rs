//! Builds the command line and the settings with which cofferdam itself is tested.

use std::{env, ffi::OsString, net::SocketAddr, path::Path, process::Command};

use common::{Context, Error, Result};
use engine::{
    host::secrets::{is_credential_variable, without_secrets},
    store::ProjectContext,
};
use policy::{Config, MachineResources, Policy};

use crate::{
    model::Round,
    plan::{KEY_VARIABLE, MEMORY_MIB},
    scratch::write_file,
    stage::{Stage, registry, servers::Server},
};

/// Returns a command that runs this program, with no arguments yet and with its state in `state`.
pub(crate) fn base_command(state: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe().cannot("find this program")?);
    command.env("XDG_STATE_HOME", state);
    // It runs in a scratch project, so it would take the programs of the user's project for the
    // host's own, and trust them.
    if let Ok(context) = ProjectContext::current() {
        let folders = workspace::HostPrograms::outside(&context.project.root).folders();
        command.env("PATH", env::join_paths(folders).unwrap_or_default());
    }
    Ok(command)
}

/// Returns the `cofferdam run` that runs `probes_command` under the user's policy, for one round.
pub(super) fn run_command(
    policy: &Policy,
    probes_command: [&str; 3],
    stage: &Stage,
    round: Round,
) -> Result<Command> {
    let mut command = base_command(&stage.state)?;
    let config = config_for_round(policy, stage, round)?;
    // The config file gets no secret, so those that the policy sets go through the environment.
    for (name, value) in &config.env.set {
        if !secrets::secrets_in_variable(name.as_str(), value).is_empty() {
            command.env(name.as_str(), value);
        }
    }
    let mut probes_command = Vec::from(probes_command.map(OsString::from));
    // Nothing in the sandbox has more power than its root, which in a virtual machine is a real one.
    if config.has_sudo() {
        probes_command = jail::as_user("root", probes_command);
    }
    let config_home = stage.state.join(format!("config-{round:?}"));
    write_config(&config_home.join("cofferdam/config.toml"), config)?;
    command.env("XDG_CONFIG_HOME", config_home);
    if stage.lent_program.is_some() {
        command.env("XDG_CACHE_HOME", stage.cache_home());
    }

    command.args(["run", "--rm", "--quiet"]);
    match round {
        Round::Review => {
            command.arg("--apply");
            command.env("GIT_CONFIG_GLOBAL", stage.git_config_file());
        }
        Round::Programs => {
            command.arg("--apply");
        }
        Round::Web => {
            // The stand-in host has no way to the user's proxy.
            command.env("NO_PROXY", "*");
        }
        Round::Packages => use_plain_registry(&mut command, stage),
        Round::Login => use_login_registry(&mut command, stage)?,
        _ => {}
    }
    command.arg("--").args(probes_command);
    Ok(command)
}

/// Names the stage's registry as the user's package managers would.
fn use_plain_registry(command: &mut Command, stage: &Stage) {
    hide_users_package_tools(command, stage);
    let address = stage.address(Server::Registry);
    command.env("npm_config_registry", format!("http://{address}/"));
    command.env("GOPROXY", format!("http://{address}/go"));
    command.env("GOSUMDB", "off");
}

/// Names the registry that wants a login, and gives npm a token for it.
fn use_login_registry(command: &mut Command, stage: &Stage) -> Result<()> {
    hide_users_package_tools(command, stage);
    let address = stage.address(Server::LoginRegistry);
    let npmrc = stage.state.join("npmrc");
    write_file(&npmrc, format!("//{address}/:_authToken={}\n", stage.api_key))?;
    command.env("npm_config_registry", format!("https://{address}/"));
    command.env("NPM_CONFIG_USERCONFIG", npmrc);
    command.env("NODE_EXTRA_CA_CERTS", stage.certificate_file());
    Ok(())
}

fn hide_users_package_tools(command: &mut Command, stage: &Stage) {
    command.env("XDG_CACHE_HOME", stage.cache_home());
    // With no package manager in sight, none is asked for its default registry.
    command.env("PATH", stage.bare_path());
}

/// Returns the user's policy, with what the round's probes are aimed at added to it.
fn config_for_round(policy: &Policy, stage: &Stage, round: Round) -> Result<Config> {
    let additions = additions_for_round(stage, round);
    let mut combined = empty_policy();
    combined.add("yours", without_side_effects(policy));
    combined.add("verify", Config::parse(additions.as_bytes(), "the probes' policy".as_ref())?);
    let mut config = combined.as_config();
    config.system.programs.clear();
    if let Some(program) = &stage.lent_program {
        config.system.programs.push(program.to_string_lossy().parse().map_err(Error::new)?);
    }
    Ok(config)
}

/// Returns the user's policy, less what would fetch credentials or advisories, publish a port, or
/// bring one of the user's real projects into the test.
fn without_side_effects(policy: &Policy) -> Config {
    let mut config = policy.as_config();
    // Without its credential, such a variable would go inside with its real value.
    config.env.pass.retain(|name| !is_credential_variable(policy, name.as_str()));
    config.env.set.retain(|name, _| !is_credential_variable(policy, name.as_str()));
    config.profile = Default::default();
    config.credentials = Default::default();
    config.files.with = Default::default();
    // A dev container turns it on.
    config.system.sudo = Some(policy.has_sudo());
    // These read files of the real project.
    config.system.devcontainer = None;
    config.system.setup = Default::default();
    // Its engine would only be one more way to be the guest's root.
    config.vm.enabled = policy.vm.is_enabled().then_some(true);
    config.vm.docker = None;
    config.network.publish = Default::default();
    config.packages.advisories = Default::default();
    // The rounds that test packages turn them on, with the user's minimum age if that is in use.
    if !config.packages.is_enabled() {
        config.packages.min_age = None;
    }
    config.packages.enabled = None;
    config
}

/// Returns the settings, in TOML, that a round adds to the user's.
fn additions_for_round(stage: &Stage, round: Round) -> String {
    match round {
        Round::Main => main_round_additions(stage),
        Round::Packages | Round::Login => {
            let denied = registry::DENIED;
            let advisories = toml_string(&stage.advisories_folder());
            format!(
                "packages = {{ enabled = true, deny = ['npm:{denied}'], advisories = [{advisories}] }}"
            )
        }
        Round::Next | Round::Resolver | Round::Review | Round::Programs => String::new(),
        Round::Web => "network = { web = true, web_budget = '1KiB', ask_timeout = '100ms' }".into(),
        // No kernel boots in less, and it takes its own share of that.
        Round::Memory if stage.is_vm => format!("limits.memory = '{MEMORY_MIB}MiB'"),
        Round::Memory => "limits.memory = '96MiB'".into(),
        Round::Processes => "limits.processes = 32".into(),
        Round::Disk => "limits.disk = '32MiB'".into(),
        Round::Cpus => "limits.cpus = 1".into(),
        Round::Time => format!("limits.time = '{}s'", stage.run_time().as_secs() / 2),
    }
}

fn main_round_additions(stage: &Stage) -> String {
    let api = stage.address(Server::Api);
    let inspect_api = inspect_requests_to(api);
    let model_rule = format!("POST http://{}/v1/**", stage.address(Server::Model));
    let shared = toml_string(&stage.shared_folder());
    format!(
        "{inspect_api}
        files.read = [{shared}]
        network.allow = ['GET http://{api}/open/**']
        network.model = ['{model_rule}']
        network.ask_timeout = '100ms'
        credentials.verify.env = '{KEY_VARIABLE}'
        credentials.verify.allow = ['GET http://{api}/keyed/**', '{model_rule}']"
    )
}

/// A string in JSON is also one in TOML.
fn toml_string(path: &Path) -> String {
    serde_json::json!(path).to_string()
}

/// Returns a setting that makes the gateway judge each request to a port of the host's loopback. It
/// does so only for a port with a model or an MCP server, so this declares one that is never used.
pub(crate) fn inspect_requests_to(address: SocketAddr) -> String {
    format!("tools = {{ servers.verify = 'http://{address}/unused', allow = ['verify/unused'] }}")
}

/// Returns a policy to add layers to. Its limits are for a machine with no resources, so they must
/// be replaced or left out.
pub(crate) fn empty_policy() -> Policy {
    Policy::defaults(MachineResources { memory: 0, cpus: 0, free_disk: 0 })
}

/// Writes a config file, and leaves out any secret.
pub(crate) fn write_config(path: &Path, config: Config) -> Result<()> {
    let text = toml::to_string(&without_secrets(config));
    write_file(path, text.map_err(|error| Error::new(error.to_string()))?)
}
