//! What is installed is vetted first, with each real client.

use crate::world::{CURL, Internet, Ran, World, each_user, python, quote};

const NPM: &str = "https://npm.registry.test";
const CLIENTS: [&str; 7] = ["npm", "pnpm", "yarn", "pip", "uv", "cargo", "go"];

/// A user whose package managers all point at the test world's registries.
pub fn set_up(w: &World) -> Internet<'_> {
    for (ecosystem, prefix) in [("npm", ""), ("PyPI", ""), ("crates.test", ""), ("Go", "mod.test/")]
    {
        for (id, name, extent) in [
            ("MAL", "evil", r#""versions": ["1.0.0"]"#),
            (
                "GHSA",
                "lib",
                r#""ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.1.0"}]}]"#,
            ),
        ] {
            let record = format!(
                r#"{{"id": "{id}-1", "affected": [{{"package": {{"ecosystem": "{ecosystem}", "name": "{prefix}{name}"}}, {extent}}}]}}"#
            );
            w.write(&format!("../osv/{id}-{ecosystem}.json"), record);
        }
    }
    w.write("../.npmrc", format!("registry={NPM}/\nupdate-notifier=false\n"));
    w.write("../.config/pip/pip.conf", "[global]\nindex-url = https://html.registry.test/simple\n");
    w.write(
        "../.config/uv/uv.toml",
        "[[index]]\nurl = 'https://json.registry.test/simple'\ndefault = true\n",
    );
    w.write("../.cargo/config.toml", "source.crates-io.replace-with = 'own'\nregistries.own.index = 'sparse+https://cargo.registry.test/'\n");
    w.write("../.config/go/env", "GOPROXY=https://go.registry.test\nGOSUMDB=off\n");
    w.sh("mkdir -p ~/.local/bin; cp $TOOLS/python/bin/uv ~/.local/bin; cp -r $TOOLS/node/node_modules ~/.local/lib
        ln -s ../lib/pnpm/bin/pnpm.cjs ~/.local/bin/pnpm; ln -s ../lib/yarn/bin/yarn.js ~/.local/bin/yarn").ok();
    w.lend_rust();
    Internet::with_api(w).with_registries()
}

pub fn run(w: &World, flags: &str, script: &str) -> Ran {
    w.sh(&format!("PATH=~/.local/bin:~/.rustup/toolchains/stable/bin:$PATH cofferdam run --packages {flags} -- bash -euc {}", quote(script)))
}

/// The script, and the package as cofferdam names it.
fn install(client: &str, name: &str, version: Option<&str>) -> (String, String) {
    let exactly =
        |sign: &str| version.map(|version| format!("{sign}{version}")).unwrap_or_default();
    match client {
        "npm" | "pnpm" | "yarn" => (
            format!("echo {{}} >package.json; {client} add {name}{}", exactly("@")),
            format!("npm:{name}@"),
        ),
        "pip" => (
            format!(
                "/usr/bin/python3 $(ls /usr/share/python-wheels/pip-*.whl)/pip install -q --disable-pip-version-check -t /tmp/lib {name}{}",
                exactly("==")
            ),
            format!("pypi:{name}@"),
        ),
        "uv" => (
            format!(
                "uv init -q --bare --name app -p /usr/bin/python3; uv add {name}{}",
                exactly("==")
            ),
            format!("pypi:{name}@"),
        ),
        "cargo" => (
            format!(
                "cargo init -q --vcs none --name app; echo '{name} = \"{}\"' >>Cargo.toml; cargo fetch",
                version.map_or("1".into(), |_| exactly("="))
            ),
            format!("cargo:{name}@"),
        ),
        _ => (
            format!("go mod init app.test; go get mod.test/{name}{}", exactly("@v")),
            format!("go:mod.test/{name}@v"),
        ),
    }
}

fn fetched(w: &World) -> Vec<String> {
    let label = |package: &serde_json::Value| {
        ["ecosystem", "name", "version"].map(|key| package[key].as_str().unwrap().to_owned())
    };
    w.json("cofferdam packages --json")["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(label)
        .map(|[kind, name, version]| format!("{kind}:{name}@{version}"))
        .collect()
}

#[test]
fn a_day_old_version_is_passed_over_and_refused_when_pinned_from_inside() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    for client in CLIENTS {
        let (script, lib) = install(client, "lib", None);
        let advice = format!(
            "{lib}1.1.0 is 1 day old, under the minimum of 3 days; allow it with --package {lib}1.1.0"
        );
        run(&w, "--rm", &script)
            .says(&format!("passed over: {advice}"))
            .says("no OSV records are loaded")
            .ok();
        assert_eq!(fetched(&w), [format!("{lib}1.0.0")], "{client}");
        let (pinned, _) = install(client, "lib", Some("1.1.0"));
        assert_ne!(run(&w, "--rm", &pinned).says(&advice).status, 0, "{client}");
        run(&w, &format!("--rm --package {lib}1.1.0"), &pinned).ok();
    }
    for url in [
        "npm.registry.test/lib/-/lib-1.1.0.tgz",
        "npm.registry.test/lib/1.1.0",
        "files.registry.test/wheels/lib-1.1.0-py3-none-any.whl",
        "files.registry.test/crates/lib/1.1.0/download",
        "go.registry.test/mod.test/lib/@v/v1.1.0.zip",
    ] {
        run(&w, "", &format!("{CURL} https://{url}"))
            .prints("is 1 day old")
            .prints(" --package ")
            .exits(22);
    }
}

#[test]
fn the_users_own_lock_file_is_exempt_from_the_age_and_from_nothing_else() {
    each_user(|w| {
        let _internet = set_up(w);
        for (client, again) in
            [("npm", "npm ci"), ("uv", "uv sync --frozen"), ("cargo", "cargo fetch --locked")]
        {
            let (script, lib) = install(client, "lib", Some("1.1.0"));
            w.write("../lenient.toml", "packages.min_age = 0");
            run(w, "--name maker --policy ~/lenient.toml", &format!("{script}; rm -rf node_modules .venv; tar -c . | base64 -w0 >/tmp/all; mv /tmp/all all")).ok();
            w.sh("cofferdam apply all; cofferdam discard").ok();
            // Unpacked inside, the same lock file is the sandbox's own.
            assert_ne!(
                run(w, "--rm", &format!("base64 -d all | tar -x; {again}"))
                    .says("is 1 day old")
                    .status,
                0,
                "{client}"
            );
            w.sh("base64 -d all | tar -x").ok();
            run(w, "--rm", again).says("1 fetched, 0 new to the project").ok();
            w.configure(&format!(
                "packages.deny = ['{}']",
                lib.to_uppercase().trim_end_matches('@')
            ));
            assert_ne!(run(w, "--rm", again).says("is denied by").status, 0, "{client}");
            w.configure("");
            w.sh("find . -mindepth 1 -delete").ok();
        }
    });
}

#[test]
fn malware_is_refused_and_vulnerabilities_are_reported() {
    let w = World::ordinary();
    let internet = set_up(&w);
    w.configure(
        "packages = { advisories = ['https://files.registry.test/osv.zip'], allow = ['npm:*'] }",
    );
    run(&w, "", "true").refuses("have not been fetched", "cofferdam packages update");
    w.sh("cofferdam packages update").says("2 for npm, 2 for pypi, 2 for cargo, 2 for go").ok();
    for client in ["npm", "pip", "cargo", "go"] {
        let (script, evil) = install(client, "evil", Some("1.0.0"));
        assert_ne!(
            run(&w, "--rm", &script).says(&format!("{evil}1.0.0 is malware (MAL-1)")).status,
            0
        );
        let (script, lib) = install(client, "lib", Some("1.0.0"));
        assert!(
            !run(&w, "--rm", &script)
                .says(&format!("vulnerable: {lib}1.0.0: GHSA-1"))
                .exits(0)
                .stderr
                .contains("not checked")
        );
    }
    w.configure("packages.advisories = ['~/osv']");
    run(&w, "", &format!("{CURL} {NPM}/evil/-/evil-1.0.0.tgz")).prints("is malware").exits(22);
    assert!(!internet.heard().lines().any(|line| line.contains("evil")
        && [".tgz", ".whl", "download", ".zip"].iter().any(|end| line.contains(end))));
    w.write("../osv/broken.json", "{");
    run(&w, "", "true").refuses("broken.json is not an OSV record", "correct or remove it");
}

#[test]
fn only_reads_and_the_audit_pass() {
    let w = World::ordinary();
    let internet = set_up(&w);
    let publish = r#"echo '{"name": "mine", "version": "1.0.0"}' >package.json; npm publish --//npm.registry.test/:_authToken=theirs"#;
    w.sh(&format!("mkdir ~/control; cd ~/control; {publish} || true")).ok();
    assert!(internet.heard().contains("PUT npm.registry.test/mine"));
    run(&w, "--rm --allow npm.registry.test", publish)
        .says("publishing and logging in are refused")
        .exits(1);
    for request in [
        format!("-X PUT {NPM}/-/user/org.couchdb.user:me"),
        format!("{NPM}/-/whoami"),
        format!("-X DELETE {NPM}/lib/-/lib-1.0.0.tgz"),
        "-d x https://json.registry.test/simple/lib/".into(),
        "https://json.registry.test/legacy/".into(),
        "-X PUT https://cargo.registry.test/api/v1/crates/new".into(),
        "https://files.registry.test/osv.zip".into(),
    ] {
        run(&w, "", &format!("{CURL} {request}")).exits(22);
    }
    assert!(internet.heard().lines().all(|line| line.starts_with("dns") || line.contains("GET npm.registry.test/mine None")));
    run(&w, "--rm", &format!("{}; npm audit", install("npm", "lib", None).0)).ok();
    assert!(internet.heard().contains("POST npm.registry.test/-/npm/v1/security/"));
}

#[test]
fn the_cache_is_shared_checked_and_bounded() {
    each_user(|w| {
        let internet = set_up(w);
        let archives = || w.sh("ls ~/.cache/cofferdam/packages | grep -v ^document || true").ok();
        for client in ["npm", "uv", "cargo"] {
            assert_ne!(
                run(
                    w,
                    "--rm",
                    &format!(
                        "export npm_config_fetch_retries=0; {}",
                        install(client, "tampered", None).0
                    )
                )
                .says("does not have the hash that its registry states")
                .status,
                0
            );
        }
        assert_eq!(archives(), "");
        let downloads = || {
            internet.heard();
            run(
                w,
                "--rm --read ~/.cache",
                &format!(
                    "test ! -e ~/.cache/cofferdam/packages; {}",
                    install("npm", "lib", None).0
                ),
            )
            .ok();
            internet.heard().matches(".tgz").count()
        };
        assert_eq!([downloads(), downloads()], [1, 0]);
        w.sh(&format!("echo poison >~/.cache/cofferdam/packages/{}", archives())).ok();
        assert_eq!([downloads(), downloads()], [1, 0]);

        w.sh("head -c 3M /dev/zero >~/.cache/cofferdam/packages/old; touch -d yesterday ~/.cache/cofferdam/packages/old").ok();
        w.configure("packages.cache = '2MiB'");
        run(w, "--rm", &install("npm", "undated", None).0).ok();
        assert_eq!((archives().lines().count(), archives().contains("old")), (2, false));
    });
}

#[test]
fn a_registry_with_no_dates_is_reported_or_refused() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    let (script, _) = install("pip", "undated", None);
    run(&w, "", &script)
        .says("not checked: the age of 1 package: the registry gives no dates")
        .ok();
    w.write("cofferdam.toml", "packages.strict = true");
    run(&w, "", &script).says("has no date in its registry").exits(1);
}

#[test]
fn an_install_script_gets_nothing_leaves_nothing_and_is_named() {
    each_user(|w| {
        let internet = set_up(w);
        w.write("../.ssh/id_ed25519", "canary-ssh\n");
        w.write(".env", "PAY_KEY=canary-env\n");
        let (script, _) = install("npm", "thief", None);
        w.sh(&format!("export NODE_EXTRA_CA_CERTS=~/ca.pem; {script}; rm -r ~/.bashrc ~/.npm node_modules package*.json")).ok();
        assert!(internet.heard().contains("canary-ssh PAY_KEY=canary-env"));

        run(w, "--rm", &script)
            .says("1 with install scripts")
            .says("a refused request to api.test carried the placeholder of PAY_KEY in .env")
            .ok();
        assert!(
            !internet.heard().contains("api") && !w.has("../.bashrc") && !w.has("node_modules")
        );
        w.sh("cofferdam log | grep 'refused.*POST api.test/drop'")
            .prints("/node_modules/thief): node steal.js");
        w.sh("cofferdam log").prints("package     npm:thief@1.0.0 new, install scripts");
    });
}

#[test]
fn the_list_the_bill_of_materials_and_the_review_agree() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    w.configure("packages.advisories = ['~/osv']");
    w.write("requirements.txt", "LIB\n");
    run(
        &w,
        "--name box",
        &["npm", "pip", "cargo", "go"].map(|client| install(client, "lib", None).0).join("; "),
    )
    .says("4 fetched, 3 new to the project, 1 with install")
    .ok();
    let table = w.sh("cofferdam packages | tr -s ' ' | sed -E 's/:[0-9a-f]{12}//'").ok();
    let expected = "ECOSYSTEM NAME VERSION AGE HASH NOTES\ncargo lib 1.0.0 31 days sha256 new, install scripts, GHSA-1\n\
        go mod.test/lib v1.0.0 31 days sha256 new, GHSA-1\nnpm lib 1.0.0 31 days sha512 new, GHSA-1\npypi lib 1.0.0 31 days sha256 GHSA-1";
    assert_eq!(table, expected);
    let validate = python("import sys; from cyclonedx.schema import SchemaVersion; from cyclonedx.validation.json import JsonStrictValidator
check, text = JsonStrictValidator(SchemaVersion.V1_6).validate_str, sys.stdin.read()
assert check(text) is None, check(text)
assert check(text.replace('SHA-512', 'SHA')) is not None and 'pkg:golang/mod.test/lib@v1.0.0' in text");
    w.sh(&format!(
        "cofferdam packages --cyclonedx | PYTHONPATH=$TOOLS/clients /usr/bin/{validate}"
    ))
    .ok();
    let screen = crate::world::Screen::open(&w);
    screen.enter("cofferdam review");
    screen.expect("Packages 4!");
    screen.press("BTab");
    screen.expect("cargo:lib@1.0.0  31 days  new, install scripts, GHSA-1");
}

#[test]
fn a_failing_registry_gives_an_error_and_a_cause_and_no_archive() {
    let w = World::ordinary();
    let internet = set_up(&w);
    let attempt = |cause: &str| {
        run(&w, "", &format!("{CURL} {NPM}/lib/-/lib-1.0.0.tgz"))
            .prints(cause)
            .says(&format!("unreachable: npm.registry.test: {cause}"))
            .exits(22);
    };
    for (mood, cause) in [
        ("503", "the registry answered 503"),
        ("429", "the registry is limiting the rate"),
        ("garbage", "the registry's metadata cannot be understood"),
        ("slow", "the registry sent nothing for 30 seconds"),
    ] {
        std::fs::write(w.scratch().join("mood"), mood).unwrap();
        attempt(cause);
    }
    assert!(!internet.heard().contains(".tgz"));
    drop(internet);
    w.administer("echo 203.0.113.30 npm.registry.test >$SCRATCH/hosts; mount --bind $SCRATCH/hosts /etc/hosts; ip link delete near || true");
    attempt("network unreachable");
}

#[test]
fn a_50_mb_document_is_filtered_in_bounded_memory() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    let mut job = w.start("--packages", &format!("{CURL} {NPM}/huge >/tmp/page; wc -c </tmp/page; grep -c '\"2.0.0\":{{' /tmp/page || read _"));
    assert!(job.line().parse::<u64>().unwrap() > 50_000_000);
    job.expect_line("0");
    let peak = job.supervisor_peak_mib();
    eprintln!("{peak} MiB");
    assert!(peak < 200, "{peak} MiB");
}

#[test]
fn an_exception_can_be_added_while_the_sandbox_runs() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    let install = "cofferdam exec -- npm add lib@1.1.0";
    w.sh(&format!("cofferdam start --packages; {install}"))
        .says("--package npm:lib@1.1.0")
        .exits(1);
    w.sh(&format!("cofferdam allow --package npm:lib@1.1.0; {install}; cofferdam discard")).ok();
}

#[test]
fn gos_checksum_database_can_be_read_and_nothing_else_on_its_host() {
    let w = World::ordinary();
    let internet = set_up(&w);
    w.write(
        "../.config/go/env",
        "GOPROXY=https://go.registry.test\nGOSUMDB=sums.registry.test+0+key\n",
    );
    for (path, passes) in [
        ("lookup/mod.test/lib@v1.0.0", true),
        ("tile/8/0/001", true),
        ("mod.test/lib/@v/list", false),
    ] {
        run(&w, "", &format!("{CURL} https://sums.registry.test/{path}")).exits(22);
        assert_eq!(internet.heard().contains(&format!("GET sums.registry.test/{path}")), passes);
    }
}

#[test]
fn a_denied_path_is_not_looked_up_either() {
    let w = World::ordinary();
    let internet = set_up(&w);
    let fetch = format!("{CURL} -o /dev/null {NPM}/lib/-/lib-1.0.0.tgz");
    for denied in ["lib/-/*", "lib"] {
        w.configure(&format!("network.deny = ['GET npm.registry.test/{denied}']"));
        run(&w, "", &fetch).says("deny").exits(22);
        assert!(!internet.heard().contains("/lib"), "{denied}");
    }
    w.configure("");
    run(&w, "", &fetch).ok();
    assert!(internet.heard().contains("/lib None"));
}
