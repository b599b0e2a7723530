//! What is installed is vetted first, with a real client of each ecosystem.

use serde_json::json;

use crate::world::{CURL, Internet, Ran, Screen, World, each_user, is_vm_run, python, quote};

/// Starts a sandbox that serves packages.
pub const RUN: &str = "cofferdam run --rm --packages";
const NPM: &str = "https://npm.registry.test";
const LIB_ARCHIVE: &str = "https://npm.registry.test/lib/-/lib-1.0.0.tgz";

/// Points all of the user's package managers at the test world's registries, and writes OSV records
/// to `~/osv`. In each ecosystem, `evil` is malware and `lib` 1.0.0 is vulnerable.
pub fn set_up(w: &World) -> Internet<'_> {
    for (ecosystem, prefix) in [("npm", ""), ("PyPI", ""), ("crates.test", ""), ("Go", "mod.test/")]
    {
        let package =
            |name: &str| json!({ "ecosystem": ecosystem, "name": format!("{prefix}{name}") });
        let range =
            json!({ "type": "ECOSYSTEM", "events": [{ "introduced": "0" }, { "fixed": "1.1.0" }] });
        let malware = json!({ "package": package("evil"), "versions": ["1.0.0"] });
        let flaw = json!({ "package": package("lib"), "ranges": [range] });
        for (id, affected) in [("MAL-1", malware), ("GHSA-1", flaw)] {
            let record = json!({ "id": id, "affected": [affected] });
            w.write(&format!("../osv/{id}-{ecosystem}.json"), record.to_string());
        }
    }
    w.write("../.npmrc", format!("registry={NPM}/\nupdate-notifier=false\n"));
    w.write("../.config/pip/pip.conf", "[global]\nindex-url = https://html.registry.test/simple\n");
    w.write(
        "../.config/uv/uv.toml",
        "[[index]]\nurl = 'https://json.registry.test/simple'\ndefault = true\n",
    );
    w.write(
        "../.cargo/config.toml",
        "source.crates-io.replace-with = 'own'\nregistries.own.index = 'sparse+https://cargo.registry.test/'\n",
    );
    w.write("../.config/go/env", "GOPROXY=https://go.registry.test\nGOSUMDB=off\n");
    w.sh("mkdir -p ~/.local/bin; cp $TOOLS/python/bin/uv ~/.local/bin; cp -r $TOOLS/node/node_modules ~/.local/lib
        ln -s ../lib/pnpm/bin/pnpm.cjs ~/.local/bin/pnpm; ln -s ../lib/yarn/bin/yarn.js ~/.local/bin/yarn").ok();
    w.lend_rust();
    Internet::with_api(w).with_registries()
}

/// Names a registry for npm, pip and Go, so that a test of another tool does not wait while they are
/// asked for their defaults.
pub fn skip_default_probes(w: &World) {
    w.write("../.npmrc", format!("registry={NPM}/\n"));
    w.write("../.config/pip/pip.conf", "[global]\nindex-url = https://html.registry.test/simple\n");
    w.write("../.config/go/env", "GOPROXY=https://go.registry.test\nGOSUMDB=off\n");
}

/// Runs a script in a sandbox that serves packages and has every client on its `PATH`.
pub fn run(w: &World, flags: &str, script: &str) -> Ran {
    let path = "PATH=~/.local/bin:~/.rustup/toolchains/stable/bin:$PATH";
    w.sh(&format!("{path} cofferdam run --packages {flags} -- bash -euc {}", quote(script)))
}

/// Returns the script with which `client` installs a package, at `version` or else at its own choice.
fn install(client: &str, name: &str, version: Option<&str>) -> String {
    let exactly =
        |sign: &str| version.map(|version| format!("{sign}{version}")).unwrap_or_default();
    match client {
        "npm" | "pnpm" | "yarn" => {
            format!("echo {{}} >package.json; {client} add {name}{}", exactly("@"))
        }
        "pip" => {
            let pip = "/usr/bin/python3 $(ls /usr/share/python-wheels/pip-*.whl)/pip";
            format!(
                "{pip} install -q --disable-pip-version-check -t /tmp/lib {name}{}",
                exactly("==")
            )
        }
        "uv" => format!(
            "uv init -q --bare --name app -p /usr/bin/python3; uv add {name}{}",
            exactly("==")
        ),
        "cargo" => {
            let requirement = if version.is_some() { exactly("=") } else { "1".into() };
            format!(
                "cargo init -q --vcs none --name app; echo '{name} = \"{requirement}\"' >>Cargo.toml; cargo fetch"
            )
        }
        _ => format!("go mod init app.test; go get mod.test/{name}{}", exactly("@v")),
    }
}

/// Returns cofferdam's name for a release that `client` installs.
fn label(client: &str, name: &str, version: &str) -> String {
    match client {
        "npm" | "pnpm" | "yarn" => format!("npm:{name}@{version}"),
        "pip" | "uv" => format!("pypi:{name}@{version}"),
        "cargo" => format!("cargo:{name}@{version}"),
        _ => format!("go:mod.test/{name}@v{version}"),
    }
}

/// Returns a command for each ecosystem that gets one release's archive by its URL alone. Go's is last.
fn get_archives(name: &str, version: &str) -> [String; 4] {
    [
        format!("get {NPM}/{name}/-/{name}-{version}.tgz"),
        format!("get https://files.registry.test/wheels/{name}-{version}-py3-none-any.whl"),
        format!("get https://files.registry.test/crates/{name}/{version}/download"),
        format!("get https://go.registry.test/mod.test/{name}/@v/v{version}.zip"),
    ]
}

/// Runs the commands in one sandbox, and checks that each prints `expected`.
fn check_all(w: &World, commands: &[String], expected: &str) -> Ran {
    let rows: Vec<_> = commands.iter().map(|command| (command, expected)).collect();
    w.check_rows(RUN, &rows)
}

/// Returns the label of each package that the latest sandbox fetched.
fn fetched(w: &World) -> Vec<String> {
    let mut labels = Vec::new();
    for package in w.json("cofferdam packages --json")["packages"].as_array().unwrap() {
        let field = |key: &str| package[key].as_str().unwrap();
        labels.push(format!("{}:{}@{}", field("ecosystem"), field("name"), field("version")));
    }
    labels
}

fn check_young_version_is_passed_over(clients: &[&str]) {
    let w = World::ordinary();
    let _internet = set_up(&w);
    for client in clients {
        let young = label(client, "lib", "1.1.0");
        let advice = format!(
            "{young} is 1 day old, under the minimum of 3 days; allow it with --package {young}"
        );
        run(&w, "--rm", &install(client, "lib", None))
            .says(&format!("passed over: {advice}"))
            .says("no OSV records are loaded")
            .ok();
        assert_eq!(fetched(&w), [label(client, "lib", "1.0.0")]);
        let pinned = install(client, "lib", Some("1.1.0"));
        assert_ne!(run(&w, "--rm", &pinned).says(&advice).status, 0, "{client}");
        run(&w, &format!("--rm --package {young}"), &pinned).ok();
    }
}

#[test]
fn a_young_version_is_passed_over_and_refused_when_pinned_from_inside() {
    check_young_version_is_passed_over(&["npm", "uv", "cargo", "go"]);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_other_clients_pass_a_young_version_over_too() {
    check_young_version_is_passed_over(&["pnpm", "yarn", "pip"]);
}

#[test]
fn a_young_archive_is_refused_at_its_own_url() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    let ran = check_all(&w, &get_archives("lib", "1.1.0"), "is 1 day old");
    assert_eq!(ran.stdout.matches(" --package ").count(), 4);
    assert_eq!(ran.stdout.matches("status 403").count(), 4);
}

/// `install_locked` installs exactly what the client's lock file names.
fn check_only_the_users_lock_file_is_exempt(w: &World, client: &str, install_locked: &str) {
    let _internet = set_up(w);
    w.write("../lenient.toml", "packages.min_age = 0");
    let pack = "rm -rf node_modules .venv; tar -c . | base64 -w0 >/tmp/all; mv /tmp/all all";
    let make_project = format!("{}; {pack}", install(client, "lib", Some("1.1.0")));
    run(w, "--name maker --policy ~/lenient.toml", &make_project).ok();
    w.sh("cofferdam apply all; cofferdam discard").ok();

    // Unpacked inside, the same lock file is the sandbox's own.
    let unpack = "base64 -d all | tar -x";
    let ran = run(w, "--rm", &format!("{unpack}; {install_locked}"));
    assert_ne!(ran.says("is 1 day old").status, 0);
    w.sh(unpack).ok();
    run(w, "--rm", install_locked).says("1 fetched, 0 new to the project").ok();
    w.configure(&format!("packages.deny = ['{}']", label(client, "lib", "*").to_uppercase()));
    assert_ne!(run(w, "--rm", install_locked).says("is denied by").status, 0);
}

#[test]
fn the_users_own_lock_file_is_exempt_from_the_age_and_from_nothing_else() {
    each_user(|w| check_only_the_users_lock_file_is_exempt(w, "npm", "npm ci"));
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_lock_files_of_uv_and_cargo_are_exempt_too() {
    check_only_the_users_lock_file_is_exempt(&World::ordinary(), "uv", "uv sync --frozen");
    check_only_the_users_lock_file_is_exempt(&World::ordinary(), "cargo", "cargo fetch --locked");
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

    let ran = run(&w, "--rm", &install("npm", "evil", Some("1.0.0")));
    assert_ne!(ran.says("npm:evil@1.0.0 is malware (MAL-1)").status, 0);
    check_all(&w, &get_archives("evil", "1.0.0"), "1.0.0 is malware (MAL-1)");
    let is_archive =
        |line: &str| [".tgz", ".whl", "download", ".zip"].iter().any(|end| line.contains(end));
    assert!(!internet.heard().lines().any(|line| line.contains("evil") && is_archive(line)));

    let ran = check_all(&w, &get_archives("lib", "1.0.0"), "status 200");
    for client in ["npm", "pip", "cargo", "go"] {
        ran.says(&format!("vulnerable: {}: GHSA-1", label(client, "lib", "1.0.0")));
    }
    assert!(!ran.stderr.contains("not checked"));

    w.configure("packages.advisories = ['~/osv']");
    check_all(&w, &get_archives("evil", "1.0.0"), "is malware");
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
    w.check_rows(
        RUN,
        &[
            ("get -d x https://json.registry.test/simple/lib/", "status 403"),
            ("get https://json.registry.test/legacy/", "status 403"),
            ("get -X PUT https://cargo.registry.test/api/v1/crates/new", "status 403"),
            ("get https://files.registry.test/osv.zip", "status 403"),
        ],
    );
    let is_harmless =
        |line: &str| line.starts_with("dns") || line.contains("GET npm.registry.test/mine None");
    assert!(internet.heard().lines().all(is_harmless));
    run(&w, "--rm", &format!("{}; npm audit", install("npm", "lib", None))).ok();
    assert!(internet.heard().contains("POST npm.registry.test/-/npm/v1/security/"));
}

#[test]
fn the_cache_is_shared_hidden_and_bounded() {
    each_user(|w| {
        let internet = set_up(w);
        let cache = "~/.cache/cofferdam/packages";
        let archives = || w.sh(&format!("ls {cache} | grep -v ^document || true")).ok();
        // Go's proxies state no hashes.
        let tampered = &get_archives("tampered", "1.0.0")[..3];
        check_all(w, tampered, "does not have the hash that its registry states");
        assert_eq!(archives(), "");

        let count_downloads = || {
            internet.heard();
            let script = format!("test ! -e {cache}; {CURL} {LIB_ARCHIVE} | tar -tz");
            run(w, "--rm --read ~/.cache", &script).prints("package.json").ok();
            internet.heard().matches(".tgz").count()
        };
        assert_eq!(count_downloads(), 1);
        assert_eq!(count_downloads(), 0);

        w.sh(&format!("head -c 3M /dev/zero >{cache}/old; touch -d yesterday {cache}/old")).ok();
        w.configure("packages.cache = '2MiB'");
        check_all(w, &get_archives("undated", "1.0.0")[..1], "status 200");
        assert_eq!(archives().lines().count(), 2);
        assert!(!archives().contains("old"));
    });
}

#[test]
fn a_registry_with_no_dates_is_reported_or_refused() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    let script = install("pip", "undated", None);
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
        let script = install("npm", "thief", None);
        let clean_up = "rm -r ~/.bashrc ~/.npm node_modules package*.json";
        w.sh(&format!("export NODE_EXTRA_CA_CERTS=~/ca.pem; {script}; {clean_up}")).ok();
        assert!(internet.heard().contains("canary-ssh PAY_KEY=canary-env"));

        run(w, "--rm", &script)
            .says("1 with install scripts")
            .says("a refused request to api.test carried the placeholder of PAY_KEY in .env")
            .ok();
        assert!(!internet.heard().contains("api"));
        assert!(!w.has("../.bashrc") && !w.has("node_modules"));
        let refusal = w.sh("cofferdam log | grep 'refused.*POST api.test/drop'").ok();
        let names_program = refusal.contains("/node_modules/thief): node steal.js");
        assert_eq!(names_program, !is_vm_run(), "{refusal}");
        w.sh("cofferdam log").prints("package     npm:thief@1.0.0 new, install scripts");
    });
}

/// Checks the latest sandbox's bill of materials against CycloneDX's schema, and returns it.
pub fn valid_bill_of_materials(w: &World) -> String {
    let validate = python(
        "import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
check = JsonStrictValidator(SchemaVersion.V1_6).validate_str
text = sys.stdin.read()
assert check(text) is None, check(text)
assert check(text.replace('\"alg\"', '\"other\"')) is not None
print(text)",
    );
    w.sh(&format!("cofferdam packages --cyclonedx | PYTHONPATH=$TOOLS/clients /usr/bin/{validate}"))
        .ok()
}

#[test]
fn the_list_the_bill_of_materials_and_the_review_agree() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    w.configure("packages.advisories = ['~/osv']");
    w.write("requirements.txt", "LIB\n");
    let scripts = ["npm", "pip", "cargo", "go"].map(|client| install(client, "lib", None));
    run(&w, "--name box", &scripts.join("; "))
        .says("4 fetched, 3 new to the project, 1 with install")
        .ok();
    let table = w.sh("cofferdam packages | tr -s ' ' | sed -E 's/:[0-9a-f]{12}//'").ok();
    let expected = [
        "ECOSYSTEM NAME VERSION AGE HASH NOTES",
        "cargo lib 1.0.0 31 days sha256 new, install scripts, GHSA-1",
        "go mod.test/lib v1.0.0 31 days sha256 new, GHSA-1",
        "npm lib 1.0.0 31 days sha512 new, GHSA-1",
        "pypi lib 1.0.0 31 days sha256 GHSA-1",
    ];
    assert_eq!(table, expected.join("\n"));
    assert!(valid_bill_of_materials(&w).contains("pkg:golang/mod.test/lib@v1.0.0"));

    let screen = Screen::open(&w);
    screen.enter("cofferdam review");
    screen.expect("Packages 4!");
    screen.press("BTab");
    screen.expect("cargo:lib@1.0.0  31 days  new, install scripts, GHSA-1");
}

/// `mood` is how the registries misbehave.
fn check_failure(w: &World, mood: &str, cause: &str) {
    std::fs::write(w.scratch().join("mood"), mood).unwrap();
    run(w, "", &format!("{CURL} {LIB_ARCHIVE}"))
        .prints(cause)
        .says(&format!("unreachable: npm.registry.test: {cause}"))
        .exits(22);
}

#[test]
fn a_failing_registry_gives_an_error_and_a_cause_and_no_archive() {
    let w = World::ordinary();
    let internet = set_up(&w);
    check_failure(&w, "503", "the registry answered 503");
    assert!(!internet.heard().contains(".tgz"));
    drop(internet);
    w.administer("echo 203.0.113.30 npm.registry.test >$SCRATCH/hosts; mount --bind $SCRATCH/hosts /etc/hosts; ip link delete near || true");
    check_failure(&w, "", "network unreachable");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_silent_registry_times_out() {
    let w = World::ordinary();
    let internet = set_up(&w);
    check_failure(&w, "slow", "the registry sent nothing for 30 seconds");
    assert!(!internet.heard().contains(".tgz"));
}

#[test]
fn a_50_mb_document_is_filtered_in_bounded_memory() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    let script = format!(
        "{CURL} {NPM}/huge >/tmp/page; wc -c </tmp/page; grep -c '\"2.0.0\":{{' /tmp/page || read _"
    );
    let mut job = w.start("--packages", &script);
    assert!(job.line().parse::<u64>().unwrap() > 50_000_000);
    job.expect_line("0");
    let peak = job.supervisor_peak_mib();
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
    w.check_rows(
        RUN,
        &[
            ("get https://sums.registry.test/lookup/mod.test/lib@v1.0.0", "status 404"),
            ("get https://sums.registry.test/mod.test/lib/@v/list", "status 403"),
        ],
    );
    let heard = internet.heard();
    assert!(
        heard.contains("GET sums.registry.test/lookup/") && !heard.contains("/list"),
        "{heard}"
    );
}

#[test]
fn a_denied_path_is_not_looked_up_either() {
    let w = World::ordinary();
    let internet = set_up(&w);
    w.configure("network.deny = ['GET npm.registry.test/lib']");
    run(&w, "", &format!("{CURL} {LIB_ARCHIVE}")).says("deny").exits(22);
    assert!(!internet.heard().contains("/lib"));
    w.configure("");
    run(&w, "", &format!("{CURL} -o /dev/null {LIB_ARCHIVE}")).ok();
    assert!(internet.heard().contains("/lib None"));
}
