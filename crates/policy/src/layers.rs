//! The effective policy: defaults, with config layers laid over them in order.

use std::collections::BTreeMap;

use crate::{
    Config, Cpus, EnvConfig, FilesConfig, Hide, HostPath, LimitsConfig, NetworkConfig,
    NetworkRules, Port, Processes, Publish, Size, TimeLimit, Variable,
};

/// What the default limits follow.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub memory: u64,
    pub cpus: u32,
    pub free_disk: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub memory: Size,
    pub cpus: Cpus,
    pub processes: Processes,
    pub disk: Size,
    pub time: TimeLimit,
    pub strict: bool,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub read: Vec<HostPath>,
    pub hide: Vec<Hide>,
    /// `None` passes the host's value.
    pub env: BTreeMap<Variable, Option<String>>,
    pub network: NetworkRules,
    pub publish: Vec<Publish>,
    pub reach: Vec<Port>,
    pub limits: Limits,
}

impl Policy {
    /// Nothing extra to read, nothing to reach, and every resource bounded.
    pub fn defaults(machine: Machine) -> Self {
        let half = |bytes: u64| Size((bytes / 2).max(1 << 20) >> 20 << 20);
        Self {
            read: Vec::new(),
            hide: Vec::new(),
            env: BTreeMap::new(),
            network: NetworkRules::default(),
            publish: Vec::new(),
            reach: Vec::new(),
            limits: Limits {
                memory: half(machine.memory),
                cpus: Cpus(machine.cpus * 1000),
                processes: Processes(4096),
                disk: half(machine.free_disk),
                time: TimeLimit::None,
                strict: false,
            },
        }
    }

    /// A trusted layer: lists add up, and single values replace.
    pub fn add(&mut self, layer: Config) {
        let Config { version: _, files, env, network, limits } = layer;
        add_new(&mut self.read, files.read);
        add_new(&mut self.hide, files.hide);
        self.env.extend(env.pass.into_iter().map(|name| (name, None)));
        self.env.extend(env.set.into_iter().map(|(name, value)| (name, Some(value))));
        add_new(&mut self.network.allow, network.allow);
        add_new(&mut self.network.deny, network.deny);
        self.publish.retain(|old| network.publish.iter().all(|new| new.inside != old.inside));
        add_new(&mut self.publish, network.publish);
        add_new(&mut self.reach, network.reach);
        let old = self.limits;
        self.limits = Limits {
            memory: limits.memory.unwrap_or(old.memory),
            cpus: limits.cpus.unwrap_or(old.cpus),
            processes: limits.processes.unwrap_or(old.processes),
            disk: limits.disk.unwrap_or(old.disk),
            time: limits.time.unwrap_or(old.time),
            strict: limits.strict.unwrap_or(old.strict),
        };
    }

    /// An untrusted layer: only what narrows is taken. Returns the settings that were left out.
    pub fn narrow(&mut self, layer: Config) -> Vec<String> {
        // No `..` in these patterns: a new key must not compile until it has been judged here.
        let Config { version, files, env, network, limits } = layer;
        let FilesConfig { read, hide } = files;
        let EnvConfig { pass, set } = env;
        let NetworkConfig { allow, deny, publish, reach } = network;
        let LimitsConfig { memory, cpus, processes, disk, time, strict } = limits;

        let mut left_out = Widenings::default();
        left_out.all("files.read", read);
        left_out.all("env.pass", pass);
        left_out.all("env.set", set.into_iter().map(|(name, value)| format!("{name}={value}")));
        left_out.all("network.allow", allow);
        left_out.all("network.publish", publish);
        left_out.all("network.reach", reach);
        let now = self.limits;
        left_out.all("limits.strict", strict.filter(|strict| !strict && now.strict));
        let limits = LimitsConfig {
            memory: left_out.above("limits.memory", memory, now.memory),
            cpus: left_out.above("limits.cpus", cpus, now.cpus),
            processes: left_out.above("limits.processes", processes, now.processes),
            disk: left_out.above("limits.disk", disk, now.disk),
            time: left_out.above("limits.time", time, now.time),
            strict: strict.filter(|strict| *strict),
        };
        self.add(Config {
            version,
            files: FilesConfig { hide, ..Default::default() },
            env: EnvConfig::default(),
            network: NetworkConfig { deny, ..Default::default() },
            limits,
        });
        left_out.0
    }

    /// The policy as one config, for the log. Variables appear by name alone.
    pub fn describe(&self) -> Config {
        let Limits { memory, cpus, processes, disk, time, strict } = self.limits;
        Config {
            version: None,
            files: FilesConfig { read: self.read.clone(), hide: self.hide.clone() },
            env: EnvConfig { pass: self.env.keys().cloned().collect(), set: BTreeMap::new() },
            network: NetworkConfig {
                allow: self.network.allow.clone(),
                deny: self.network.deny.clone(),
                publish: self.publish.clone(),
                reach: self.reach.clone(),
            },
            limits: LimitsConfig {
                memory: Some(memory),
                cpus: Some(cpus),
                processes: Some(processes),
                disk: Some(disk),
                time: Some(time),
                strict: Some(strict),
            },
        }
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, items: Vec<T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

#[derive(Default)]
struct Widenings(Vec<String>);

impl Widenings {
    fn all(&mut self, key: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.0.extend(values.into_iter().map(|value| format!("{key} {}", value.to_string())));
    }

    fn above<T: Ord + Copy + ToString>(
        &mut self,
        key: &str,
        asked: Option<T>,
        now: T,
    ) -> Option<T> {
        self.all(key, asked.filter(|asked| *asked > now));
        asked.filter(|asked| *asked <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn defaults() -> Policy {
        Policy::defaults(Machine { memory: 8 << 30, cpus: 4, free_disk: 100 << 30 })
    }

    fn config(text: &str) -> Config {
        Config::parse(text.as_bytes(), "c.toml".as_ref()).unwrap()
    }

    #[test]
    fn later_layers_add_to_lists_and_replace_values() {
        let mut policy = defaults();
        policy.add(config("network.allow = ['a.test']\nlimits.time = '1h'\nenv.set.A = '1'"));
        policy.add(config("network.allow = ['b.test']\nlimits.time = 'none'\nenv.pass = ['A']"));
        assert_eq!(policy.network.allow.len(), 2);
        assert_eq!(policy.limits.time, TimeLimit::None);
        assert_eq!(policy.env.into_values().collect::<Vec<_>>(), [None]);
    }

    #[test]
    fn an_untrusted_layer_cannot_widen_anything() {
        let mut policy = defaults();
        policy.add(config("limits = { time = '1h', strict = true }"));
        let before = policy.describe();
        let left_out = policy.narrow(config(
            "files.read = ['~']\nenv = { pass = ['KEY'], set = { A = '1' } }\n\
             network = { allow = ['a.test'], publish = [1], reach = [2] }\n\
             [limits]\nmemory = '5g'\ncpus = 5\nprocesses = 5000\ndisk = '1t'\ntime = 'none'\n\
             strict = false",
        ));
        assert_eq!(policy.describe(), before);
        assert_eq!(left_out.len(), 12);
    }

    #[test]
    fn an_untrusted_layer_narrows() {
        let narrowing = config(
            "files.hide = ['k']\nnetwork.deny = ['a.test']\nlimits = { memory = '1g', strict = true }",
        );
        let (mut untrusted, mut trusted) = (defaults(), defaults());
        assert!(untrusted.narrow(narrowing.clone()).is_empty());
        trusted.add(narrowing);
        assert_eq!(untrusted.describe(), trusted.describe());
    }
}
