//! conda's protocol, archives, manifests and config, on saved documents.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Conda, environment::EnvironmentFile};
use crate::{
    dependencies::Dependencies,
    project::ManifestFormat,
    protocol::{Archive, Error, Result},
    registries::{Discovery, discover, requested_by_project},
    testing::{FakeConfig, FakeRegistry, REGISTRY, pack, plain_tar},
    tooling::Tooling,
};

const OLD_SECONDS: u64 = 1_000_000_000;
const YOUNG_MILLISECONDS: u64 = 32_000_000_000_000;

fn record(version: &str, timestamp: u64) -> Value {
    json!({ "name": "my-lib", "version": version, "depends": ["a"], "sha256": "00ff", "timestamp": timestamp })
}

/// `my-lib` 1.1 is too young, and so is 1.2 by the registry's own date.
fn repodata() -> Value {
    let mut backdated = record("1.2", OLD_SECONDS);
    backdated["indexed_timestamp"] = (YOUNG_MILLISECONDS + 1000).into();
    json!({
        "info": { "subdir": "noarch", "base_url": "https://files.test/own" },
        "packages": { "my-lib-0.9-0.tar.bz2": record("0.9", 0), "other-1.0-0.tar.bz2": record("1.0", 0) },
        "packages.conda": {
            "my-lib-1.0-0.conda": record("1.0", OLD_SECONDS),
            "my-lib-1.1-0.conda": record("1.1", YOUNG_MILLISECONDS),
            "my-lib-1.2-0.conda": backdated,
        },
        "removed": ["gone-1-0.conda"],
        "unheard-of": { "my-lib-1.1-1": {} },
    })
}

fn channel() -> FakeRegistry {
    let mut registry = FakeRegistry::new("conda");
    let packed = pack("zst", format!("{:#}", repodata()).as_bytes());
    registry.add_bytes("own/noarch/repodata.json.zst", packed);
    registry
}

fn find(registry: &FakeRegistry, file: &str) -> Result<Archive> {
    Ok(registry.find_archive(&format!("{REGISTRY}own/noarch/{file}"))?.unwrap())
}

#[test]
fn a_refused_release_depends_on_its_reason_in_either_form_of_repodata() {
    let mut registry = channel();
    registry.banned.push("0.9".into());
    let plain = registry.get("own/noarch/repodata.json").unwrap().unwrap();
    let packed = registry.get_bytes("own/noarch/repodata.json.zst", "").unwrap().unwrap();
    assert_eq!(zstd::decode_all(&packed[..]).unwrap(), plain.as_bytes());

    let mut expected = repodata();
    expected["info"] = json!({ "subdir": "noarch" });
    expected.as_object_mut().unwrap().remove("unheard-of");
    expected["packages"].as_object_mut().unwrap().remove("other-1.0-0.tar.bz2");
    for (section, file, reason) in [
        ("packages", "my-lib-0.9-0.tar.bz2", "denied_or_malware"),
        ("packages.conda", "my-lib-1.1-0.conda", "too_young"),
        ("packages.conda", "my-lib-1.2-0.conda", "too_young"),
    ] {
        expected[section][file]["depends"] = json!([format!("__cofferdam_refuses_it_as_{reason}")]);
    }
    assert_eq!(serde_json::from_str::<Value>(&plain).unwrap(), expected);
    assert_eq!(registry.requests(), ["own/noarch/repodata.json.zst"]);
    assert!(registry.withheld().is_empty());
}

#[test]
fn an_archive_has_its_record_and_the_later_releases_are_reported() {
    let registry = channel();
    let Archive { name, release, .. } = find(&registry, "my-lib-1.0-0.conda").unwrap();
    assert_eq!([name, release.version], ["my-lib", "1.0"]);
    assert_eq!(release.url, "https://files.test/own/my-lib-1.0-0.conda");
    assert_eq!(release.hash.unwrap().digest, [0, 255]);
    assert!(release.published.is_some());
    assert_eq!(registry.withheld(), ["1.2"]);
    assert_eq!(find(&registry, "my-lib-0.9-0.tar.bz2").unwrap().release.published, None);
}

#[test]
fn an_archive_that_is_not_listed_as_itself_is_not_vetted() {
    let mut registry = channel();
    for file in ["my-lib-2.0-0.conda", "other-1.0-0.tar.bz2"] {
        assert!(matches!(find(&registry, file), Err(Error::Unlisted(_))), "{file}");
    }
    registry.banned.push("2.0".into());
    assert!(matches!(find(&registry, "my-lib-2.0-0.conda"), Err(Error::Refused(_))));
}

#[test]
fn clients_are_led_from_the_other_forms_to_the_one_that_is_vetted() {
    let mut registry = FakeRegistry::new("conda");
    registry.add_page("linux-64/repodata.json", repodata());
    for form in ["repodata_shards.msgpack.zst", "repodata.jlap", "current_repodata.json"] {
        let answer = registry.get(&format!("linux-64/{form}"));
        assert!(matches!(answer, Err(Error::NotFound(_))), "{form}");
    }
    assert!(registry.get_bytes("linux-64/repodata.json.zst", "").unwrap().is_some());
    assert!(matches!(registry.get("noarch/repodata.json"), Err(Error::Unlisted(_))));
    registry.add_page("osx-64/repodata.json", "<html>Please sign in");
    assert!(matches!(registry.get("osx-64/repodata.json"), Err(Error::Malformed(_))));
}

#[test]
fn other_paths_never_reach_the_registry() {
    let registry = channel();
    let long = format!("{}/noarch", "a".repeat(97));
    for folder in ["own/note", "a%20note/noarch", "t/token/own/noarch", "/noarch", "own", &long] {
        assert_eq!(registry.get(&format!("{folder}/repodata.json")).unwrap(), None, "{folder}");
    }
    assert_eq!(registry.get("own/noarch/note").unwrap(), None);
    assert_eq!(registry.requests(), [""; 0]);
}

#[test]
fn link_scripts_are_found_in_both_formats() {
    for (files, expected) in [("bin/a\nbin/.a-post-link.sh\n", true), ("bin/a\n", false)] {
        let info = plain_tar(&[("info/index.json", "{}"), ("info/files", files)]);
        let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        for (name, bytes) in
            [("pkg-a.tar.zst", vec![0; 99]), ("info-a.tar.zst", pack("zst", &info))]
        {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&bytes).unwrap();
        }
        let conda = zip.finish().unwrap().into_inner();
        for (path, bytes) in [("a.conda", conda), ("a.tar.bz2", pack("bz2", &info))] {
            assert_eq!(
                Conda.has_install_scripts(path, &mut &bytes[..]).unwrap(),
                expected,
                "{path}"
            );
        }
    }
}

#[test]
fn an_environment_is_flagged_for_all_but_versions_and_its_name() {
    for (text, old, new, expected) in [
        ("name: %\ndependencies: [a=%, {pip: [b==%]}]", "1", "2", ""),
        ("dependencies:\n- a%", "=1.0=h1_0", " >=1.2,<2", ""),
        ("replicas: %", "1", "2", ""),
        ("dependencies: [a%]", "", ", b", "adds the dependency b"),
        ("dependencies: ['%a']", "", "other::", "takes a from the channel other"),
        ("dependencies: ['%']", "a", "https://other.test/noarch/a-1-0.conda", "installs from"),
        ("dependencies: ['a%']", "", "-1-0.conda", "installs from"),
        ("dependencies: ['a%']", "", "[channel=other]", "installs from"),
        ("dependencies: [{pip: ['a%']}]", "", " @ https://other.test/a.zip", "installs from"),
        ("dependencies: [{pip: [a%]}]", "", ", -r more.txt", "installs from `-r more.txt`"),
        ("channels: [%]", "a, b", "b, a", "takes packages from `b, a`"),
        ("dependencies: [a]\n%", "", "variables: {LD_PRELOAD: x}", "changes variables.LD_PRELOAD"),
        ("name: &x %\ndependencies: [*x]", "a", "b", "YAML anchors"),
        ("dependencies: [a%", "]", "", "cannot be parsed"),
    ] {
        let [before, after] = [old, new].map(|part| text.replace('%', part));
        let flags =
            EnvironmentFile.describe_changes(Some(before.as_bytes()), Some(after.as_bytes()));
        let flags = flags.join("; ");
        assert!(
            flags.contains(expected) && flags.is_empty() == expected.is_empty(),
            "{after}: {flags}"
        );
    }
}

#[test]
fn lock_files_and_exact_requests_pin_a_version() {
    let url = "https://c.test/own/noarch/my-lib-1.2-0.conda";
    for (file, text, pins) in [
        ("conda-lock.yml", format!("package:\n- name: my-lib\n  url: {url}\n"), &["1.2"][..]),
        ("pixi.lock", format!("packages:\n- conda: {url}\n"), &["1.2"]),
        ("conda-linux-64.lock", format!("@EXPLICIT\n{url}#00ff\n"), &["1.2"]),
        (
            "environment.yml",
            "dependencies: [my-lib=1.2=h1_0, own::my-lib==1.3]".into(),
            &["1.2", "1.3"],
        ),
        ("environment-dev.yaml", "dependencies: [my-lib=1.2, my-lib>=1.3]".into(), &[]),
    ] {
        let mut found = Dependencies::default();
        found.add_file(file, &text);
        assert_eq!(found.pins("conda".parse().unwrap(), "my-lib").unwrap(), pins, "{file}");
    }
}

fn config(files: &[(&str, &str)], variables: &[(&str, &str)]) -> FakeConfig {
    FakeConfig {
        files: files.iter().map(|(path, text)| (path.into(), (*text).into())).collect(),
        variables: variables
            .iter()
            .map(|(name, value)| ((*name).into(), (*value).into()))
            .collect(),
    }
}

/// The probe called `tool` gives `answer`.
fn discovered_with(config: &FakeConfig, tool: &str, answer: &Value) -> Discovery {
    let answers = |name| if name == tool { vec![answer.to_string()] } else { Vec::new() };
    discover(config, &[], &mut |probe| Ok(answers(probe.name))).unwrap()
}

fn discovered(config: &FakeConfig) -> Discovery {
    discovered_with(config, "", &Value::Null)
}

fn urls(discovery: &Discovery) -> Vec<&str> {
    discovery.registries.iter().map(|registry| registry.url.as_str()).collect()
}

fn sandbox_condarc(discovery: &Discovery) -> &str {
    let file = discovery.sandbox_files.iter().find(|(path, _)| path.ends_with(".condarc"));
    str::from_utf8(&file.unwrap().1).unwrap()
}

#[test]
fn settings_are_merged_from_every_place_in_their_order_of_rank() {
    let files = [
        ("/etc/conda/condarc.d/a.yml", "channel_alias: https://low.test\nchannels: [system]"),
        ("forge/bin/conda", ""),
        ("forge/.condarc", "channels: [root, system]\nenvs_dirs: [/elsewhere]"),
        (
            ".condarc",
            "channel_alias: https://alias.test\ncustom_channels: {own: 'https://own.test'}",
        ),
        (".mambarc", "mirrored_channels: {root: ['https://mirror.test/root']}"),
        ("project/env/.condarc", "channels: ['https://project.test']"),
    ];
    let variables = [("CONDA_CHANNELS", "own,defaults"), ("CONDA_PREFIX", "/home/project/env")];
    let discovery = discovered(&config(&files, &variables));
    let expected = [
        "https://alias.test/",
        "https://own.test/own/",
        "https://alias.test/root/",
        "https://alias.test/system/",
        "https://mirror.test/root/",
    ];
    assert_eq!(urls(&discovery), expected);
    let inside = sandbox_condarc(&discovery);
    assert!(inside.contains(r#"channels: ["own","defaults","root","system"]"#), "{inside}");
    assert!(!inside.contains("elsewhere") && discovery.login_files.is_empty());
}

#[test]
fn each_tool_is_asked_for_the_servers_that_the_config_leaves_open() {
    let from_mamba = json!({ "channel_alias": "https://alias.test", "default_channels": ["https://d.test/main"] });
    let from_conda = json!({
        "channel_alias": { "scheme": "https", "location": "alias.test", "name": null },
        "default_channels": [{ "scheme": "https", "location": "d.test", "name": "main" }],
    });
    for (tool, answer) in [("mamba", from_mamba), ("conda", from_conda)] {
        let discovery =
            discovered_with(&config(&[(".condarc", "channels: [a]")], &[]), tool, &answer);
        assert_eq!(
            urls(&discovery),
            ["https://alias.test/", "https://alias.test/a/", "https://d.test/main/"]
        );
        let own_alias = config(&[], &[("CONDA_CHANNEL_ALIAS", "https://own.test")]);
        assert_eq!(
            urls(&discovered_with(&own_alias, tool, &answer)),
            ["https://own.test/", "https://d.test/main/"]
        );
    }
}

#[test]
fn a_token_goes_back_into_the_path_and_is_not_shown_inside() {
    let plain = (".condarc", "channels: ['https://conda.c.test/own']");
    let mamba = (
        ".mamba/auth/authentication.json",
        r#"{"conda.c.test": {"type": "CondaToken", "token": "s3cret"}}"#,
    );
    for files in [
        &[(".condarc", "channels: ['https://conda.c.test/t/s3cret/own']")][..],
        &[(".condarc", "channels: ['https://conda.c.test/t/$TOKEN/own']")],
        &[plain, (".config/binstar/https%3A%2F%2Fapi.c.test.token", "s3cret\n")],
        &[plain, mamba],
    ] {
        let discovery = discovered(&config(files, &[("TOKEN", "s3cret")]));
        let [registry] = &discovery.registries[..] else { panic!("{files:?}") };
        assert_eq!(registry.url.as_str(), "https://conda.c.test/own/");
        let sent = registry.path_login.as_ref().unwrap().add_to(&registry.url).unwrap();
        assert_eq!(sent.as_str(), "https://conda.c.test/t/s3cret/own/");
        assert_eq!(sandbox_condarc(&discovery), "channels: [\"https://conda.c.test/own\"]\n");
        assert_eq!(discovery.login_files.len(), 1, "{files:?}");
    }
}

#[test]
fn mambas_other_logins_are_sent_in_a_header() {
    for (login, expected) in [
        (json!({ "type": "BearerToken", "token": "s3cret" }), "Bearer s3cret"),
        (
            json!({ "type": "BasicHTTPAuthentication", "user": "me", "password": "cHc=" }),
            "Basic bWU6cHc=",
        ),
    ] {
        let logins = json!({ "c.test/own": login }).to_string();
        let files = [
            (".condarc", "channels: ['https://c.test/own']"),
            (".mamba/auth/authentication.json", &logins),
        ];
        let discovery = discovered(&config(&files, &[]));
        assert_eq!(discovery.registries[0].login.as_ref().unwrap().expose(), expected);
    }
}

#[test]
fn a_url_in_the_projects_environment_waits_for_trust() {
    let config =
        config(&[("project/environment.yml", "channels: [named, 'https://c.test/own']")], &[]);
    assert_eq!(requested_by_project(&config), ["conda packages from https://c.test/own/"]);
    assert!(discovered(&config).registries.is_empty());
}
