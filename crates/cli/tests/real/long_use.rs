//! A sandbox that is used for a long time meets no ceiling, and stores about what was written.

use crate::world::{SLOW, World};

/// A world whose project has a file of 2 MiB, so that a needless copy of the project shows.
fn world() -> World {
    let w = World::ordinary();
    w.put_home_on_own_disk();
    w.sh("mkdir src; head -c 2M /dev/urandom >src/large; git init -q; git add -A; git commit -qm start").ok();
    w
}

/// Runs `script` for each `$n` up to `rounds`.
fn repeat(w: &World, rounds: usize, script: &str) {
    w.spawn(&format!("for n in $(seq {rounds}); do {script}; done")).finish_within(SLOW).ok();
}

/// The size of all the project's layers.
fn stored_kib(w: &World) -> usize {
    w.sh("du -sk ~/.local/state/cofferdam/projects/*/layers | cut -f1").ok().parse().unwrap()
}

/// The longest list of layers that the sandbox's next start or diff must read through.
fn tallest_stack(w: &World) -> usize {
    let record = w.json("cat ~/.local/state/cofferdam/projects/*/sandboxes/work/sandbox.json");
    let height = |stack: &str| record[stack].as_array().unwrap().len();
    height("base").max(height("lower"))
}

/// Repeats those three steps, and asserts that no edit is lost and the stack of layers stays low.
fn edit_checkpoint_and_rewind(rounds: usize) {
    let w = world();
    w.run("--name work", "true").ok();
    repeat(
        &w,
        rounds,
        "cofferdam run -s work -- sh -c \"echo $n >>log\"; cofferdam checkpoint c$n; cofferdam rewind c$n",
    );
    assert_eq!(w.run("-s work", "cat log").ok(), w.sh(&format!("seq {rounds}")).ok());
    assert!(tallest_stack(&w) < 20);
    assert_eq!(w.sh("cofferdam rewind c12; cofferdam apply; tail -1 log").ok(), "12");
}

#[test]
fn layers_are_folded() {
    edit_checkpoint_and_rewind(25);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_sandbox_can_be_entered_after_260_rewinds() {
    edit_checkpoint_and_rewind(260);
}

/// Writes 100 KiB in each round and then runs the command `save`, and asserts that the layers grow
/// by little more than was written. The command `start` makes the sandbox.
fn stores_about_what_was_written(start: &str, rounds: usize, save: &str) {
    let w = world();
    w.sh(start).ok();
    let before = stored_kib(&w);
    repeat(
        &w,
        rounds,
        &format!("cofferdam run -s work -- sh -c \"head -c 100K /dev/urandom >src/$n\"; {save}"),
    );
    // A running sandbox holds its own copy of each file, and each layer has a few folders.
    let stored = stored_kib(&w) - before;
    eprintln!("{stored} KiB stored for {} KiB written", rounds * 100);
    assert!(stored < rounds * 250, "{stored} KiB");
    w.sh("cofferdam stop -s work").ok();
}

#[test]
fn checkpoints_and_forks_of_a_running_sandbox_store_only_what_is_new() {
    let start = "cofferdam start --name work";
    stores_about_what_was_written(start, 12, "cofferdam checkpoint c$n");
    stores_about_what_was_written(start, 12, "cofferdam fork -s work f$n");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn two_hundred_checkpoints_store_about_what_was_written() {
    for start in ["cofferdam run --name work -- true", "cofferdam start --name work"] {
        stores_about_what_was_written(start, 200, "cofferdam checkpoint c$n");
    }
}

#[test]
fn many_applies_and_syncs_neither_pile_up_layers_nor_copy_the_project_again() {
    let w = world();
    w.sh("cofferdam start --name work").ok();
    let before = stored_kib(&w);
    repeat(&w, 25, "cofferdam exec -- sh -c \"echo $n >src/$n\"; cofferdam apply");
    assert!(tallest_stack(&w) < 20);
    w.sh("cofferdam undo; test ! -e src/25; cofferdam diff --stat").prints("1 change,").ok();

    repeat(&w, 35, "echo $n >host; cofferdam sync");
    assert!(tallest_stack(&w) < 20);
    assert!(stored_kib(&w) - before < 2048);
    assert_eq!(
        w.sh("cofferdam exec -- cat host; cofferdam stop; cofferdam apply; cat src/25").ok(),
        "35\n25"
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_deep_or_locked_folder_survives_checkpoints_and_folding() {
    let w = world();
    let deep = format!("deep{}", "/d".repeat(450));
    w.sh("cofferdam start --name work").ok();
    w.run("-s work", &format!("mkdir -p {deep} locked; echo deep >{deep}/f; echo locked >locked/f; chmod 0 locked/f locked")).ok();
    w.sh("cofferdam checkpoint running; cofferdam rewind running").ok();
    repeat(&w, 10, &format!("cofferdam run -s work -- touch {deep}/$n; cofferdam checkpoint c"));
    let read = format!(
        "cat {deep}/f; stat -c %a locked; chmod 700 locked; chmod 600 locked/f; cat locked/f"
    );
    assert_eq!(w.run("-s work", &read).ok(), "deep\n0\nlocked");
}
