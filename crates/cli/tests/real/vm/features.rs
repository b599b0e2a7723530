//! The features that need more than the jail in order to work in a virtual machine.

use std::fs;

use crate::world::{LiveShell, TestImage, World, each_user, python, wait_until};

const FLAGS: &str = "--vm --memory 512MiB";

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn changes_to_the_system_have_real_owners_and_follow_checkpoints_and_forks() {
    let w = &World::ordinary().with_vm();
    let exec = |name: &str, script: &str| {
        w.sh(&format!("cofferdam exec -s {name} -- sh -euc '{script}'")).ok()
    };
    w.sh(&format!("cofferdam start --name box {FLAGS}")).ok();
    exec(
        "box",
        "sudo install -o 77 -m 600 /dev/null /opt/owned; echo one | sudo tee /opt/note >note",
    );
    assert_eq!(exec("box", "cat /opt/owned 2>&1 || true"), "cat: /opt/owned: Permission denied");
    w.sh("cofferdam checkpoint -s box first").ok();
    exec("box", "echo two | sudo tee /opt/note >note");
    w.sh("cofferdam fork -s box copy; cofferdam rewind -s box first").ok();

    let look = "echo $(cat note /opt/note; stat -c %u /opt/owned)";
    assert_eq!(exec("box", look), "one one 77");
    assert_eq!(exec("copy", look), "two two 77");
    w.sh("test ! -e /opt/note").ok();
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn with_sudo_off_the_guest_has_no_root() {
    let w = &World::ordinary().with_vm();
    w.configure("system.sudo = false");
    let ran = w.run(FLAGS, "touch /usr/planted || sudo id");
    ran.exits(1).says("Read-only file system").says("started without --sudo");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn live_edits_cross_both_ways_and_no_cache_hides_them() {
    let w = &World::ordinary().with_vm();
    w.commit_sample();
    let mut shell = LiveShell::with_flags(w, &format!("--name box {FLAGS}"));
    shell.sh("echo from inside >inside.txt; cat README src/main.txt");
    wait_until("the edit is outside", || w.has("inside.txt"));
    for text in ["first", "a longer second"] {
        w.write("README", format!("{text}\n"));
        assert_eq!(w.sh("cofferdam exec -s box -- cat README").ok(), text);
    }
    w.sh("rm src/main.txt").ok();
    shell.wait_for("ls src", "deep");
    shell.finish().ok();
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_image_and_its_set_up_run_in_the_guest_for_root_too() {
    each_user(|w| {
        let kernel = w.scratch().join("tools/vm/boot/vmlinuz");
        TestImage::shell().write_layout(&w.scratch().join("image"));
        w.configure(&format!(
            "system.setup = ['sudo sh -c \"uname -r >/etc/built-on\"']\nvm = {{ emulate = true, kernel = {kernel:?} }}"
        ));
        let script = "test ! -e /usr/bin/python3; cat /etc/built-on; uname -r; echo x >made";
        let ran = w.sh(&format!(
            "PATH=$PATH:$TOOLS/vm/usr/bin cofferdam run {FLAGS} --image oci:$SCRATCH/image -- sh -euc '{script}'"
        ));
        let printed = ran.says("1 file changed").ok();
        let (built_on, runs_on) = printed.split_once('\n').unwrap();
        assert!(built_on == runs_on && runs_on != w.sh("uname -r").ok(), "{printed}");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn each_limit_holds_and_is_named() {
    let w = &World::ordinary().with_vm();
    w.sh("cofferdam start --name box --vm --memory 384MiB --processes 32 --cpus 1 --disk 64MiB")
        .ok();
    let exec = |command: &str| w.sh(&format!("cofferdam exec -s box -- {command}"));
    assert_eq!(exec("nproc").ok(), "1");
    exec(&python("[bytes([1]) * (1 << 20) for _ in range(600)]")).exits(137).says("--memory");
    let spawn =
        r#"trap "kill \$all; wait" EXIT; for n in $(seq 64); do sleep 1000 & all="$all $!"; done"#;
    exec(&format!("sh -c '{spawn}'")).exits(2).says("--processes");
    // The guest's own disk counts too.
    let ran = exec("sudo dd if=/dev/urandom of=/opt/filled bs=1M count=200 oflag=sync");
    assert_ne!(ran.says("--disk").status, 0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn memory_that_the_guest_frees_goes_back_to_the_host() {
    let w = &World::ordinary().with_vm();
    let hold = python("held = b'x' * (500 << 20); print('held', flush=True); input()");
    let mut job = w.start("--vm --memory 1GiB", &format!("{hold}; echo freed; read _"));
    job.expect_line("held");
    let statuses = job.descendants().into_iter().map(|pid| format!("/proc/{pid}/status"));
    let read = |path: &String| fs::read_to_string(path).unwrap();
    let status = statuses.into_iter().find(|path| read(path).starts_with("Name:\tqemu\n")).unwrap();
    let guest_mib = || {
        let text = read(&status);
        let line = text.lines().find(|line| line.starts_with("RssShmem")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
    };
    let peak = guest_mib();
    assert!(peak > 500, "{peak}");
    job.send_line("");
    job.expect_line("freed");
    wait_until("the host has it back", || guest_mib() < peak - 400);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn verify_holds_every_probe_against_the_guests_root() {
    let w = &World::ordinary().with_vm();
    let ran = w.spawn("cofferdam verify --vm --memory 1GiB").finish_within(crate::world::SLOW);
    ran.exits(0).prints("hardened");
}
