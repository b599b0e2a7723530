//! Installs, upgrades and removes Debian packages with the real apt and dpkg.

use super::with_own_host;
use crate::world::{SLOW, World, each_user, quote};

/// Defines `build NAME VERSION`, which makes a package with a settings file, a program that prints its
/// version, and a script that adds a user. All that it installs is in `/etc`, or in a sandbox in `/var`.
const BUILD: &str = r#"build() {
    top=$SCRATCH/build/$1-$2; mkdir -p $top/{DEBIAN,etc/$1} $SCRATCH/repository
    printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: test\n' $1 $2 >$top/DEBIAN/control
    echo setting-$2 >$top/etc/$1/settings; echo /etc/$1/settings >$top/DEBIAN/conffiles
    echo "echo $1-$2" >$top/etc/$1/run; ln -s run $top/etc/$1/link
    printf '#!/bin/sh -e\ntest -z "$COFFERDAM" || { id %s || adduser --system --group %s; install -d -o %s -m 700 /var/lib/%s; }' \
        $1 $1 $1 $1 >$top/DEBIAN/postinst
    chmod 755 $top/etc/$1/run $top/DEBIAN/postinst
    dpkg-deb -Znone --root-owner-group -b $top $SCRATCH/repository >/dev/null
}"#;
/// Lists the installed packages.
const LIST: &str = "echo $(dpkg-query -Wf '${Package}=${Version} ')";

/// Returns a script for root that builds a package and installs it on the world's host.
fn install_on_host(name: &str, version: u32) -> String {
    let archive = format!("$SCRATCH/repository/{name}_{version}_all.deb");
    format!("{BUILD}; build {name} {version}; PATH=$PATH:/sbin dpkg --log=/dev/null -i {archive}")
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn apt_installs_upgrades_and_removes() {
    each_user(|w| {
        let old = install_on_host("old", 1);
        let unwanted = install_on_host("unwanted", 1);
        let publish = "build old 2; build new 1; cd $SCRATCH/repository
            for deb in *.deb; do dpkg-deb -f $deb; echo Filename: $deb; echo Size: $(stat -c %s $deb)
                echo SHA256: $(sha256sum <$deb | cut -c-64); echo; done >Packages
            echo 'deb [trusted=yes] http://127.0.0.1:8080 ./' >/etc/apt/sources.list";
        with_own_host(w, &format!("{old}; {unwanted}; {publish}"));
        let mut server =
            w.spawn("exec python3 -um http.server -b 127.0.0.1 -d $SCRATCH/repository 8080");
        server.line();

        let script = format!(
            "apt() {{ sudo apt-get -qy $@ >&2; }}; apt update; apt install new; apt upgrade; apt purge unwanted
            {LIST}; /etc/new/run; /etc/old/link; cat /etc/old/settings; sudo stat -c %U /var/lib/{{new,old}}
            test ! -e /etc/unwanted; sudo dpkg --audit"
        );
        let ran = w.run("--sudo --reach 8080", &script);
        assert_eq!(ran.ok(), "new=1 old=2\nnew-1\nold-2\nsetting-2\nnew\nold");
        assert_eq!(w.sh(&format!("{LIST}; /etc/old/run")).ok(), "old=1 unwanted=1\nold-1");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_kept_sandbox_keeps_its_packages_and_follows_the_hosts() {
    let w = &World::ordinary();
    with_own_host(
        w,
        &format!(
            "{}; build own 1; cp $SCRATCH/repository/own* ~/project",
            install_on_host("base", 1)
        ),
    );
    w.run("--sudo --name a", "sudo dpkg -i own_1_all.deb").ok();
    w.administer(&format!("{}; {}", install_on_host("base", 2), install_on_host("later", 1)));
    let ran = w.run("-s a", &format!("{LIST}; /etc/base/run; sudo dpkg -P later >&2; {LIST}"));
    assert_eq!(ran.ok(), "base=2 later=1 own=1\nbase-2\nbase=2 own=1");
}

/// Installs both servers as root. The machine may have either already, but a sandbox has none of their data.
const INSTALL_SERVERS: &str = r#"export DEBIAN_FRONTEND=noninteractive
    apt-get -q update
    apt-get -qy purge '?installed ?name("^postgresql|^redis")'
    apt-get -qy install --no-install-recommends postgresql redis-server"#;
/// Starts both servers, runs the suite, and checks that they can be restarted and stopped.
const USE_SERVERS: &str = "sudo service postgresql start; sudo service redis-server start
    sudo -u postgres createuser --createdb $USER
    bash suite.sh
    sudo pg_ctlcluster $(ls /etc/postgresql) main restart; psql -Atd shop -c 'select sum(price) from item'
    sudo service postgresql stop; sudo service redis-server stop; ! redis-cli ping && ! pg_isready";

/// Runs a script as an agent's command, with apt's mirrors vetted, and expects the suite to pass.
fn assert_suite_passes(w: &World, variables: &str, script: &str) {
    w.write("../.config/cofferdam/profiles/plain.toml", "program = 'sh'");
    w.write("suite.sh", include_str!("suite.sh"));
    let run = format!(
        "{variables} cofferdam run --profile plain --packages -- bash -euc {}",
        quote(script)
    );
    w.spawn(&run).finish_within(SLOW).exits(0).prints("the suite has passed\n12\n");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_agents_command_installs_postgresql_and_redis_and_runs_a_suite_against_both() {
    let (w, variables) = World::online();
    let script = format!("sudo sh -ec {}; {USE_SERVERS}", quote(INSTALL_SERVERS));
    assert_suite_passes(&w, &variables, &script);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn servers_that_the_set_up_has_installed_run_in_a_later_sandbox() {
    let (w, variables) = World::online();
    w.configure(&format!("system.setup = {}", serde_json::json!([INSTALL_SERVERS])));
    assert_suite_passes(&w, &variables, USE_SERVERS);
}
