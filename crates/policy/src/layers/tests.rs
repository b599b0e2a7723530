//! How layers combine, whether or not they are trusted.

use crate::{Config, MachineResources, Policy, TimeLimit};

fn defaults() -> Policy {
    Policy::defaults(MachineResources { memory: 8 << 30, cpus: 4, free_disk: 100 << 30 })
}

fn config(text: &str) -> Config {
    Config::parse(text.as_bytes(), "c.toml".as_ref()).unwrap()
}

#[test]
fn later_layers_add_to_lists_and_replace_values() {
    let mut policy = defaults();
    policy.add("test", config("network.allow = ['a.test']\nlimits.time = '1h'\nenv.set.A = '1'"));
    policy
        .add("test", config("network.allow = ['b.test']\nlimits.time = 'none'\nenv.pass = ['A']"));
    assert_eq!(policy.network.allow.len(), 2);
    assert_eq!(policy.limits.time, TimeLimit::None);
    assert_eq!(policy.env.into_values().collect::<Vec<_>>(), [None]);
}

#[test]
fn an_untrusted_layer_cannot_widen_anything() {
    let mut policy = defaults();
    policy.add("test", config("limits = { time = '1h', strict = true }"));
    let before = policy.redacted_config();
    let ignored = policy.add_untrusted("test", config(
            "files = { read = ['~'], reveal = ['.env'], live = true, with = ['../lib'] }\ngit = { fetch = true, push = ['*'] }\n\
             packages = { enabled = true, min_age = 0, allow = ['npm:a'] }\ncredentials.a = { env = 'A', command = ['x'], allow = ['a.test'] }\nenv = { pass = ['KEY'], set = { A = '1' } }\n\
             network = { allow = ['a.test'], ask = ['b.test'], tunnel = ['c.test'], web = true, unknown = 'ask', publish = [1], reach = [2] }\n\
             system = { sudo = true, image = 'oci:a', devcontainer = false, setup = ['make'], gpu = true, perf = true }\n\
             vm = { enabled = false, docker = true, kernel = 'k', emulate = true }\n\
             [limits]\nmemory = '5g'\ncpus = 5\nprocesses = 5000\ndisk = '1t'\ntime = 'none'\n\
             strict = false",
        ));
    assert_eq!(policy.redacted_config(), before);
    assert_eq!(ignored.len(), 35);
}

#[test]
fn an_untrusted_layer_cannot_turn_vetting_off() {
    let mut policy = defaults();
    assert!(policy.add_untrusted("test", config("packages.enabled = false")).is_empty());
    policy.add("test", config("packages.enabled = true"));
    let ignored = policy.add_untrusted("test", config("packages.enabled = false"));
    assert_eq!(ignored, ["packages.enabled false"]);
    assert!(policy.packages.is_enabled());
}

#[test]
fn an_untrusted_layer_narrows() {
    let narrowing = config(
        "files.hide = ['k']\nnetwork.deny = ['a.test']\nlimits = { memory = '1g', strict = true }",
    );
    let mut untrusted = defaults();
    let mut trusted = defaults();
    assert!(untrusted.add_untrusted("test", narrowing.clone()).is_empty());
    trusted.add("test", narrowing);
    assert_eq!(untrusted.redacted_config(), trusted.redacted_config());
}

#[test]
fn each_setting_comes_from_the_last_layer_that_gives_it() {
    let mut policy = defaults();
    for (source, names) in
        [("user", "A B C D"), ("project", "B C D"), ("file", "C D"), ("flag", "D")]
    {
        let lines: Vec<_> =
            names.split(' ').map(|name| format!("env.set.{name} = '{source}'")).collect();
        policy.add(source, config(&lines.join("\n")));
    }
    let values: Vec<_> = policy.env.values().flatten().collect();
    assert_eq!(values, ["user", "project", "file", "flag"]);
    let b = "B".parse().unwrap();
    assert_eq!(policy.source_of(|layer| layer.env.set.contains_key(&b)), "project");
    assert_eq!(policy.source_of(|layer| layer.git.fetches()), "default");
}

#[test]
fn the_config_for_the_log_has_no_values_of_variables_and_no_arguments() {
    let mut policy = defaults();
    let credential =
        "credentials.a = { env = 'A', command = ['get', 'hunter2'], allow = ['a.test'] }";
    policy.add("test", config(&format!("env.set.B = 'hunter2'\n{credential}")));
    let lines = policy.redacted_config().lines().join("\n");
    assert!(lines.contains(r#"env.pass = ["B"]"#) && !lines.contains("hunter2"), "{lines}");
}
