//! No work is lost when the connection is cut, or either side's process is killed.

use rustix::process::{Pid, Signal, kill_process};

use super::with_far_machine;
use crate::world::{CURL, FAR, FarMachine, Job, World};

/// Starts a command that writes `early`, and then `late` once the far machine's `~/bin/go` exists.
fn start_waiting_job(w: &World, rest: &str) -> Job {
    let script = format!(
        "echo early >early; echo ready; until test -e ~/bin/go -a -s ~/bin/go && grep -q go ~/bin/go; do sleep 0.05; done
        echo late >late; {rest}"
    );
    w.administer("touch $SCRATCH/far/bin/go");
    let mut job = w.start(&format!("{FAR} --allow docs.test"), &script);
    job.expect_line("ready");
    job
}

/// Lets that command go on, by a way that does not use the connection, and waits until it has.
fn let_it_go_on(w: &World, far: &FarMachine<'_>) {
    w.administer("echo go >>$SCRATCH/far/bin/go");
    far.wait_for_file("late");
}

fn assert_all_work_is_here(w: &World) {
    w.sh("cofferdam apply").ok();
    assert_eq!(w.read("early") + &w.read("late"), "early\nlate\n");
}

#[test]
fn a_command_goes_on_through_a_cut_and_loses_no_input_or_output() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        let mut job = start_waiting_job(
            w,
            &format!("seq 20000; head -1; {CURL} --retry 20 https://docs.test/after"),
        );

        far.cut();
        job.send_line("typed meanwhile");
        let_it_go_on(w, far);
        far.mend();

        let numbers: String = (1..=20000).map(|number| format!("{number}\n")).collect();
        assert!(job.finish().ok() == numbers + "typed meanwhile\nhello docs.test/after");
        w.sh("cofferdam log").prints("is lost").prints("is back");
        assert_all_work_is_here(w);
    });
}

#[test]
fn work_that_is_done_after_the_supervisor_was_killed_is_fetched_by_the_next_command() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        let job = start_waiting_job(w, "sleep 1000");
        kill_process(Pid::from_raw(job.descendants()[0] as i32).unwrap(), Signal::KILL).unwrap();
        job.finish().exits(125);
        let_it_go_on(w, far);

        w.administer("ip link set near down");
        w.sh("cofferdam gc").ok();
        w.sh("cofferdam diff").refuses("has work on ssh://far that is not here yet", "try again");
        far.mend();

        assert_all_work_is_here(w);
    });
}

#[test]
fn gc_ends_a_run_that_was_discarded_while_its_machine_was_out_of_reach() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        let job = start_waiting_job(w, "");
        kill_process(Pid::from_raw(job.descendants()[0] as i32).unwrap(), Signal::KILL).unwrap();
        job.finish().exits(125);
        w.administer("ip link set near down");
        w.sh("cofferdam discard").ok();
        w.sh("cofferdam gc").exits(125).says("a run is left on ssh://far");

        far.mend();
        w.sh("cofferdam gc").says("removed a run that was left on ssh://far").ok();
    });
}

#[test]
fn work_survives_the_death_of_every_process_there() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        let job = start_waiting_job(w, "sleep 1000");
        let_it_go_on(w, far);

        // Only the keeper has its own folder open.
        let find = "find /proc/[0-9]*/fd -lname \"$SCRATCH/far/*/keepers/*\" -print -quit 2>/dev/null | cut -d/ -f3";
        let keeper = w.spawn_as_root(find).finish().ok().parse().unwrap();
        kill_process(Pid::from_raw(keeper).unwrap(), Signal::KILL).unwrap();

        job.finish().says("no longer running on ssh://far");
        assert_all_work_is_here(w);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_stop_during_a_long_cut_keeps_the_work_there_until_it_is_fetched_or_discarded() {
    for is_wanted in [true, false] {
        let w = &World::ordinary();
        with_far_machine(w, |far, _| {
            let job = start_waiting_job(w, "sleep 1000");
            far.cut();
            let_it_go_on(w, far);

            w.sh("cofferdam diff").refuses("ssh://far cannot be reached", "work is safe");
            w.sh("cofferdam stop").says("still on ssh://far");
            job.finish();
            far.mend();

            if is_wanted {
                assert_all_work_is_here(w);
            } else {
                w.sh("cofferdam discard").ok();
            }
        });
    }
}
