//! The `sudo` command: its options, streams, signals and terminal.

use rustix::process::Signal;

use crate::world::{Screen, World, each_user, wait_until};

#[test]
fn the_command_is_root_and_has_the_callers_folder_streams_and_variables() {
    each_user(|w| {
        let script = r#"test $(id -u) != 0; mkdir sub; cd sub; umask 027; ulimit -Sn 500
            echo in | KEPT=1 sudo -n GIVEN=2 sh -c 'echo $(id -un) $HOME $KEPT$GIVEN $(cat) ${PWD##*/} $(umask) $(ulimit -n)'
            test $(sudo printenv SUDO_UID) = $(id -u); test $(sudo -E printenv HOME) = $HOME
            sudo -i pwd; sudo -D /usr pwd; sudo -s echo 'a  b'; sudo -v; sudo -k; sudo -l | grep -c NOPASSWD
            printf '1\n2\n' | while read n; do sudo echo $n; done
            sudo sh -c 'exit 7' || echo $?; sudo sh -c 'kill -TERM $$' || echo $?
            sudo no-such-program || echo $?; sudo -R / true || echo $?; sudo true <&- >&-"#;
        let ran = w.run("--sudo", script);
        let expected = "root /root 12 in sub 0027 500\n/root\n/usr\na  b\n1\n1\n2\n7\n143\n1\n1";
        assert_eq!(ran.ok(), expected);
        ran.says("sudo: no-such-program: command not found").says("-R is not supported");
    });
}

#[test]
fn without_the_flag_sudo_names_it() {
    let w = &World::ordinary();
    w.run("", "sudo true").exits(1).says("start it with --sudo");
}

#[test]
fn signals_reach_the_command_and_it_does_not_outlive_sudo() {
    let w = &World::ordinary();
    let trapping = r#"exec sudo sh -c 'trap "echo caught; exit 3" TERM; echo ready; while :; do sleep 0.1; done'"#;
    let mut job = w.start("--sudo", trapping);
    job.expect_line("ready");
    job.signal(Signal::TERM);
    job.finish().exits(3).prints("caught");

    let killed = "mkfifo /tmp/pipe; sudo sh -c 'echo; exec sleep 1000' >/tmp/pipe &
        { read _; kill -KILL $!; cat; } </tmp/pipe; echo ended";
    assert_eq!(w.run("--sudo", killed).ok(), "ended");
}

#[test]
fn an_interactive_command_has_a_terminal_with_job_control() {
    let w = &World::ordinary();
    let screen = Screen::open(w);
    let wait_for_prompt = || wait_until("the prompt is back", || screen.text().ends_with("user$"));
    screen.enter("cofferdam run --sudo -- env PS1='user$ ' bash --norc");
    wait_for_prompt();
    screen.enter("sudo sh -c 'echo ready$? >/dev/tty; while read line; do echo got-$line $(stty size); done'");
    screen.expect("ready0");
    screen.press("C-z");
    screen.expect("Stopped");
    screen.enter("echo back-$?; fg");
    screen.expect("back-148");
    screen.enter("one");
    screen.expect("got-one 24 80");
    screen.press("C-c");
    wait_for_prompt();
    screen.enter("echo status=$?; clear; sudo PS1='root# ' bash --norc");
    wait_until("root's shell is up", || screen.text().ends_with("root#"));
    screen.tmux("resize-window -x 100 -y 30");
    screen
        .enter("until stty size | grep 30; do sleep 0.1; done; sh -c 'echo in$?; exec sleep 1000'");
    screen.expect("30 100\nin0");
    screen.press("C-z");
    screen.expect("Stopped");
    screen.enter("disown; exit 4");
    wait_for_prompt();
    screen.enter("echo status=$?");
    screen.expect("status=4");
}
