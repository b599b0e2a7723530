//! conda's channels are served with their refused releases marked, so that a solver passes them over.

use serde_json::json;

use super::{TOKEN, listed, serve, write_advisory};
use crate::{
    packages::{RUN, valid_bill_of_materials},
    world::{Ran, SLOW, World, each_user, quote},
};

const SERVER: &str = "https://conda.registry.test";

/// Points the user's conda at the world's server. `private` is the channel that needs a token.
fn configure_conda(w: &World) {
    let condarc = format!(
        "channel_alias: {SERVER}\ndefault_channels: [{SERVER}/main]\n\
         channels:\n  - main\n  - {SERVER}/t/{TOKEN}/private\n"
    );
    w.write("../.condarc", condarc);
}

/// Puts micromamba on the world's `PATH`, wherever this machine keeps its own.
fn install_micromamba(w: &World) {
    w.administer("cp $TOOLS/programs/micromamba $SCRATCH/bin");
}

/// Makes an environment with micromamba, and prints the version of each of its packages.
fn create(w: &World, flags: &str, specs: &str) -> Ran {
    let script = format!("micromamba create -y -p /tmp/env {specs}; grep -r . /tmp/env/share");
    w.run(&format!("--rm --packages {flags}"), &script)
}

#[test]
fn repodata_and_archives_are_vetted_and_a_token_stays_outside() {
    let w = &World::ordinary();
    let internet = serve(w);
    configure_conda(w);
    write_advisory(w, "MAL-1", ["conda", "evil", "2"]);
    w.configure("packages.advisories = ['~/osv']");
    let main = format!("{SERVER}/main/noarch");
    let ran = w.check_rows(
        RUN,
        &[
            (
                format!("get {main}/repodata.json"),
                r#""depends":["__cofferdam_refuses_it_as_too_young"]"#,
            ),
            (format!("get {main}/repodata_shards.msgpack.zst"), "status 404"),
            (format!("get {main}/lib-1.0-0.conda"), "status 200"),
            (format!("get {main}/lib-1.1-0.conda"), "--package conda:lib@1.1"),
            (format!("get {main}/evil-1.0-0.tar.bz2"), "conda:evil@1.0 is malware (MAL-1)"),
            (format!("get {main}/tampered-1.0-0.tar.bz2"), "does not have the hash"),
            (format!("get {main}/scripted-1.0-0.tar.bz2"), "status 200"),
            (format!("get {main}/note-1.0-0.conda"), "status 404"),
            (
                format!("get -X PUT -d note {main}/note-1.0-0.conda"),
                "publishing and logging in are refused",
            ),
            (format!("get {SERVER}/private/noarch/secret-1.0-0.conda"), "status 200"),
            ("cat ~/.condarc".into(), &format!("\"{SERVER}/private\"")),
        ],
    );
    ran.says("3 fetched, 3 new to the project, 1 with install scripts");
    ran.says("passed over: conda:lib@1.1 is 1 day old");
    assert!(!ran.stdout.contains(TOKEN));
    w.assert_not_in_state(TOKEN);
    let heard = internet.heard();
    assert!(!heard.contains("note") && !heard.contains("evil"), "{heard}");
    assert!(heard.lines().all(|line| line.contains(TOKEN) == line.contains("/private")), "{heard}");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn micromamba_picks_an_older_version_or_names_the_reason() {
    each_user(|w| {
        install_micromamba(w);
        let _internet = serve(w);
        configure_conda(w);
        create(w, "", "lib scripted secret")
            .prints("lib:1.0")
            .prints("secret:1.0")
            .says("3 fetched")
            .ok();
        assert!(valid_bill_of_materials(w).contains("pkg:conda/lib@1.0?build=0&channel=main"));

        create(w, "", "lib=1.1").says("__cofferdam_refuses_it_as_too_young").exits(1);
        create(w, "--package conda:lib@1.1", "lib").prints("lib:1.1").ok();
        w.write("environment.yml", "channels: [main]\ndependencies: [lib=1.1=0]\n");
        create(w, "", "-f environment.yml").prints("lib:1.1").says("0 new to the project").ok();
        w.configure("packages.deny = ['conda:lib']");
        create(w, "", "-f environment.yml").says("__cofferdam_refuses_it_as_denied").exits(1);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn conda_picks_an_older_version_and_tells_its_own_defaults() {
    each_user(|w| {
        install_micromamba(w);
        w.sh("mkdir ~/micromamba; cp -r --preserve=timestamps $TOOLS/programs/mamba/pkgs ~/micromamba
            MAMBA_ROOT_PREFIX=~/micromamba micromamba create -qy --offline -c conda-forge -p ~/forge conda python=3.12").ok();
        let _internet = serve(w);
        configure_conda(w);
        let with_conda = |command: &str| {
            w.spawn(&format!("PATH=~/forge/condabin:$PATH {command}")).finish_within(SLOW)
        };
        let script = "conda create -qy -p /tmp/env lib secret; grep -r . /tmp/env/share";
        let ran = with_conda(&format!("{RUN} -- bash -euc {}", quote(script)));
        ran.prints("lib:1.0").prints("secret:1.0").says("passed over: conda:lib@1.1").ok();
        assert!(!ran.stderr.contains("refused"), "{ran:?}");

        w.sh("rm ~/.condarc").ok();
        with_conda("cofferdam explain --packages").prints("/pkgs/main/");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn repodata_of_150_mb_is_vetted_in_bounded_memory() {
    let w = &World::ordinary();
    let _internet = serve(w);
    configure_conda(w);
    let script = format!("curl -sSf {SERVER}/huge/noarch/repodata.json | wc -c; read _");
    let mut job = w.start("--packages", &script);
    assert!(job.line().parse::<u64>().unwrap() > 150_000_000);
    let peak = job.supervisor_peak_mib();
    assert!(peak < 100, "{peak} MiB");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn micromamba_installs_from_conda_forge_on_the_server_that_it_was_asked_for() {
    let (w, variables) = World::online();
    install_micromamba(&w);
    let script = "micromamba create -qy -p /tmp/env --override-channels -c conda-forge tzdata
        ls /tmp/env/share/zoneinfo/UTC";
    let run = format!("{variables} {RUN} -- bash -euc {}", quote(script));
    w.spawn(&run).finish_within(SLOW).exits(0).prints("zoneinfo/UTC");
    let package = listed(&w, "tzdata");
    assert!(package["verified"] == json!(true) && package["published"].is_string(), "{package}");
}
