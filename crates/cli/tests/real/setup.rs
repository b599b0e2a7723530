//! `system.setup` runs once, in a sandbox, and later sandboxes of the project start from its result.

use std::{thread, time::Duration};

use rustix::process::Signal;
use serde_json::json;

use crate::{
    packages,
    world::{CURL, Internet, Ran, TestImage, World, each_user, quote, wait_until},
};

/// Writes a value that differs each time that it runs.
const STAMP: &str = "cat /proc/sys/kernel/random/uuid >/etc/stamp";
const SLOW_COMMAND: &str = "echo half >/etc/half; echo waiting; sleep 1000";

fn set_up(w: &World, commands: &[&str]) {
    // Only the world's own scripts see a home that is on a disk of its own.
    let config = quote(&format!("system.setup = {}", json!(commands)));
    w.sh(&format!(
        "mkdir -p ~/.config/cofferdam; cat >~/.config/cofferdam/config.toml <<<{config}"
    ))
    .ok();
}

fn stamp(w: &World, flags: &str) -> String {
    w.run(flags, "cat /etc/stamp").ok()
}

#[track_caller]
fn assert_ran_no_step(ran: &Ran) {
    assert!(!ran.stderr.contains("set-up"), "{}", ran.stderr);
}

/// Fails if any layer, whole or not, holds the file that `SLOW_COMMAND` writes.
#[track_caller]
fn assert_nothing_is_left(w: &World) {
    wait_until("the step's sandbox has gone", || w.sh("cofferdam ls").ok().is_empty());
    wait_until("its files have gone", || {
        w.sh("find ~/.cache ~/.local -name half").stdout.is_empty()
    });
}

#[test]
fn later_sandboxes_start_from_the_system_and_home_that_it_left() {
    each_user(|w| {
        w.commit_sample();
        set_up(
            w,
            &[
                "printf '#!/bin/sh\\necho tool\\n' >/usr/local/bin/tool; chmod +x /usr/local/bin/tool; rm /usr/bin/yes",
                "mkdir -p ~/.tool/data; tool >~/.tool/data/file; id -u >~/uid; echo edit >README; printf 'a\\033[2Jb\\n'",
            ],
        );
        let check = "tool; test ! -e /usr/bin/yes; cat ~/.tool/data/file ~/uid; head -1 README; git config user.name";
        let expected = "tool\ntool\n0\none\nTest User";
        let first =
            w.run("", &format!("{check}; echo own >~/uid; mv ~/.tool ~/.moved; test ! -w /etc"));
        assert_eq!(first.ok(), expected);
        first
            .says("set-up 1: printf")
            .says("  | a\\x1b[2Jb\n")
            .says("in the project (1 file) is not kept");

        let second = w.run("--sudo", &format!("{check}; sudo rm /usr/local/bin/tool"));
        assert_eq!(second.ok(), expected);
        assert_ran_no_step(&second);
        assert_eq!(w.run("", check).ok(), expected);
        w.sh("test ! -e /usr/local/bin/tool; test ! -e ~/.tool; test -z \"$(git status -s)\"").ok();
        w.sh("cofferdam log").prints("set-up 2: mkdir");
    });
}

#[test]
fn later_sandboxes_see_the_users_and_owners_that_it_left() {
    let w = World::ordinary();
    set_up(
        &w,
        &[
            "useradd db; install -d -o db /var/lib/db; install -o db -m 2755 /dev/null /var/lib/db/file",
        ],
    );
    assert_eq!(w.run("--sudo", "sudo stat -c %U /var/lib/db{,/file}").ok(), "db\ndb");
}

#[test]
fn it_runs_again_only_when_a_command_or_a_file_that_it_names_changes() {
    let w = World::ordinary();
    w.write("setup.sh", "cat list.txt >/etc/list");
    w.write("list.txt", "one");
    set_up(&w, &[STAMP, "sh setup.sh"]);
    let first = stamp(&w, "--name kept");

    w.write("other.txt", "not named");
    w.write("list.txt", "one");
    assert_ran_no_step(w.run("", "true").exits(0));
    w.write("list.txt", "two");
    assert_eq!(w.run("", "cat /etc/stamp /etc/list").ok(), format!("{first}\ntwo"));
    set_up(&w, &[&format!("{STAMP} # again"), "sh setup.sh"]);
    assert_ne!(stamp(&w, ""), first);

    // A kept sandbox stays as it was made, and `gc` frees all the other results.
    w.sh("cofferdam gc").ok();
    assert_eq!(w.run("-s kept", "cat /etc/stamp /etc/list").ok(), format!("{first}\none"));
    assert_eq!(w.count_in_state("steps/results"), 2);
    w.run("", "true").exits(0).says("set-up 1");
}

#[test]
fn a_projects_set_up_waits_for_trust_and_reaches_no_other_project() {
    let w = World::ordinary();
    let config = format!("system.setup = {}", json!([format!("{STAMP}; sh setup.sh")]));
    for project in [".", "../other"] {
        w.write(&format!("{project}/cofferdam.toml"), &config);
        w.write(&format!("{project}/setup.sh"), "true");
    }
    w.run("", "test ! -e /etc/stamp")
        .exits(0)
        .says("is not trusted, so this has no effect: system.setup");
    w.sh("cofferdam trust; cd ../other; cofferdam trust").ok();
    w.sh("cofferdam explain")
        .prints("runs again after a change to setup.sh  [system.setup, cofferdam.toml]");
    let own = w.run("", "cat /etc/stamp; echo false >setup.sh").ok();
    assert_ne!(w.sh("cd ../other; cofferdam run -- cat /etc/stamp").ok(), own);
    w.sh("cofferdam diff --json").prints("cofferdam.toml names it: cofferdam's set-up uses it");
}

#[test]
fn a_step_gets_nothing_that_a_later_sandbox_might_lack() {
    let w = World::ordinary();
    let secret = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1Kc3Hd5";
    w.write(".env", format!("API_TOKEN={secret}\n"));
    w.write("hidden.txt", "canary-hidden");
    w.write("key.txt", "canary-credential");
    w.write("../data/file", "canary-shared");
    w.write("../.inputrc", "canary-dotfile");
    let look = "(env; cat .env hidden.txt key.txt ~/data/file ~/.inputrc work.txt 2>&1 || true)";
    w.run("--name other", "echo canary-unreviewed >work.txt").ok();
    w.configure(&format!(
        "system.setup = {}\nenv.set.CANARY = 'canary-variable'\n\
         files = {{ read = ['~/data'], reveal = ['.env'], hide = ['hidden.txt'], dotfiles = ['~/.inputrc'] }}\n\
         credentials.api = {{ file = 'key.txt', env = 'FORGE_KEY', allow = ['api.test'] }}",
        json!([format!("{look} >/etc/seen")])
    ));
    let ran = w.run("", &format!("{look} >&2; cat /etc/seen"));
    ran.prints("API_TOKEN=");
    for granted in [secret, "canary-shared", "canary-dotfile", "canary-variable", "FORGE_KEY"] {
        ran.says(granted);
    }
    for text in [secret, "canary", "FORGE_KEY"] {
        assert!(!ran.stdout.contains(text), "{text} in {}", ran.stdout);
    }
}

#[test]
fn a_failure_says_which_step_and_why_and_only_the_steps_before_it_are_kept() {
    let w = World::ordinary();
    let _internet = Internet::start(&w);
    let fetch = format!("{CURL} https://docs.test/a");
    set_up(&w, &[STAMP, &format!("echo half >/etc/half; {fetch} >/etc/page")]);
    let ran = w.run("-q", "echo started");
    ran.refuses("set-up 2: echo half", "allow it with --allow");
    ran.says("ended with status").says("docs.test");
    assert_eq!(ran.stdout, "");
    assert_nothing_is_left(&w);
    w.sh("cofferdam log --suggest").prints("docs.test");

    let allowed = w.run("--allow docs.test", "cat /etc/page");
    assert!(!allowed.prints("docs.test/a").stderr.contains("set-up 1"));
    assert_ran_no_step(w.run("", "cat /etc/page").prints("docs.test/a"));

    // The pipe hides the failure, so the result holds only under these rules.
    set_up(&w, &[&format!("{fetch} | cat >/etc/page")]);
    w.run("", "true").exits(0).says("it succeeded, but may lack something");
    assert_ran_no_step(w.run("", "! grep -q ^hello /etc/page").exits(0));
    w.run("--allow docs.test", "grep -q ^hello /etc/page").exits(0).says("set-up 1");
}

#[test]
fn an_interrupted_step_leaves_nothing() {
    let w = World::ordinary();
    set_up(&w, &[SLOW_COMMAND]);
    for signal in [Signal::INT, Signal::KILL] {
        let mut job = w.start("", "echo started");
        while job.error_line() != "  | waiting" {}
        job.signal(signal);
        assert_eq!(job.finish().exits(128 + signal.as_raw()).stdout, "");
        assert_nothing_is_left(&w);
    }
}

#[test]
fn two_starts_at_once_run_a_step_once() {
    let w = World::ordinary();
    set_up(&w, &[&format!("{STAMP}; echo waiting; until test -e /tmp/go; do sleep 0.05; done")]);
    let mut first = w.start("", "cat /etc/stamp");
    while first.error_line() != "  | waiting" {}
    let mut second = w.start("", "cat /etc/stamp");
    assert!(second.error_line().contains("waiting for another start to finish set-up 1"));
    // The step may end before this command does.
    w.sh("cofferdam exec -- touch /tmp/go");
    let second = second.finish();
    assert_eq!(first.finish().ok(), second.ok());
    assert_ran_no_step(&second);
}

#[test]
fn it_runs_on_an_image_and_again_when_that_changes() {
    let w = World::ordinary();
    set_up(&w, &[&format!("mkdir /app; echo $COLOUR >/app/colour; echo home >~/file; {STAMP}")]);
    for colour in ["red", "blue"] {
        TestImage::shell().env(&format!("COLOUR={colour}")).write_layout(&w.home.join(colour));
        let flags = format!("--image oci:$HOME/{colour}");
        assert_eq!(
            w.run(&flags, "cat /app/colour ~/file").says("set-up 1").ok(),
            format!("{colour}\nhome")
        );
    }
    assert_ran_no_step(w.run("--image oci:$HOME/red", "test -e /etc/stamp").exits(0));
}

#[test]
fn it_can_install_into_the_users_toolchains_which_stay_as_they_are() {
    each_user(|w| {
        w.write("../.cargo/bin/old", "old\n");
        w.write("../.cargo/registry/old", "old\n");
        set_up(w, &["echo new >~/.cargo/bin/new; echo new >~/.cargo/registry/new"]);
        let ran = w.run("", "cat ~/.cargo/{bin,registry}/*; test ! -w ~/.cargo/bin");
        assert_eq!(ran.ok(), "new\nold\nnew\nold");
        assert_eq!(w.sh("cat ~/.cargo/*/*").ok(), "old\nold");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_limit_or_a_full_disk_fails_a_step_even_if_its_command_goes_on() {
    let w = World::ordinary();
    w.put_home_on_own_disk();
    set_up(&w, &[SLOW_COMMAND]);
    w.run("-q --time 2s", "true").refuses("set-up 1: echo half", "raise that with --time");
    assert_nothing_is_left(&w);

    set_up(&w, &["head -c 300M /dev/zero >/etc/half || true"]);
    w.run("-q --disk 10GiB", "true").refuses("No space left on device", "free some disk space");
    assert_nothing_is_left(&w);
    w.run("--disk 10GiB", "true")
        .exits(125)
        .says("cofferdam: set-up 1: head -c 300M /dev/zero >/etc/half || true\n");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn what_it_installs_is_vetted_and_listed_for_each_later_sandbox() {
    let w = World::ordinary();
    let _internet = packages::set_up(&w);
    let configure = |package: &str| {
        w.configure(&format!(
            "packages = {{ enabled = true, advisories = ['~/osv'] }}\n\
             system.setup = ['npm install --global --prefix /usr/local {package}']"
        ));
    };
    configure("evil@1.0.0");
    w.run("", "true").exits(125).says("malware");
    configure("lib@1.0.0");
    w.run("", "true").ok();
    assert_ran_no_step(w.run("", "test -d /usr/local/lib/node_modules/lib").exits(0));
    let listed = w.json("cofferdam packages --json");
    assert_eq!(
        [&listed["packages"][0]["name"], &listed["packages"][0]["version"]],
        ["lib", "1.0.0"]
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_kill_while_a_result_is_being_kept_leaves_the_whole_result_or_none() {
    let w = World::ordinary();
    let fill =
        "mkdir /opt/many ~/many; seq 500 | (cd /opt/many; xargs touch); cp /opt/many/* ~/many";
    for delay in [0, 20, 50, 100, 200, 400] {
        set_up(&w, &[&format!("{fill}; echo filled # {delay}")]);
        let mut job = w.start("", "sleep 1000");
        while job.error_line() != "  | filled" {}
        thread::sleep(Duration::from_millis(delay));
        job.signal(Signal::KILL);
        job.finish().exits(128 + Signal::KILL.as_raw());
        assert_eq!(w.run("", "find /opt/many ~/many -type f | wc -l").ok(), "1000");
    }
}
