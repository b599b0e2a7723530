//! Commands that go on in the background, and `cofferdam attach`.

use crate::world::{CURL, Internet, Screen, World, each_user, wait_until};

fn with_sandbox(w: &World) {
    w.sh("cofferdam start --name box").ok();
}

#[test]
fn a_background_command_is_joined_while_it_runs_and_after_it_has_ended() {
    each_user(|w| {
        with_sandbox(w);
        w.sh("cofferdam attach").refuses("has no command to join", "exec -s box --detach");
        let script =
            "echo early; until test -e /tmp/go; do sleep 0.02; done; echo late >&2; exit 7";
        assert_eq!(w.sh(&format!("cofferdam exec --detach -- sh -c '{script}'")).ok(), "1");

        let mut first = w.spawn("exec cofferdam attach");
        first.expect_line("early");
        drop(first);
        w.sh("cofferdam attach --list").prints("1       running  no        sh -c");
        let mut second = w.spawn("exec cofferdam attach 1");
        second.expect_line("early");
        w.sh("cofferdam exec -- touch /tmp/go").ok();
        second.finish().exits(7).says("late");

        w.sh("cofferdam attach").exits(7).prints("early").says("late");
        assert_eq!(w.json("cofferdam attach --list --json")[0]["status"], 7);
        w.sh("cofferdam log --json").prints(r#""event":"exited","status":7"#);
    });
}

#[test]
fn mistakes_are_explained() {
    let w = &World::ordinary();
    with_sandbox(w);
    w.sh("cofferdam exec --detach -- no-such-program").exits(127).says("command not found");
    w.sh("cofferdam exec -d -- sleep 1000; cofferdam exec -d -- sleep 1000").ok();
    w.sh("cofferdam attach").refuses("has 2 commands to join", "--list");
    w.sh("cofferdam attach 9").refuses("no process numbered 9", "--list");
    w.sh("cofferdam stop").ok();
    w.sh("cofferdam attach").refuses("is not running", "--detach");
}

#[test]
fn output_that_nobody_reads_is_bounded_and_so_are_the_commands_that_have_ended() {
    let w = &World::ordinary();
    with_sandbox(w);
    w.sh("cofferdam exec -d -- sh -c 'head -c 20M /dev/zero; echo last'").ok();
    wait_until("it has ended", || w.sh("cofferdam attach --list").ok().contains("exited 0"));
    let kept = w.sh("cofferdam attach -q").stdout;
    assert!(kept.ends_with("last\n") && (1 << 20..2 << 20).contains(&kept.len()), "{}", kept.len());

    w.sh("for _ in $(seq 20); do cofferdam attach -q $(cofferdam exec -d -- true); done").ok();
    let listed = w.json("cofferdam attach --list --json");
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (16, &6.into()));
}

#[test]
fn a_terminal_is_joined_resized_left_and_joined_again() {
    let w = &World::ordinary();
    with_sandbox(w);
    w.sh("cofferdam exec --detach --tty -- env PS1='inside$ ' bash --norc").ok();
    let screen = Screen::open(w);
    screen.enter("before=$(stty -g); cofferdam attach; test $before = $(stty -g) && echo left-$?");
    screen.expect("inside$");
    screen.tmux("resize-window -x 100 -y 30");
    screen.enter(r#"until test "$(stty size)" = "30 100"; do sleep 0.02; done; kept=$((6 * 7)); echo ready-$kept"#);
    screen.expect("ready-42");
    screen.enter(r"printf '\e]52;c;ZXZpbA==\a'; echo sleeps-$kept; sleep 1000");
    screen.expect("sleeps-42");
    screen.press(r"'C-\'");
    screen.expect("it is still running");
    screen.expect("left-0");

    screen.enter("clear; cofferdam attach -q; echo status-$?");
    wait_until("it shows what went before", || {
        let text = screen.text();
        text.contains("sleeps-42") && !text.contains("left-0")
    });
    screen.press("C-c");
    screen.expect("^C");
    screen.enter("exit $kept");
    screen.expect("status-42");
    assert_eq!(screen.tmux("list-buffers"), "", "the sandbox has reached the clipboard");
}

#[test]
fn a_question_is_answered_in_the_joined_terminal() {
    let w = &World::ordinary();
    let _internet = Internet::with_api(w);
    w.configure("[network]\nallow = ['api.test']\nask = ['POST api.test/**']");
    with_sandbox(w);
    let post = format!("{CURL} -o /dev/null -d text https://api.test/echo");
    w.sh(&format!("cofferdam exec -dt -- sh -c 'echo up; {post}; echo answered'")).ok();
    let screen = Screen::open(w);
    screen.enter("cofferdam attach -q");
    screen.expect("Ctrl-]");
    screen.press("C-]");
    screen.expect("y once");
    screen.press("y");
    screen.expect("answered");
    w.sh("cofferdam log --json").prints(r#""approved":true"#);
}
