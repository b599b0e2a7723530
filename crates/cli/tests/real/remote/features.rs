//! The commands and options that work there as they do here.

use super::with_far_machine;
use crate::world::{
    CURL, FAR, LiveShell, REPOSITORY, Screen, TestImage, World, each_user, python, wait_until,
};

#[test]
fn exec_diff_sync_and_checkpoints_work_while_it_runs() {
    each_user(|w| {
        with_far_machine(w, |_, _| {
            w.commit_sample();
            w.sh(&format!("cofferdam start {FAR} --name box")).ok();
            let exec = |command: &str| w.sh(&format!("cofferdam exec -q -s box -- {command}"));
            assert_eq!(w.sh("seq 200000 | cofferdam exec -q -- tac | head -1").ok(), "200000");
            exec("no-such-program")
                .exits(127)
                .says("on ssh://far: no-such-program: command not found");
            exec("sed -i s/one/inside/ README").ok();
            w.sh("cofferdam diff").prints("+inside");
            w.sh("cofferdam ls").prints("ssh://far");

            w.sh("sed -i s/three/outside/ README; git rm -qr src/deep; git commit -qam outside; cofferdam sync").ok();
            assert_eq!(exec("cat README").ok(), "inside\ntwo\noutside");
            assert_eq!(exec("sh -c 'ls src; git log -1 --format=%s'").ok(), "main.txt\noutside");

            w.sh("cofferdam checkpoint good").ok();
            exec("rm README").ok();
            w.sh("cofferdam stop; cofferdam rewind good; cofferdam diff; cofferdam apply").ok();
            assert_eq!(w.read("README"), "inside\ntwo\noutside\n");
        });
    });
}

#[test]
fn a_detached_command_is_attached_to_after_a_cut_and_a_folder_follows_it() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        w.sh(&format!("cofferdam start {FAR} --name box")).ok();
        w.sh("cofferdam exec --detach --tty -- sh -c 'echo before; echo made >made; read word; echo got-$word; exit 7'").ok();
        let _follower = w.spawn("exec cofferdam export --follow ../copy");
        wait_until("the copy has the file", || w.has("../copy/made"));

        far.cut();
        far.mend();

        w.sh("echo after | cofferdam attach").exits(7).prints("before").prints("got-after");
        w.sh("cofferdam stop").ok();
    });
}

#[test]
fn the_python_package_drives_a_sandbox_there() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        let program = "from cofferdam import Sandbox
with Sandbox('.', on='ssh://far') as box:
    box.write('note', 'written')
    print(box.run('cat note; echo \" by $USER\"').stdout, end='')
    box.run('(sleep 0.2; echo late; touch /tmp/alive) &')
    assert box.run('until test -e /tmp/alive; do sleep 0.05; done', timeout=60).ok
    with box.fork() as fork:
        print(fork.read('note'), fork.run('sleep 1000', timeout=0.2).timed_out)
        fork.discard()
    box.apply(box.diff())";
        w.administer(&format!("cp -r {REPOSITORY}/python $SCRATCH"));
        w.sh(&format!("PYTHONPATH=$SCRATCH/python {}", python(program)))
            .prints("written by worker")
            .prints("True");
        assert_eq!(w.read("note"), "written");
    });
}

#[test]
fn rules_approvals_and_ports_are_those_of_this_machine() {
    let w = &World::ordinary();
    with_far_machine(w, |_, internet| {
        w.write("page", "a page");
        w.configure("network.ask = ['POST docs.test/**']");
        let mut host_server = w.spawn("exec python3 -u -m http.server 4000 --bind 127.0.0.1");
        host_server.line();
        let flags = format!("{FAR} --name box --publish 3000");
        let mut server = w.start(&flags, "exec python3 -u -m http.server 3000 --bind 127.0.0.1");
        server.line();
        let curl = |what: &str| format!("cofferdam exec -- {CURL} {what}");

        assert_eq!(w.sh("curl -s localhost:3000/page").ok(), "a page");
        w.sh(&curl("https://evil.test")).exits(22).says("evil.test");
        w.sh(&curl("localhost:4000/page")).exits(7);
        assert!(!internet.heard().contains("evil.test"));
        w.sh("cofferdam log").prints("/usr/bin/curl");
        w.sh("cofferdam allow docs.test --reach 4000").ok();
        assert_eq!(w.sh(&curl("https://docs.test/a")).ok(), "hello docs.test/a");
        assert_eq!(w.sh(&curl("localhost:4000/page")).ok(), "a page");

        let held = w.spawn(&curl("-d approved https://docs.test/form"));
        wait_until("a request waits", || !w.json("cofferdam approve --json")[0].is_null());
        w.sh(&format!("cofferdam approve {}", w.json("cofferdam approve --json")[0]["id"])).ok();
        assert_eq!(held.finish().ok(), "approved");
        w.sh("cofferdam stop").ok();
    });
}

#[test]
fn a_terminal_follows_the_window_and_its_keys() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        let screen = Screen::open(w);
        screen.enter(&format!("cofferdam run {FAR} -- bash --norc"));
        screen.expect("bash-");
        screen.enter("echo $(tty) $(stty size)");
        screen.expect("/dev/pts/0 24 80");
        screen.tmux("resize-window -x 100 -y 30");
        screen.enter(
            "until stty size | grep 30; do sleep 0.1; done; sh -c 'echo in$?; exec sleep 1000'",
        );
        screen.expect("in0");
        screen.press("C-c");
        screen.enter("exit");
        screen.expect("no files changed");
        screen.enter("echo status=$?");
        screen.expect("status=130");
    });
}

#[test]
fn live_mode_carries_edits_and_commits_both_ways_and_holds_what_is_flagged() {
    each_user(|w| {
        with_far_machine(w, |_, _| {
            w.commit_sample();
            let mut shell = LiveShell::with_flags(w, &format!("{FAR} --name box"));

            shell.sh("sed -i s/one/inside/ README; echo 'echo hello' >.envrc");
            wait_until("the edit is here", || w.read("README").starts_with("inside"));
            w.sh("sed -i s/three/outside/ README; mkdir new; echo mine >new/file; rm -r src/deep")
                .ok();
            shell.wait_for("cat README new/file; ls src", "inside\ntwo\noutside\nmine\nmain.txt");
            w.sh("git add new; git commit -qm outside").ok();
            shell.wait_for("git log -1 --format=%s", "outside");
            shell.sh("echo last >last; git add last; git commit -qm inside");
            wait_until("the commit is here", || w.sh("git log -1 --format=%s").ok() == "inside");
            shell.finish().ok();

            assert!(!w.has(".envrc") && !w.has("src/deep"));
            w.sh("cofferdam undo").ok();
            assert_eq!(w.read("README"), "one\ntwo\noutside\n");
            assert!(!w.has("last") && w.has("new/file"));
        });
    });
}

#[test]
fn further_projects_worktrees_images_and_limits_work_there() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        w.commit_sample();
        w.write("../library/code", "old\n");
        TestImage::shell().write_layout(&w.home.join("image"));
        let script = "echo new >../library/code; test ! -e /usr/bin/git";
        w.run(&format!("{FAR} --apply --with ../library --image oci:../image"), script).ok();
        assert_eq!(w.read("../library/code"), "new\n");

        let commit = "git commit -q --allow-empty -m there";
        w.sh(&format!(
            "git worktree add -q ../tree; cd ../tree; cofferdam run {FAR} --apply -- {commit}"
        ))
        .ok();
        assert_eq!(w.sh("git log -1 --format=%s tree").ok(), "there");

        w.run(&format!("{FAR} --time 1s"), "sleep 1000").exits(124);
        w.run(
            &format!("{FAR} --processes 20"),
            "exec sh -c 'for n in $(seq 30); do sleep 1000 & done'",
        )
        .says("processes");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn what_sudo_changes_there_is_kept_with_the_sandbox() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        w.run(
            &format!("{FAR} --sudo --name box"),
            "sudo sh -c 'echo kept >/usr/mine; rm /usr/bin/tac'",
        )
        .ok();
        assert_eq!(w.run("-s box", "test ! -e /usr/bin/tac; cat /usr/mine").ok(), "kept");
        w.run(&format!("{FAR} --sudo"), "test ! -e /usr/mine").ok();
    });
}

#[test]
fn a_machine_with_no_user_namespaces_can_use_one_that_has_them() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        let without_namespaces = |command: &str| {
            let limit = "echo 0 >/proc/sys/user/max_user_namespaces";
            w.sh(&format!("unshare -c --keep-caps sh -c '{limit}; exec setpriv --inh-caps=-all --ambient-caps=-all cofferdam {command}'"))
        };
        without_namespaces("run -- true").exits(125);
        without_namespaces(&format!("explain {FAR}")).prints("runs on ssh://far");
        without_namespaces(&format!("run {FAR} --apply -- touch made")).ok();
        assert!(w.has("made"));
    });
}
