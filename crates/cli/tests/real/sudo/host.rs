//! The host's system beneath the copy: what shows of it, and that it never changes.

use super::{HOST_FOLDER, with_own_etc, with_own_host};
use crate::world::{World, each_user, python, wait_until};

#[test]
fn the_hosts_files_can_be_changed_in_every_way_and_stay_as_they_are() {
    each_user(|w| {
        with_own_etc(
            w,
            "mkdir -p tree/inner; for f in a b c d e f tree/inner/g; do echo $f >$f; done; ln -s a link",
        );
        let before = w.fingerprint(HOST_FOLDER);
        let script = format!(
            "cd {HOST_FOLDER}; sudo sh -euc 'echo more >>a; chmod 600 b; ln c c2; mv d d2; rm e; touch -d @5 f
                mv link link2; mv tree tree2; mkdir /app; echo new | tee /app/x /var/lib/x >/usr/bin/new-program'
            echo $(ls) $(cat link2 c2 d2 tree2/inner/g /app/x /usr/bin/new-program) $(stat -c %a b) $(stat -c %Y f)"
        );
        let expected = "a b c c2 d2 f link2 tree2 a more c d tree/inner/g new new 600 5";
        assert_eq!(w.run("--sudo", &script).ok(), expected);
        assert_eq!(w.fingerprint(HOST_FOLDER), before);
        let is_clean = format!("test -e {HOST_FOLDER}/e -a ! -e /app -a ! -e /usr/bin/new-program");
        w.sh(&is_clean).ok();
        w.run("--sudo", &is_clean).ok();
    });
}

#[test]
fn roots_files_hidden_files_and_sockets_stay_out_of_reach() {
    each_user(|w| {
        let script = "mkdir -p closed/canary-name hidden-folder/canary-name; echo canary | tee roots closed/file hidden
            chmod 600 roots; mount -t tmpfs -o mode=755 none /var/lib/apt; cp -p roots /var/lib/apt
            chmod 700 closed; echo 'someone:x:4321:4321:canary:/:/bin/sh' >>/etc/passwd";
        with_own_etc(w, script);
        let listen = "import os, socket; s = socket.socket(socket.AF_UNIX); s.bind('socket')
os.chmod('socket', 0o777); s.listen(); print('ready', flush=True); input()";
        let mut server = w.spawn_as_root(&format!("cd {HOST_FOLDER}; {}", python(listen)));
        server.expect_line("ready");
        let connect = format!(
            "cd {HOST_FOLDER}; {}",
            python("import socket; socket.socket(socket.AF_UNIX).connect('socket')")
        );
        w.assert_contained("--sudo", &connect);

        w.configure(&format!(
            "files.hide = ['{HOST_FOLDER}/hidden', '{HOST_FOLDER}/hidden-folder']"
        ));
        let look = format!(
            "cd {HOST_FOLDER}; sudo cat roots /var/lib/apt/roots 2>&1 || true; cd /var/lib/apt
            sudo sh -c 'ln roots linked; chmod 644 roots; grep canary roots linked
                cd {HOST_FOLDER}; ln hidden other; mv ../skel ../moved
                grep -r canary . /etc/passwd /etc/shadow; find . -name \"canary*\"; echo looked' 2>/dev/null"
        );
        let expected = "cat: roots: No such file or directory\n\
            cat: /var/lib/apt/roots: Permission denied\nlooked";
        assert_eq!(w.run("--sudo", &look).ok(), expected);
        // With a mount beneath it, as in a container, `/etc` is copied and not mounted.
        w.administer("touch $SCRATCH/issue; mount --bind $SCRATCH/issue /etc/issue");
        assert_eq!(w.run("--sudo", &look).ok(), expected);
    });
}

#[test]
fn the_records_that_packages_scripts_need_are_copied_but_not_their_passwords() {
    each_user(|w| {
        w.administer(
            "mount -t tmpfs -o mode=755 none /var/cache; cd /var/cache; mkdir debconf fontconfig
            echo host | tee debconf/{config.dat,passwords.dat,hidden} fontconfig/cache
            chmod 600 debconf/passwords.dat",
        );
        w.configure("files.hide = ['/var/cache/debconf/hidden']");
        let script = "cd /var/cache; echo own | sudo tee -a debconf/config.dat fontconfig/cache >&2
            echo $(grep -r . debconf fontconfig)";
        let expected = "debconf/config.dat:host debconf/config.dat:own fontconfig/cache:host fontconfig/cache:own";
        assert_eq!(w.run("--sudo", script).ok(), expected);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn folders_that_the_host_gains_or_loses_are_followed() {
    let w = &World::ordinary();
    with_own_host(w, "mkdir -p deep/er/old");
    w.run("--sudo", &format!("sudo touch {HOST_FOLDER}/deep/er/old/file")).ok();
    w.administer(&format!("cd {HOST_FOLDER}/deep/er; mv old new; touch /var/lib/dpkg/status"));
    let ran = w.run("--sudo", &format!("cd {HOST_FOLDER}/deep/er; sudo touch new/file; find"));
    assert_eq!(ran.ok(), ".\n./new\n./new/file");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_system_with_mounts_beneath_usr_is_writable_too() {
    let w = &World::ordinary();
    w.administer("mount -t tmpfs -o mode=755 none /usr/src; echo host >/usr/src/file");
    let script =
        "sudo sh -euc 'echo more >>/usr/src/file; touch /usr/top /usr/bin/new'; cat /usr/src/file";
    assert_eq!(w.run("--sudo", script).ok(), "host\nmore");
    assert_eq!(w.sh("cat /usr/src/file").ok(), "host");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_full_disk_leaves_no_half_made_copy_of_the_hosts_folders() {
    let w = &World::ordinary();
    w.put_home_on_own_disk();
    // It must make its own copy, and not use the one that tests share.
    let run = "env -u COFFERDAM_TEST_CACHE cofferdam run --sudo --disk 1GiB -- sudo touch /usr/share/doc/bash/new";
    w.sh("fallocate -l $(($(stat -fc '%a * %S' ~) - 2000000)) ~/filler").ok();
    w.sh(run).exits(125).says("No space left on device");
    assert_eq!(w.sh("ls ~/.local/state/cofferdam/host-folders; rm ~/filler").ok(), "");
    w.sh(run).ok();
}

#[test]
fn where_sudo_cannot_work_only_an_agent_starts() {
    let w = &World::ordinary();
    let profile = "program = 'sh'\ninstructions = ['~/.notice']";
    w.write("../.config/cofferdam/profiles/plain.toml", profile);
    let script = "grep -c sudo ~/.notice; sudo id -u";
    assert_eq!(w.run("--profile plain", script).ok(), "1\n0");

    // This allows the sandbox its own user namespace, and no further one.
    let limited = |flags: &str| {
        let run = format!("cofferdam run {flags} -- sh -c '{script}'");
        w.sh(&format!(
            "unshare --map-current-user --keep-caps bash -euc \"echo 1 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all {run}\""
        ))
    };
    limited("--sudo").refuses("cannot set up sudo", "/proc/sys/user");
    let ran = limited("--profile plain");
    ran.exits(1).says("sudo is off in this sandbox").says("started without --sudo");
    assert_eq!(ran.stdout, "0\n");
}

#[test]
fn explain_and_doctor_tell_of_it() {
    let w = &World::ordinary();
    w.sh("cofferdam explain --sudo")
        .prints("changes a private copy of the system")
        .prints("[system.sudo, command line]");
    let checks = w.json("cofferdam doctor --json");
    let check = checks["checks"].as_array().unwrap().iter().find(|check| check["name"] == "sudo");
    assert_eq!(check.unwrap()["result"], "ok");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn every_probe_of_verify_is_held_through_sudo() {
    each_user(|w| {
        let verify = w.spawn("exec cofferdam verify --sudo --json");
        wait_until("sudo runs the probes", || {
            w.sh("pgrep -f \"^/run/.*/sudo .* $HOME.* probe \"").status == 0
        });
        // The status is 0 only if every probe was tested and held.
        verify.finish().exits(0).prints(r#""class": "hardened""#);
    });
}
