//! The real apt fetches through the gateway, from the sources in the host's `/etc/apt`.

use std::fs;

use serde_json::json;

use super::{TOKEN, listed, serve, write_advisory};
use crate::{
    packages::{RUN, valid_bill_of_materials},
    world::{SLOW, World, each_user, quote},
};

const DEBIAN: &str = "http://apt.registry.test/debian";
/// Lets apt work as any user, with its state in `/tmp`.
const AS_A_USER: &str = r#"Dir::State "/tmp/apt"; Dir::State::status "/dev/null"; Dir::Cache "/tmp/apt";
    APT::Sandbox::User "root"; Acquire::Retries "0"; Acquire::EnableSrvRecords "false";"#;
const UPDATE: &str =
    "mkdir -p /tmp/apt/{lists,archives}/partial; cd /tmp; apt-get -q --error-on=any update";

/// Replaces the world's `/etc/apt` with these files.
pub(super) fn configure_apt(w: &World, files: &[(&str, &str)]) {
    let folder = w.scratch().join("apt");
    for name in ["apt.conf.d", "auth.conf.d", "preferences.d", "sources.list.d"] {
        fs::create_dir_all(folder.join(name)).unwrap();
    }
    for (name, text) in [("apt.conf.d/00user", AS_A_USER)].iter().chain(files) {
        fs::write(folder.join(name), format!("{text}\n")).unwrap();
    }
    w.administer("mountpoint -q /etc/apt || mount --bind $SCRATCH/apt /etc/apt");
}

fn use_debian(w: &World) {
    configure_apt(w, &[("sources.list", &format!("deb [trusted=yes] {DEBIAN} stable main"))]);
}

/// Returns the command that downloads a package and prints its one file.
fn download(name: &str) -> String {
    format!("cd /tmp; apt-get -q download {name} && dpkg-deb --fsys-tarfile {name}_*.deb | tar -xO")
}

#[test]
fn apt_gets_vetted_archives_and_shows_why_the_others_are_refused() {
    each_user(|w| {
        let internet = serve(w);
        use_debian(w);
        write_advisory(w, "MAL-1", ["Debian", "evil", "2:0"]);
        write_advisory(w, "DSA-12", ["Debian:12", "libsource", "2.0-1+deb12u1"]);
        write_advisory(w, "DSA-13", ["Debian:13", "libsource", "3.0"]);
        write_advisory(w, "DSA-OLD", ["Debian:12", "libsource", "2.0~rc1"]);
        w.configure("packages.advisories = ['~/osv']");
        let ran = w.check_rows(
            RUN,
            &[
                (UPDATE.into(), "Fetched"),
                (download("lib++"), "this is lib++"),
                (download("evil-bin"), "403  cofferdam: apt:evil-bin@1:1.0-1 is malware (MAL-1)"),
                (download("tampered"), "does not have the hash that its registry states"),
            ],
        );
        ran.says("vulnerable: apt:lib++@1:1.0-1: DSA-12\n").says("1 with install scripts");
        assert!(!internet.heard().contains("evil-bin"));
        assert_eq!(listed(w, "lib++")["cached"], json!(false));

        // Another sandbox needs no update for the gateway to know the archive, which is now cached.
        w.check_rows(RUN, &[(format!("get {DEBIAN}/pool/main/lib++_1.0-1_all.deb"), "status 200")]);
        assert_eq!(listed(w, "lib++")["cached"], json!(true));
        assert!(!internet.heard().contains(".deb"));
    });
}

#[test]
fn each_kind_of_source_works_and_its_login_and_proxy_stay_outside() {
    let w = &World::ordinary();
    let internet = serve(w);
    let list = format!(
        "deb [trusted=yes] http://flat.registry.test/flat ./
        deb [trusted=yes] mirror://lists.registry.test/mirrors.txt next main
        deb [trusted=yes] https://me:{TOKEN}@one.registry.test/private stable main"
    );
    let deb822 = "Types: deb\nURIs: https://two.registry.test/private mirror+file:/etc/apt/mirrors\n\
        Suites: stable\nComponents: main\nTrusted: yes";
    let proxy = format!(
        r#"Acquire::http::Proxy::flat.registry.test "http://me:{TOKEN}@proxy.registry.test:3142";"#
    );
    configure_apt(
        w,
        &[
            ("sources.list", &list),
            ("sources.list.d/own.sources", deb822),
            ("mirrors", DEBIAN),
            (
                "auth.conf.d/own.conf",
                &format!("machine two.registry.test login me password {TOKEN}"),
            ),
            ("apt.conf.d/01proxy", &proxy),
        ],
    );
    w.sh("cofferdam explain --packages")
        .prints("apt from https://two.registry.test/private/, with your login");
    let ran = w.check_rows(
        RUN,
        &[
            (format!("{UPDATE} && echo updated"), "updated"),
            (download("flat"), "this is flat"),
            (download("later"), "this is later"),
            (download("secret"), "this is secret"),
            (download("lib++"), "this is lib++"),
            (format!("grep -r {} /etc/apt || echo no login", &TOKEN[5..15]), "no login"),
        ],
    );
    assert!(!ran.says("4 fetched").stderr.contains("refused"), "{ran:?}");
    let heard = internet.heard();
    assert!(heard.contains("proxied GET flat.registry.test/flat/flat_1.0-1_all.deb"), "{heard}");
    assert!(heard.contains("direct GET mirror.registry.test/debian/pool/main/later_"), "{heard}");
    w.assert_not_in_state(TOKEN);
}

#[test]
fn only_what_an_index_lists_is_fetched_unless_a_rule_allows_more() {
    let w = &World::ordinary();
    let internet = serve(w);
    use_debian(w);
    let readme = format!("get {DEBIAN}/README");
    let unlisted = format!("get {DEBIAN}/pool/main/unlisted_1.0-1_all.deb");
    let upload = format!("get -X PUT -d note {DEBIAN}/pool/main/note_1_all.deb");
    w.check_rows(
        RUN,
        &[
            (&readme, "no rule allows it"),
            (&unlisted, "no current index lists it; run `apt-get update`"),
            (&upload, "publishing and logging in are refused"),
            (&format!("get {DEBIAN}/dists/stable/main/note"), "status 403"),
            (&format!("get {DEBIAN}/dists/{}/Release", "note".repeat(17)), "status 403"),
            (&format!("get -H 'X-Note: note' '{DEBIAN}/dists/stable/Release?note'"), "status 200"),
        ],
    );
    let heard = internet.heard();
    assert!(["note", "README", "unlisted"].iter().all(|word| !heard.contains(word)), "{heard}");

    let with_rule = format!("{RUN} --allow apt.registry.test");
    w.check_rows(
        &with_rule,
        &[(&readme, "not a package"), (&unlisted, "status 200"), (&upload, "status 403")],
    );
    w.configure("packages = { deny = ['apt:unlisted', 'apt:lib++@1:1.*'], strict = true }");
    w.check_rows(
        &with_rule,
        &[
            (unlisted, "is denied by `apt:unlisted`"),
            (format!("{UPDATE}; {}", download("lib++")), "is denied by `apt:lib++@1:1.*`"),
            (download("evil-bin"), "the user can allow it with --package apt:evil-bin@1:1.0-1"),
        ],
    );
    w.configure("packages = { allow = ['apt:*'], deny = ['apt:lib++'], strict = true }");
    let archive = |name| format!("get {DEBIAN}/pool/main/{name}_1.0-1_all.deb");
    w.check_rows(RUN, &[(archive("evil-bin"), "status 200"), (archive("lib++"), "is denied by")]);
}

#[test]
fn without_packages_a_rule_or_web_still_carries_apt_and_a_refusal_advises_packages() {
    let w = &World::ordinary();
    let _internet = serve(w);
    use_debian(w);
    let script = format!("{UPDATE}; {}", download("lib++"));
    for flags in ["--allow apt.registry.test", "--web"] {
        w.run(&format!("--rm {flags}"), &script).prints("this is lib++").ok();
    }
    w.run("--rm", &script).says("the user can allow it with --packages").exits(100);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn sudo_installs_vetted_packages_and_sees_no_login() {
    each_user(|w| {
        let _internet = serve(w);
        let list = format!(
            "deb [trusted=yes] {DEBIAN} stable main
            deb [trusted=yes] https://me:{TOKEN}@one.registry.test/private stable main"
        );
        let login = format!("machine two.registry.test login me password {TOKEN}");
        configure_apt(
            w,
            &[("apt.conf.d/00user", ""), ("linked", &list), ("auth.conf.d/own.conf", &login)],
        );
        w.administer("ln -s linked /etc/apt/sources.list");
        write_advisory(w, "MAL-1", ["Debian", "evil", "2:0"]);
        w.configure("packages.advisories = ['~/osv']");
        let search = format!("sudo grep -R {} /etc/apt || echo no login", &TOKEN[5..15]);
        let ran = w.check_rows(
            &format!("{RUN} --sudo"),
            &[
                ("sudo apt-get -q --error-on=any update", "Fetched"),
                ("sudo apt-get -qy install lib++ secret", "Setting up secret"),
                ("cat /etc/lib++.state /etc/secret", "configured\nthis is secret"),
                ("sudo apt-get -qy install evil-bin", "is malware (MAL-1)"),
                (&search, "no login"),
            ],
        );
        ran.says("2 fetched, 2 new to the project, 1 with install scripts");
        assert!(valid_bill_of_materials(w).contains("pkg:deb/debian/secret@1:1.0-1?arch=all"));
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_source_that_a_set_up_step_adds_needs_a_rule_and_is_then_vetted() {
    let w = &World::ordinary();
    let internet = serve(w);
    configure_apt(w, &[("apt.conf.d/00user", "")]);
    w.configure(&format!(
        "system.setup = [
            'echo deb [trusted=yes] {DEBIAN} stable main >/etc/apt/sources.list.d/added.list',
            'apt-get -q --error-on=any update && apt-get -qy install lib++',
        ]"
    ));
    let refused = w.sh(&format!("{RUN} -- true"));
    assert!(refused.says("--allow apt.registry.test").status != 0, "{refused:?}");
    assert!(!internet.heard().contains("/debian"));

    w.sh(&format!("{RUN} --allow apt.registry.test -- cat /etc/lib++"))
        .prints("this is lib++")
        .ok();
    assert_eq!(listed(w, "lib++")["verified"], json!(true));
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_package_of_this_machines_own_distribution_is_fetched_with_its_signature_checked() {
    let (w, variables) = World::online();
    let options = "-q -o Dir::State=/tmp/apt -o Dir::State::status=/dev/null -o Dir::Cache=/tmp/apt \
        -o Acquire::http::Timeout=600";
    let script = format!(
        "mkdir -p /tmp/apt/lists/partial; cd /tmp; apt-get {options} update
        apt-get {options} download hostname; dpkg-deb -f hostname_*.deb Package"
    );
    let run = format!("{variables} {RUN} -- bash -euc {}", quote(&script));
    w.spawn(&run).finish_within(SLOW).exits(0).prints("\nhostname\n");
    assert_eq!(listed(&w, "hostname")["verified"], json!(true));
    assert!(valid_bill_of_materials(&w).contains("/hostname@"));
}
