//! The options that say what a sandbox may do, and the layers of config that they become.

use std::path::{Path, PathBuf};

use clap::Args;
use common::{Context, Error, Result};
use image::ImageSource;
use policy::{
    Config, Cpus, HostPath, ImageName, PackageSpec, Place, Port, Processes, PublishedPort, Rule,
    Size, TimeLimit, ToolPattern, Variable,
};

use crate::folders::Folders;

// Sets the policy of a sandbox that is about to start.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "What the sandbox may do")]
pub struct PolicyOptions {
    /// Add the settings in this config file
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Start from the settings in this agent's profile
    #[arg(long, value_name = "NAME")]
    profile: Option<Variable>,
    /// Let the sandbox reach HOST, *.DOMAIN, * (any public host), HOST:PORT or 'METHOD HOST/PATH'
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Let the sandbox install vetted packages from your registries
    #[arg(long)]
    packages: bool,
    /// Let gh read the project's repositories on GitHub with your login, and ask to open a pull request
    #[arg(long)]
    github: bool,
    #[command(flatten)]
    access: AccessOptions,
    /// Let the sandbox read this file or folder of the host
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// A program of the host that an image must be lent.
    #[arg(skip)]
    pub lent_program: Option<PathBuf>,
    /// Let the sandbox also change this other project, which is reviewed like the first
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// Carry edits both ways as they happen; flagged and ignored files still wait for review
    #[arg(long)]
    live: bool,
    /// Give the sandbox a private, writable copy of the system folders, and let sudo work
    #[arg(long)]
    sudo: bool,
    /// Run on this image: its name in a registry, oci:PATH or docker-archive:PATH
    #[arg(long, value_name = "REF")]
    image: Option<ImageName>,
    /// Run on the system that the project's devcontainer.json describes
    #[arg(long)]
    devcontainer: bool,
    /// Like --devcontainer, with the one in .devcontainer/NAME, or at this path from the project's root
    #[arg(long, value_name = "NAME")]
    devcontainer_config: Option<String>,
    /// Let the sandbox use the host's GPUs
    #[arg(long)]
    gpu: bool,
    /// Run in a virtual machine, with a kernel of its own and real root
    #[arg(long)]
    vm: bool,
    /// Like --vm, with a Docker engine in the virtual machine
    #[arg(long)]
    docker: bool,
    /// Run on ssh://[USER@]HOST[:PORT] or k8s://[CONTEXT]/NAMESPACE, and review and apply here [default: local]
    #[arg(long, value_name = "PLACE")]
    on: Option<Place>,
    /// Pass one of your environment variables to the sandbox, or set it to VALUE there
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = parse_variable)]
    env: Vec<(Variable, Option<String>)>,
    /// Limit the sandbox's memory, such as 4GiB [default: half the machine's]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Limit the number of CPUs, such as 2 or 0.5 [default: all, at a lower priority]
    #[arg(long, value_name = "NUMBER")]
    cpus: Option<Cpus>,
    /// Limit the number of processes and threads [default: 4096]
    #[arg(long, value_name = "NUMBER")]
    processes: Option<Processes>,
    /// Limit how much the sandbox writes, such as 10GiB [default: half the free space]
    #[arg(long, value_name = "SIZE")]
    disk: Option<Size>,
    /// Limit the running time, such as 90s or 2h [default: no limit]
    #[arg(long, value_name = "TIME")]
    time: Option<TimeLimit>,
}

// The part of the policy that `allow` can also give to a sandbox that is running.
#[derive(Args, Clone, Default)]
pub struct AccessOptions {
    /// Let the sandbox read any public site, with no body, cookie or credential
    #[arg(long)]
    web: bool,
    /// Let the sandbox fetch from the project's git remotes, with your credentials
    #[arg(long)]
    git: bool,
    /// Allow this package even if it is under the minimum age, such as npm:left-pad@1.3.0
    #[arg(long, value_name = "SPEC")]
    package: Vec<PackageSpec>,
    /// Let the sandbox call a remote MCP server's tools; vendor/NAME is a tool of the model's vendor
    #[arg(long, value_name = "SERVER[/TOOL]")]
    tool: Vec<ToolPattern>,
    /// Make a port of the sandbox reachable at the host's localhost; HOSTPORT 0 picks a free one
    #[arg(long, value_name = "[HOSTPORT:]PORT")]
    publish: Vec<PublishedPort>,
    /// Make a port of the host reachable at the sandbox's localhost
    #[arg(long, value_name = "PORT")]
    reach: Vec<Port>,
}

impl AccessOptions {
    /// Returns a layer of config with these options, and with `rules` allowed.
    pub fn into_layer(self, rules: Vec<Rule>) -> Config {
        let mut layer = Config::default();
        layer.network.allow = rules;
        layer.network.publish = self.publish;
        layer.network.reach = self.reach;
        layer.packages.allow = self.package;
        layer.tools.allow = self.tool;
        if self.web {
            layer.network.web = Some(true);
        }
        if self.git {
            layer.git.fetch = Some(true);
        }
        layer
    }
}

impl PolicyOptions {
    /// Uses the profile `name`, unless `--profile` has named one. Returns the profile that is used.
    pub fn default_to_profile(&mut self, name: &str) -> Result<String> {
        let name = name.parse().map_err(|_| {
            Error::new(format!("there is no profile named {name}"))
                .hint("see `cofferdam --help` for the agents that are built in")
        })?;
        Ok(self.profile.get_or_insert(name).to_string())
    }

    /// Lets the sandbox read more paths, as `--read` does.
    pub fn add_readable(&mut self, paths: Vec<PathBuf>) {
        self.read.extend(paths);
    }

    /// Returns the layers of config that the options ask for: the `--policy` file, the profile, and
    /// then all other options. A layer that sets nothing is left out.
    pub fn layers(&self, folders: Folders<'_>) -> Result<Vec<Config>> {
        let options_layer = self.options_layer(folders)?;
        let mut layers = Vec::new();
        if let Some(file) = &self.policy {
            layers.push(engine::config::read_config(file)?);
        }
        layers.push(Config { profile: self.profile.clone(), ..Config::default() });
        layers.push(options_layer);
        layers.retain(|layer| *layer != Config::default());
        Ok(layers)
    }

    fn options_layer(&self, folders: Folders<'_>) -> Result<Config> {
        let mut layer = self.access.clone().into_layer(self.allow.clone());
        if self.github {
            layer.github.enabled = Some(true);
        }
        if self.packages {
            layer.packages.enabled = Some(true);
        }
        for typed in &self.read {
            let path = folders.resolve_typed(typed);
            let is_elsewhere = self.on.as_ref().is_some_and(Place::is_remote);
            layer.files.read.push(if is_elsewhere {
                far_path_setting(&path)?
            } else {
                path_setting(&path)?
            });
        }
        for typed in &self.with {
            layer.files.with.push(path_setting(&folders.resolve_typed(typed))?);
        }
        if self.live {
            layer.files.live = Some(true);
        }
        layer.system.sudo = self.sudo.then_some(true);
        layer.system.image =
            self.image.as_ref().map(|name| image_setting(name, folders)).transpose()?;
        layer.system.devcontainer =
            (self.devcontainer || self.devcontainer_config.is_some()).then_some(true);
        layer.system.devcontainer_config = self.devcontainer_config.clone();
        if let Some(program) = &self.lent_program {
            layer.system.programs.push(program.to_string_lossy().parse().map_err(Error::new)?);
        }
        layer.on = self.on.clone();
        layer.system.gpu = self.gpu.then_some(true);
        layer.vm.enabled = (self.vm || self.docker).then_some(true);
        layer.vm.docker = self.docker.then_some(true);
        for (name, value) in self.env.clone() {
            if let Some(value) = value {
                layer.env.set.insert(name, value);
            } else {
                layer.env.pass.push(name);
            }
        }
        layer.limits.memory = self.memory;
        layer.limits.cpus = self.cpus;
        layer.limits.processes = self.processes;
        layer.limits.disk = self.disk;
        layer.limits.time = self.time;
        Ok(layer)
    }
}

/// Checks that a path of `--read` or `--with` exists, and turns it into a setting.
fn path_setting(path: &Path) -> Result<HostPath> {
    path.metadata().cannot_at("read", path)?;
    far_path_setting(path)
}

/// Does the same for a path that need not exist on this machine.
fn far_path_setting(path: &Path) -> Result<HostPath> {
    path.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
        Error::new(format!("the path {} cannot be stored in a setting", path.display()))
            .hint("make a link to it with a plain name, and give that instead")
    })
}

/// Checks an image's name. A path in it is made absolute, since a setting's starts from the project.
fn image_setting(typed: &ImageName, folders: Folders<'_>) -> Result<ImageName> {
    let source = ImageSource::parse(typed.as_str(), folders.working)?;
    if !source.is_local() {
        return Ok(typed.clone());
    }
    source.to_string().parse().map_err(|_| {
        Error::new(format!("{source} cannot be stored in a setting"))
            .hint("make a link to it with a plain name, and give that instead")
    })
}

/// Parses `NAME` or `NAME=VALUE`.
fn parse_variable(text: &str) -> Result<(Variable, Option<String>), String> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.parse()?, Some(value.to_owned()))),
        None => Ok((text.parse()?, None)),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use clap::{Command, FromArgMatches};

    use super::*;

    fn options(line: &str) -> PolicyOptions {
        let command = PolicyOptions::augment_args(Command::new("test").no_binary_name(true));
        let matches = command.try_get_matches_from(line.split_whitespace()).unwrap();
        PolicyOptions::from_arg_matches(&matches).unwrap()
    }

    fn layers(line: &str, home: &Path) -> Result<Vec<Config>> {
        let working = &home.join("project");
        options(line).layers(Folders { home, project: working, working })
    }

    fn config(text: &str) -> Config {
        Config::parse(text.as_bytes(), Path::new("test")).unwrap()
    }

    #[test]
    fn each_option_becomes_its_setting_and_no_other() {
        let home = Path::new("/");
        assert_eq!(layers("", home).unwrap(), []);
        for (line, setting) in [
            ("--allow a.test --allow b.test", "network.allow = ['a.test', 'b.test']"),
            ("--publish 8080:80", "network.publish = ['8080:80']"),
            ("--reach 5432", "network.reach = [5432]"),
            ("--packages", "packages.enabled = true"),
            ("--package npm:lib@1.0.0", "packages.allow = ['npm:lib@1.0.0']"),
            ("--web", "network.web = true"),
            ("--live", "files.live = true"),
            ("--with /usr", "files.with = ['/usr']"),
            ("--sudo", "system.sudo = true"),
            ("--image images.test/app:1", "system.image = 'images.test/app:1'"),
            ("--devcontainer", "system.devcontainer = true"),
            (
                "--devcontainer-config go",
                "system = { devcontainer = true, devcontainer_config = 'go' }",
            ),
            ("--gpu", "system.gpu = true"),
            ("--vm", "vm.enabled = true"),
            ("--docker", "vm = { enabled = true, docker = true }"),
            ("--github", "github.enabled = true"),
            ("--git", "git.fetch = true"),
            ("--tool tracker/list", "tools.allow = ['tracker/list']"),
            ("--env A --env B=c=d --env E=", "env = { pass = ['A'], set = { B = 'c=d', E = '' } }"),
            ("--memory 1GiB", "limits.memory = '1GiB'"),
            ("--cpus 0.5", "limits.cpus = 0.5"),
            ("--processes 64", "limits.processes = 64"),
            ("--disk 2GiB", "limits.disk = '2GiB'"),
            ("--time 90s", "limits.time = '90s'"),
        ] {
            assert_eq!(layers(line, home).unwrap(), [config(setting)], "{line}");
        }
    }

    #[test]
    fn the_file_comes_first_then_the_profile_then_other_options() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("policy.toml");
        fs::write(&file, "limits.time = '1h'").unwrap();
        let line = format!("--time 2h --profile codex --policy {}", file.display());
        let expected = ["limits.time = '1h'", "profile = 'codex'", "limits.time = '2h'"];
        assert_eq!(layers(&line, home.path()).unwrap(), expected.map(config));
    }

    #[test]
    fn a_path_to_read_is_made_absolute_and_must_exist() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path();
        let data = home.join("project/data");
        fs::create_dir_all(&data).unwrap();
        let expected = [config(&format!("files.read = ['{}']", data.display()))];
        assert_eq!(layers("--read data", home).unwrap(), expected);
        assert_eq!(layers("--read ~/project/data", home).unwrap(), expected);
        assert!(layers("--read missing", home).unwrap_err().cause.contains("missing"));
    }

    #[test]
    fn the_profile_option_wins_over_the_agent_s_name() {
        assert_eq!(options("").default_to_profile("claude").unwrap(), "claude");
        assert_eq!(options("--profile mine").default_to_profile("claude").unwrap(), "mine");
    }
}
