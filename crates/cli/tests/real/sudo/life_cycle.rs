//! How long a sandbox's changes to its system last.

use super::HOST_FOLDER;
use crate::world::{World, each_user, python, quote, wait_until};

/// Prints what the tests' changes have left: a file's text and owner, and whether one of the host's is gone.
const LOOK: &str =
    "echo $(cat /usr/note) $(sudo stat -c %U /usr/note) $(test -e /usr/bin/yes || echo removed)";
const CHANGE: &str =
    "sudo sh -euc 'useradd dev; echo one >/usr/note; chown dev /usr/note; rm /usr/bin/yes'";

fn look(w: &World, sandbox: &str) -> String {
    w.run(&format!("-s {sandbox}"), LOOK).ok()
}

#[test]
fn changes_last_through_restarts_checkpoints_and_forks() {
    each_user(|w| {
        w.run("--sudo --name a", CHANGE).ok();
        w.sh("cofferdam checkpoint -s a first; cofferdam fork -s a b").ok();
        w.run("-s a", "echo two | sudo tee /usr/note").ok();
        assert_eq!(look(w, "a"), "two dev removed");
        assert_eq!(look(w, "b"), "one dev removed");
        w.sh("cofferdam rewind -s a first").ok();
        assert_eq!(look(w, "a"), "one dev removed");

        w.sh("cofferdam discard -s a; cofferdam discard -s b; cofferdam gc").ok();
        assert_eq!(w.count_in_state("layers"), 0);
    });
}

#[test]
fn a_running_sandbox_is_copied_and_a_killed_one_keeps_its_system() {
    let w = &World::ordinary();
    let script = format!("{CHANGE}; echo ready; read _; echo two | sudo tee /usr/note; read _");
    let mut job = w.start("--sudo --name a", &script);
    job.expect_line("ready");
    w.sh("cofferdam fork -s a b").ok();
    job.send_line("");
    job.expect_line("two");
    w.sh(&format!("kill -KILL {} {}", job.descendants()[0], job.pid())).ok();
    wait_until("it has stopped", || !w.sh("cofferdam ls").ok().contains("running"));
    assert_eq!(look(w, "a"), "two dev removed");
    assert_eq!(look(w, "b"), "one dev removed");
}

#[test]
fn system_changes_alone_keep_no_sandbox_but_come_back_with_undone_work() {
    let w = &World::ordinary();
    w.run("--sudo", CHANGE).says("no files changed");
    assert_eq!(w.count_in_state("sandboxes"), 0);

    w.run("--sudo", &format!("{CHANGE}; sudo install -o dev -m 644 /dev/null work")).ok();
    // Its pretended owner stays behind.
    let has_no_attribute = python("import os; assert not os.listxattr('work')");
    w.sh(&format!("cofferdam apply; test -O work; {has_no_attribute}; cofferdam undo")).ok();
    assert_eq!(w.sh(&format!("cofferdam exec -- sh -c {}", quote(LOOK))).ok(), "one dev removed");
}

#[test]
fn the_system_counts_towards_the_disk_limit() {
    let w = &World::ordinary();
    let ran = w.run(
        "--sudo --disk 8MiB",
        "sudo fallocate -l 1M /usr/small; echo fits; sudo fallocate -l 64M /usr/large",
    );
    ran.exits(1).prints("fits").says("No space left");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn many_runs_leave_few_layers_and_lose_nothing() {
    let w = &World::ordinary();
    w.run(
        "--sudo --name a",
        &format!("{CHANGE}; sudo rm -r {HOST_FOLDER}; sudo mkdir {HOST_FOLDER}"),
    )
    .ok();
    for number in 0..12 {
        w.run("-s a", &format!("sudo mkdir /opt/run-{number}")).ok();
    }
    assert_eq!(look(w, "a"), "one dev removed");
    assert_eq!(w.run("-s a", &format!("ls -A {HOST_FOLDER}; ls -d /opt/run-* | wc -l")).ok(), "12");
    w.sh("cofferdam gc").ok();
    assert!(w.count_in_state("layers") < 12);
}
