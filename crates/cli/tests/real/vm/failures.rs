//! Virtual machines that cannot run, do not boot, or are killed.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{World, wait_until};

fn name_of(pid: u32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    (!rest.starts_with('Z')).then(|| name.to_owned())
}

#[test]
fn what_a_machine_cannot_do_is_refused_with_the_reason() {
    let w = &World::ordinary();
    w.administer("test ! -e /dev/kvm || { touch $SCRATCH/kvm; chmod 600 $SCRATCH/kvm; mount --bind $SCRATCH/kvm /dev/kvm; }");
    w.run("--vm", "true").refuses("/dev/kvm", "emulate");
    w.run("--vm --gpu", "true").refuses("cannot use the host's GPUs", "leave out --gpu or --vm");
    w.run("--vm --memory 100MiB", "true").refuses("cannot boot in 100MiB", "at least 256MiB");
    w.configure("vm = { enabled = false, docker = true }");
    w.run("", "true").refuses("vm.enabled is false", "only in a virtual machine");
}

#[test]
fn without_docker_a_call_to_it_gets_a_hint() {
    let w = &World::ordinary();
    for script in [
        "$TOOLS/vm/usr/bin/docker ps",
        "PATH=/nowhere; docker ps",
        "PATH=/nowhere; docker-compose up",
    ] {
        let ran = w.run("--read $TOOLS/vm --env TOOLS", script);
        assert_ne!(ran.says("has no Docker engine").says("--docker").status, 0);
    }
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_guest_that_does_not_boot_is_explained_and_leaves_nothing() {
    let w = &World::ordinary().with_vm();
    // The kernel is cut short, and its header still names its release.
    w.sh("mkdir -p ~/cut/boot ~/cut/lib; ln -s $(find $TOOLS/vm -path '*/lib/modules' -prune) ~/cut/lib
        head -c 3000000 $TOOLS/vm/boot/vmlinuz >~/cut/boot/vmlinuz")
        .ok();
    w.write(
        "../.config/cofferdam/config.toml",
        "vm = { emulate = true, kernel = '~/cut/boot/vmlinuz' }",
    );
    w.run("--vm --memory 256MiB", "echo ran").refuses("the virtual machine ", "check `vm.kernel`");
    assert_eq!(w.count_in_state("sandboxes"), 0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn no_hypervisor_outlives_a_killed_process_and_the_work_is_kept() {
    let w = &World::ordinary().with_vm();
    for victim in ["cofferdam-super", "cofferdam-vm", "qemu"] {
        let mut job = w.start("--vm --memory 256MiB", "echo so far >work; echo ready; read _");
        job.expect_line("ready");
        let processes = job.descendants();
        let find =
            |name: &str| *processes.iter().find(|pid| name_of(**pid).unwrap() == name).unwrap();
        find("virtiofsd");
        kill_process(Pid::from_raw(find(victim) as i32).unwrap(), Signal::KILL).unwrap();
        wait_until("all have ended", || processes.iter().all(|pid| name_of(*pid).is_none()));
        assert_ne!(job.finish().status, 0);
        w.sh("cofferdam diff; cofferdam discard").prints("+so far");
    }
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_guest_that_crashes_or_stops_answering_cannot_hold_the_sandbox() {
    let w = &World::ordinary().with_vm();
    let crash = "echo kept >work; echo c | sudo tee /proc/sysrq-trigger; sleep 1000";
    w.run("--vm --memory 256MiB", crash).exits(137).says("1 file changed").says("virtual machine");

    let hang = "echo ready; echo mem | sudo tee /sys/power/state || sudo ip link set eth0 down; sudo kill -STOP -1; sleep 1000";
    w.run("--vm --memory 256MiB --time 15s", hang).exits(124).prints("ready");
}
