//! Registries, databases of advisories and `go` behave in more ways than the usual one.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::{
    packages::{RUN, valid_bill_of_materials},
    registry_guards::{packument, set_up, text},
    world::World,
};

#[test]
fn an_index_that_may_have_missed_malware_is_made_again() {
    let w = World::ordinary();
    let affected = json!({
        "package": { "ecosystem": "crates.test", "name": "finch" },
        "ranges": [{ "type": "SEMVER", "events": [{ "introduced": "0.0.0-0" }] }],
        "database_specific": { "categories": ["malicious"] },
    });
    w.write("../osv/finch.json", json!({ "id": "DB-1", "affected": [affected] }).to_string());
    let release = text(json!({ "vers": "1.0.0", "cksum": "00" }));
    let _internet = set_up(&w, &json!({ "cargo.registry.test/fi/nc/finch": release }));
    w.configure("packages.advisories = ['~/osv']");
    let rows = [("get https://cargo.registry.test/fi/nc/finch", "is malware (DB-1)")];
    w.check_rows(RUN, &rows);

    // This turns the index into one from a version that did not read such marks.
    w.sh(r#"sed -i 's/"reading":[0-9]*,//; s/"malware":true /"malware":false/; s/DB-/OL-/' ~/.cache/cofferdam/advisories/*"#).ok();
    w.check_rows(RUN, &rows);
}

/// Adds one version of `mod.test/NAME` to a proxy's pages, and returns its `.info`.
fn publish(pages: &mut Value, name: &str, version: &str, is_young: bool) -> Value {
    let age = Duration::from_secs(if is_young { 60 } else { 90 * 86_400 });
    let time = humantime::format_rfc3339_seconds(SystemTime::now() - age).to_string();
    let info = text(json!({ "Version": version, "Time": time }));
    let folder = format!("go.registry.test/mod.test/{name}/@v");
    pages[format!("{folder}/{version}.info")] = info.clone();
    pages[format!("{folder}/{version}.mod")] = text(format!("module mod.test/{name}\n\ngo 1.19\n"));
    info
}

#[test]
fn go_picks_an_older_version_wherever_a_young_one_is_in_the_list() {
    let w = World::ordinary();
    let mut pages = json!({});
    for (name, old, young) in [
        ("legacy", "v0.1.0 v2.0.0+incompatible", "v0.2.0"),
        ("patched", "v1.1.0 v1.1.2 v1.2.0 v1.3.0", "v1.1.1 v1.2.1"),
    ] {
        for version in old.split(' ').chain(young.split(' ')) {
            publish(&mut pages, name, version, young.contains(version));
        }
        // The proxy cannot serve the last one.
        let list = format!("{old} {young} v0.0.1").replace(' ', "\n");
        pages[format!("go.registry.test/mod.test/{name}/@v/list")] = text(list);
    }
    let _internet = set_up(&w, &pages);
    w.check_rows(
        RUN,
        &[
            ("go list -m mod.test/legacy@latest", "mod.test/legacy v0.1.0"),
            ("go list -m mod.test/patched@v1.2", "mod.test/patched v1.2.0"),
            ("go list -m 'mod.test/patched@<v1.1.2'", "mod.test/patched v1.1.0"),
        ],
    )
    .says("passed over: go:mod.test/legacy@v0.2.0");
}

#[test]
fn go_keeps_the_commit_in_use_when_the_newest_is_too_young() {
    let w = World::ordinary();
    let old = "v0.0.0-20200101000000-aaaaaaaaaaaa";
    let mut pages = json!({});
    for name in ["pinned", "added", "unknown"] {
        publish(&mut pages, name, old, false);
        let newest = publish(&mut pages, name, "v0.0.0-20900101000000-bbbbbbbbbbbb", true);
        pages[format!("go.registry.test/mod.test/{name}/@latest")] = newest;
        pages[format!("go.registry.test/mod.test/{name}/@v/list")] = text("");
    }
    let _internet = set_up(&w, &pages);
    w.write("go.mod", format!("module app.test\n\ngo 1.19\n\nrequire mod.test/pinned {old}\n"));
    w.sh("go list -mod=mod -m all; test -s go.sum").ok();
    w.check_rows(
        RUN,
        &[
            ("go list -m -u all && echo fine".to_owned(), "fine"),
            ("go list -m mod.test/pinned@upgrade".into(), &format!("mod.test/pinned {old}\n")),
            (
                format!(
                    "go list -m mod.test/added@{old} >/dev/null; go list -m mod.test/added@latest"
                ),
                &format!("mod.test/added {old}\n"),
            ),
            ("go list -m mod.test/unknown@latest".into(), "403"),
        ],
    )
    .says("passed over: go:mod.test/pinned@v0.0.0-2090");
}

#[test]
fn an_index_that_answers_403_for_what_it_lacks_does_not_stop_other_downloads() {
    let w = World::ordinary();
    let pages = json!({
        "pypi.registry.test": { "status": 403 },
        "npm.registry.test": { "status": 403 },
        "pypi.registry.test/simple/locked/": { "status": 401 },
        "npm.registry.test/listed": packument("https://files.registry.test/listed-1.0.0.tgz"),
        "files.registry.test": text("the file"),
    });
    let _internet = set_up(&w, &pages);
    w.configure(
        "network.allow = ['files.registry.test']\npackages.deny = ['pypi:denied', 'npm:denied']",
    );
    let file = |path: &str| format!("get https://files.registry.test/{path}");
    w.check_rows(
        RUN,
        &[
            (file("own-1.0-py3-none-any.whl"), "the file"),
            (file("denied-1.0-py3-none-any.whl"), "is denied by"),
            (file("locked-1.0-py3-none-any.whl"), "check your login"),
            ("get https://npm.registry.test/listed".into(), "status 200"),
            (file("own/-/own-1.0.0.tgz"), "the file"),
            (file("denied/-/denied-1.0.0.tgz"), "is denied by"),
            ("get https://docs.test/own-1.0-py3-none-any.whl".into(), "no rule allows it"),
            ("get https://npm.registry.test/own/-/own-1.0.0.tgz".into(), "check your login"),
        ],
    );
}

#[test]
fn a_weak_hash_is_checked_and_stands_for_no_file_at_another_url() {
    let w = World::ordinary();
    let digest = |tool: &str| w.sh(&format!("printf 'the file' | {tool} | cut -d' ' -f1")).ok();
    let wrong = "does not have the hash";
    let mut pages = json!({ "files.registry.test": text("the file") });
    pages["files.registry.test/c-1.0-py3-none-any.whl"] = text("another file");
    let mut rows = Vec::new();
    for (name, fragment, expected) in [
        ("a", format!("md5={}", digest("md5sum")), "the file"),
        ("b", format!("sha224={}", digest("sha224sum")), "the file"),
        ("c", format!("md5={}", digest("md5sum")), wrong),
        ("d", format!("md5={}", "0".repeat(32)), wrong),
        ("e", format!("sha224={}", "0".repeat(56)), wrong),
    ] {
        let url = format!("https://files.registry.test/{name}-1.0-py3-none-any.whl");
        pages[format!("pypi.registry.test/simple/{name}/")] =
            text(format!("<a href='{url}#{fragment}'>a</a>"));
        rows.push((format!("get {url}"), expected));
    }
    let _internet = set_up(&w, &pages);
    w.check_rows(RUN, &rows);
    assert!(!w.sh("cofferdam packages").prints("md5:").ok().contains("no hash"));
    valid_bill_of_materials(&w);
}
