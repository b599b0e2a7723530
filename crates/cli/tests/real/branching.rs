//! Sandboxes that stay up, and their checkpoints and forks.

use crate::world::{Screen, World, each_user, python};

#[test]
fn a_started_sandbox_serves_several_commands_and_wakes_again() {
    each_user(|w| {
        assert_eq!(w.sh("cofferdam start --name up --env KEPT=yes --memory 128m").ok(), "up");
        w.sh("cofferdam exec -- sh -c 'echo shared >/tmp/note; sleep 1000 >/dev/null 2>&1 &'").ok();
        let mut waiting = w.spawn(
            "exec cofferdam exec -- sh -c 'echo ready; read line; echo $line >file; exit 5'",
        );
        waiting.expect_line("ready");
        assert_eq!(
            w.sh("cofferdam run -s up -- sh -c 'cat /tmp/note; pgrep -c sleep'").ok(),
            "shared\n1"
        );
        w.sh("cofferdam exec -- curl -s docs.test").says("refused: GET docs.test/");
        for _ in 0..2 {
            w.sh(&format!("cofferdam exec -- {}", python("b'x' * (1 << 30)")))
                .exits(137)
                .says("memory limit");
        }
        w.run("-s up --allow docs.test", "true").refuses("is running", "cofferdam stop");
        waiting.send_line("typed");
        waiting.finish().exits(5);

        w.sh("cofferdam stop").says("1 file changed in sandbox up").ok();
        let wake = || {
            w.spawn("cofferdam exec -- sh -c 'cat file; echo $KEPT; pgrep -c sleep; test ! -e /tmp/note'")
        };
        for job in [wake(), wake(), wake()] {
            assert_eq!(job.finish().ok(), "typed\nyes\n0");
        }
        w.sh("cofferdam ls").prints("running").ok();
        w.sh("cofferdam discard").ok();
        assert_eq!(w.count_in_state("sandboxes"), 0);
    });
}

#[test]
fn each_exec_has_its_own_terminal_and_does_not_notice_a_freeze() {
    let w = World::ordinary();
    w.sh("cofferdam start").ok();
    let screen = Screen::open(&w);
    screen.enter("cofferdam exec -- bash --norc -i");
    screen.expect("bash-5");
    screen.enter("sh -c 'tty; read line; echo got-$line'");
    screen.expect("/dev/pts/0");
    w.sh("for _ in $(seq 10); do cofferdam diff; done").ok();
    screen.enter("typed");
    assert!(!screen.expect("got-typed").contains("Stopped"));
    w.sh("cofferdam stop").ok();
}

#[test]
fn rewind_goes_back_to_a_checkpoint_and_stops_the_processes() {
    each_user(|w| {
        w.commit_sample();
        let exec =
            |script: &str| w.sh(&format!("cofferdam exec -s work -- bash -ec '{script}'")).ok();
        w.run("--name work", "echo first >file; rm -r src; mkdir src").ok();
        w.sh("cofferdam checkpoint stopped").ok();
        // This descriptor stays open across the checkpoint.
        exec(
            "mkfifo /tmp/go; rm README; (exec 3>>file; echo second >&3; echo >/tmp/go; cat /tmp/go >&3; exec sleep 1000) >/dev/null 2>&1 & cat /tmp/go",
        );
        w.sh("cofferdam checkpoint running").ok();
        exec("echo third >/tmp/go; until grep -q third file; do sleep 0.01; done");

        w.sh("cofferdam rewind nowhere").refuses("no checkpoint named nowhere", "stopped, running");
        w.sh("cofferdam rewind running; cofferdam ls").prints("stopped").ok();
        assert_eq!(
            exec("cat file; ls . src | xargs; ! pgrep sleep"),
            "first\nsecond\n.: file src src:"
        );
        w.sh("cofferdam rewind stopped").ok();
        assert_eq!(exec("cat file; ls . src | xargs"), "first\n.: README file src src:");
        w.sh("cofferdam discard").ok();
        assert_eq!(w.count_in_state("layers"), 1);
    });
}

#[test]
fn forks_go_their_own_ways_and_copy_nothing_of_the_project() {
    each_user(|w| {
        w.commit_sample();
        w.run("--name trunk", "echo trunk >file").ok();
        w.sh("cofferdam fork -s trunk left; cofferdam fork -s trunk right").ok();
        w.sh("cofferdam fork -s trunk left").refuses("already has a sandbox named left", "discard");
        for name in ["left", "right"] {
            w.run(&format!("-s {name}"), &format!("echo {name} >>file")).ok();
        }
        assert_eq!(w.sh(&format!("find {} -name README | wc -l", w.state().display())).ok(), "1");
        w.sh("cofferdam discard -s trunk; cofferdam discard -s left; cofferdam apply").ok();
        assert_eq!(w.read("file"), "trunk\nright\n");
    });
}

#[test]
fn a_fork_gets_a_copy_of_the_home_whatever_it_holds() {
    each_user(|w| {
        w.commit_sample();
        w.write("../secret", "canary");
        let fill = "cd; mkdir shut; echo kept >shut/file; ln -s secret link; mkfifo pipe; chmod 0 shut/file shut";
        w.run("--name first", fill).ok();
        w.sh("cofferdam fork second").ok();
        let check =
            "cd; chmod -R u+rX shut; cat shut/file; readlink link; test ! -e link -a ! -e pipe";
        assert_eq!(w.run("-s second", check).ok(), "kept\nsecret");
        assert_eq!(w.run("-s first", "chmod u+x ~/shut; stat -c %a ~/shut/file").ok(), "0");
    });
}
