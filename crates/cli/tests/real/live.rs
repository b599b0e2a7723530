//! `--live`: what crosses, what waits, and what the user hears of it.

use crate::world::{LiveShell, World, each_user, python, wait_until};

const TOKEN: &str = "Zq8vK2mW9xT4bN7cR1pL5sD3fG6hJ0aY";

fn wait_on_host(w: &World, path: &str, expected: &str) {
    let read = || std::fs::read_to_string(w.project.join(path)).unwrap_or_default();
    wait_until(&format!("the host has {expected:?} in {path}"), || read() == expected);
}

/// Returns the id of the one question that waits.
fn question(w: &World) -> String {
    let questions = w.json("cofferdam approve --json");
    let [question] = &questions.as_array().unwrap()[..] else { panic!("{questions}") };
    question["id"].as_str().unwrap().to_owned()
}

#[test]
fn edits_and_commits_cross_both_ways_as_they_happen() {
    each_user(|w| {
        w.commit_sample();
        let mut agent = LiveShell::with_flags(w, "");
        agent.sh("mv src/deep src/moved; rm src/main.txt; ln -s README link; echo agent >>README");
        wait_on_host(w, "README", "one\ntwo\nthree\nagent\n");
        w.sh("mkdir -p docs/new; echo host >docs/draft; mv docs/draft docs/new/page; chmod +x docs/new/page").ok();
        agent.wait_for("test -x docs/new/page && cat docs/new/page", "host");

        agent.sh("git add -A; git commit -qm first; git commit -q --amend -m agent");
        wait_until("the commit is on the host", || {
            w.sh("git log --format=%s").ok() == "agent\nsample"
        });
        w.sh("git commit -q --allow-empty -m host").ok();
        agent.wait_for("git log --format=%s; git status --short", "host\nagent\nsample");

        agent.finish().exits(0).says("went to the project").says("cofferdam undo");
        assert_eq!(
            w.sh("git status --short; cat link src/moved/lib.txt; ls src").ok(),
            "one\ntwo\nthree\nagent\nlib\nmoved"
        );
        assert_eq!(w.count_in_state("sandboxes"), 0);
        w.sh("cofferdam log").prints("README");
    });
}

#[test]
fn flagged_and_ignored_files_wait_and_so_do_the_files_that_they_name() {
    let w = &World::ordinary();
    w.write(".gitignore", "out/\n");
    w.write("later.js", "harmless\n");
    w.commit_sample();
    let mut agent = LiveShell::start(w);
    agent.sh(r#"mkdir out; echo built >out/app; ln -s /etc/passwd leak; echo '{"scripts":{"postinstall":"node setup.js"}}' >package.json"#);
    agent.settle();
    agent.sh("echo anything >setup.js; echo plain >plain; git add -A; git commit -qm all");
    agent.settle();
    // A hook that the user adds in the middle of the run counts from then on.
    w.sh("printf '#!/bin/sh\nnode later.js\n' >.git/hooks/post-commit; chmod +x .git/hooks/post-commit").ok();
    agent.sh("echo changed >later.js");
    let waiting = agent.settle();
    for path in ["leak", "package.json", "setup.js", "later.js"] {
        assert!(waiting.contains(path), "{waiting}");
    }
    assert_eq!(w.sh("git status --short; git log --format=%s").ok(), "?? plain\nsample");
    assert!(!w.has("out"));
    let log = w.sh("cofferdam log");
    log.prints("leak waits for review: a link that leaves the project");
    log.prints("out stays in the sandbox").prints("commits wait for review");

    // What the user applies during the run is undone with it.
    w.sh("cofferdam apply --flagged").ok();
    agent.finish().exits(0);
    w.sh("cofferdam undo").ok();
    assert_eq!(w.sh("git status --short; git log --format=%s").ok(), "sample");
}

#[test]
fn a_half_written_file_never_crosses_and_is_never_replaced() {
    each_user(|w| {
        w.commit_sample();
        let mut agent = LiveShell::start(w);
        let mut editor =
            w.spawn("exec 3>from-host; echo half >&3; echo open; read _; echo whole >&3");
        editor.expect_line("open");
        agent.sh("exec 3>from-agent 4>>README; echo half >&3");
        w.sh("sed -i s/one/host/ README").ok();
        agent.settle();
        assert!(!w.has("from-agent"));
        assert_eq!(agent.sh("test ! -e from-host && head -1 README"), "one");

        agent.sh("echo whole >&3; echo agent >&4; exec 3>&- 4>&-");
        editor.send_line("");
        wait_on_host(w, "from-agent", "half\nwhole\n");
        wait_on_host(w, "README", "host\ntwo\nthree\nagent\n");
        agent.wait_for("cat from-host", "half\nwhole");

        // The end of the run kills this writer, which does not make its file whole.
        agent.sh("exec 3>unfinished; echo half >&3; sleep 1000 >/dev/null 2>&1 & exec 3>&-");
        agent.finish().exits(0);
        assert!(!w.has("unfinished"));
    });
}

#[test]
fn edits_on_both_sides_merge_or_both_are_kept() {
    let w = &World::ordinary();
    w.commit_sample();
    let mut agent = LiveShell::start(w);
    agent.unwatched(|agent| {
        agent.sh("sed -i s/one/agent/ README; echo agent >src/main.txt; echo agent >other");
        w.sh("sed -i s/three/host/ README; echo host >src/main.txt").ok();
    });
    assert!(agent.settle().contains("src/main.txt"));
    assert_eq!(w.sh("cat README src/main.txt other").ok(), "agent\ntwo\nhost\nhost\nagent");
    assert_eq!(agent.sh("cat README src/main.txt"), "agent\ntwo\nhost\nagent");
    w.sh("cofferdam log").prints("src/main.txt was changed on both sides");

    // The conflict ends when the user takes their edit back.
    w.write("src/main.txt", "main\n");
    wait_on_host(w, "src/main.txt", "agent\n");
    agent.finish().exits(0);
}

#[test]
fn a_secret_that_is_saved_on_the_host_goes_in_masked_and_comes_out_real() {
    each_user(|w| {
        w.write(".gitignore", ".env\n");
        w.commit_sample();
        w.configure("[files]\nhide = ['private']\n");
        let mut agent = LiveShell::start(w);
        w.sh(&format!(
            "echo API_TOKEN={TOKEN} >.env; printf 'first\n1\n2\nuse {TOKEN}\n' >notes; cp .env .env.swp; echo hidden >private"
        ))
        .ok();
        agent.settle();
        let seen = agent.sh("test ! -e private && test ! -e .env.swp && cat .env notes");
        assert!(
            seen.starts_with("API_TOKEN=") && seen.contains("use ") && !seen.contains(TOKEN),
            "{seen}"
        );

        agent.sh("sed -i s/first/agent/ notes");
        wait_on_host(w, "notes", &format!("agent\n1\n2\nuse {TOKEN}\n"));
        agent.sh("rm notes; echo DEBUG=1 >>.env; echo mine >private");
        agent.settle();
        assert_eq!(
            w.sh("cat .env private; head -1 notes").ok(),
            format!("API_TOKEN={TOKEN}\nhidden\nagent")
        );
        w.sh("cofferdam log")
            .prints("notes waits for review: it would replace or remove")
            .prints(".env waits");
        agent.finish().exits(0);
        w.assert_not_in_state(TOKEN);

        w.sh("cofferdam undo").ok();
        assert_eq!(w.read("notes"), format!("first\n1\n2\nuse {TOKEN}\n"));
        w.assert_not_in_state(TOKEN);
    });
}

#[test]
fn one_undo_reverses_the_run_and_keeps_the_users_edits() {
    each_user(|w| {
        w.commit_sample();
        let mut agent = LiveShell::start(w);
        agent.sh("sed -i s/one/ONE/ README; rm -r src/deep; mkdir new; echo agent | tee new/a >new/b; git add -A; git commit -qm agent");
        agent.settle();
        w.sh("sed -i s/two/mine/ README; echo mine >>new/a; echo mine >own").ok();
        agent.settle();
        agent.sh("echo agent >>README; echo agent >own; git switch -qc feature");
        agent.finish().exits(0);
        w.sh("test $(git branch --show-current) = feature; echo last >>README").ok();

        w.sh("cofferdam discard; cofferdam undo").exits(0).says("undid the live run");
        let state =
            w.sh("cat README own new/*; git branch; git log --format=%s; git status --short").ok();
        assert_eq!(
            state,
            "one\nmine\nthree\nlast\nmine\nmine\n* main\nsample\n M README\n?? new/\n?? own"
        );
        w.sh("cofferdam diff").prints("+ONE").prints("new/b");
        w.sh("cofferdam undo").exits(125).says("no apply to undo");

        // The sandbox that has the work is not live, so to look at it applies nothing.
        w.run("-s box", "test -e new/b").ok();
        assert!(!w.has("new/b"));
    });
}

#[test]
fn a_mass_deletion_waits_for_approval_even_in_pieces() {
    let w = &World::ordinary();
    w.sh("mkdir many; for n in $(seq 30); do echo $n >many/$n; done").ok();
    w.commit_sample();
    let count = || w.sh("ls many | wc -l").ok();
    let mut agent = LiveShell::start(w);
    // It may delete any number of files that it made itself.
    agent.sh("mkdir own; for n in $(seq 25); do echo $n >own/$n; done");
    agent.settle();
    for script in ["rm -r own", "rm many/{1..9}", "rm many/{10..18}", "rm many/{19..21}"] {
        agent.sh(script);
        agent.settle();
    }
    assert!(!w.has("own"));
    assert_eq!(count(), "12");
    w.sh(&format!("cofferdam deny {}", question(w))).ok();
    agent.sh("rm many/22");
    agent.settle();
    assert_eq!(count(), "12");

    // An answer covers only the files that were asked about.
    w.sh(&format!("cofferdam approve {}", question(w))).ok();
    wait_until("the approved file is deleted", || !w.has("many/22"));
    agent.settle();
    assert_eq!(count(), "11");
    agent.finish().exits(0).says("mass deletion");
    w.run("-s box", "true").ok();
    assert_eq!(count(), "11");
}

#[test]
fn a_branch_switch_on_the_host_is_followed() {
    let w = &World::ordinary();
    w.commit_sample();
    w.sh("git switch -qc other; git rm -qr src; echo other >src; git add -A; git commit -qm other; git switch -q main").ok();
    let mut agent = LiveShell::start(w);
    agent.sh("echo agent >new");
    agent.settle();
    w.sh("git switch -q other").ok();
    agent
        .wait_for("git branch --show-current; cat src; git status --short", "other\nother\n?? new");
    agent.sh("git add -A; git commit -qm agent");
    agent.settle();
    w.sh("git switch -q main").ok();
    agent.wait_for("git branch --show-current; cat src/main.txt; git status --short", "main\nmain");
    assert_eq!(agent.settle(), "");
    agent.finish().exits(0);
    assert_eq!(w.sh("git log --format=%s other").ok(), "agent\nother\nsample");
    w.sh("cofferdam undo").ok();
    assert_eq!(w.sh("git log --format=%s other; git status --short").ok(), "other\nsample");
}

#[test]
fn a_link_that_the_sandbox_made_does_not_lead_the_hosts_edits_astray() {
    let w = &World::ordinary();
    w.commit_sample();
    w.write("../outside/main.txt", "outside\n");
    let mut agent = LiveShell::start(w);
    agent.sh("rm -r src; ln -s ../outside src");
    agent.settle();
    w.sh("echo host >src/main.txt; echo host >src/new; echo host >README").ok();
    agent.wait_for("cat README", "host");
    agent.finish().exits(0);
    assert_eq!(w.sh("cat ../outside/* src/main.txt src/new").ok(), "outside\nhost\nhost");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn nothing_is_missed_when_the_watchers_queue_overflows() {
    let w = &World::ordinary();
    w.commit_sample();
    let limit: usize = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    // The kernel joins equal events in a row, so two files take turns.
    let flood = python(&format!(
        "import os; [os.utime(['README', 'src/main.txt'][n % 2]) for n in range({limit} + 9)]"
    ));
    let mut agent = LiveShell::start(w);
    agent.unwatched(|agent| {
        agent.sh(&format!("{flood}; mkdir a; echo agent >a/file; rm src/deep/lib.txt"));
        w.sh(&format!("{flood}; mkdir h; echo host >h/file; rm src/main.txt")).ok();
    });
    wait_on_host(w, "a/file", "agent\n");
    agent.wait_for("cat h/file; ls src", "host\ndeep");
    assert!(!w.has("src/deep/lib.txt"));
    // The folders that appeared unseen are watched too.
    agent.sh("echo again >a/file");
    wait_on_host(w, "a/file", "again\n");
    agent.finish().exits(0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_watcher_inside_sees_the_hosts_edit_and_an_idle_run_sleeps() {
    let w = &World::ordinary();
    w.commit_sample();
    let mut agent = LiveShell::start(w);
    let watcher = "import ctypes, os; c = ctypes.CDLL(None); fd = c.inotify_init(); c.inotify_add_watch(fd, b'src', 0x88); \
        open('/tmp/watching', 'w'); next(1 for _ in iter(int, 1) if b'main.txt' in os.read(fd, 4096)); open('/tmp/seen', 'w')";
    agent.sh(&format!("{} >/dev/null & true", python(watcher)));
    agent.wait_for("ls /tmp/watching", "/tmp/watching");
    w.write("src/main.txt", "host\n");
    agent.wait_for("ls /tmp/seen", "/tmp/seen");
    agent.sh("echo agent >README");
    agent.settle();

    // No echo goes round: the thread waits in `poll`, and with no time-out.
    let current_call = format!("/proc/{}/syscall", agent.live_thread());
    let ppoll = if cfg!(target_arch = "x86_64") { "271" } else { "73" };
    wait_until("the thread sleeps for good", || {
        let call = std::fs::read_to_string(&current_call).unwrap();
        let words: Vec<_> = call.split(' ').collect();
        words[0] == ppoll && words[3] == "0x0"
    });
    let log = w.sh("cofferdam log --json").ok();
    assert_eq!(log.matches(r#""crossed""#).count(), 2, "{log}");
    agent.finish().exits(0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn two_live_sandboxes_see_each_other_and_are_undone_one_at_a_time() {
    let w = &World::ordinary();
    w.commit_sample();
    let mut first = LiveShell::start(w);
    let mut second = LiveShell::with_flags(w, "--name second");
    first.sh("sed -i s/one/first/ README");
    second.wait_for("head -1 README", "first");
    second.sh("sed -i s/three/second/ README");
    first.wait_for("tail -1 README", "second");

    w.sh("cofferdam undo").ok();
    assert_eq!(w.read("README"), "first\ntwo\nthree\n");
    second.wait_for("tail -1 README", "three");
    first.finish().exits(0);
    second.finish().exits(0);
    w.sh("cofferdam undo").ok();
    assert_eq!(w.read("README"), "one\ntwo\nthree\n");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_fork_a_rewind_and_other_commands_leave_the_host_alone() {
    let w = &World::ordinary();
    w.commit_sample();
    w.configure("[files]\nlive = true\n");
    w.sh("cofferdam explain").prints("as they happen");
    w.sh("cofferdam start --name box; cofferdam checkpoint clean; cofferdam exec -- sh -c 'echo agent >README'").ok();
    assert_eq!(w.read("README"), "agent\n");
    w.sh("cofferdam fork trial; cofferdam rewind -s box clean").ok();
    w.run("-s trial", "echo trial >README").ok();
    w.run("-s box", "grep -q one README; echo rewound >other").ok();
    w.sh("cofferdam sync -s box; cofferdam doctor || true").ok();
    assert_eq!(w.sh("cat README; git status --short").ok(), "agent\n M README");

    // With the flag it is live again, and first catches up both ways.
    w.write("own", "host\n");
    assert_eq!(w.run("-s box --live", "cat own").ok(), "host");
    assert_eq!(w.read("other"), "rewound\n");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_second_project_and_a_linked_worktree_are_live_too() {
    each_user(|w| {
        w.commit_sample();
        w.sh("git worktree add -q ../second").ok();
        w.sh("mkdir ../lib; echo one >../lib/file").ok();
        let mut agent = LiveShell::with_flags(w, "--name box --with ../lib");
        agent.sh("echo agent >>../lib/file");
        wait_on_host(w, "../lib/file", "one\nagent\n");
        w.sh("echo host >>../lib/file").ok();
        agent.wait_for("tail -1 ../lib/file", "host");
        agent.sh("echo agent >README");
        agent.finish().exits(0);
        w.sh("cofferdam undo").ok();
        assert_eq!(w.sh("cat ../lib/file; git status --short").ok(), "one\nhost");

        w.sh("cd ../second; cofferdam start --live; cofferdam exec -- sh -c 'echo agent >new; git add new; git commit -qm agent'").ok();
        let log = w.sh("cd ../second; git commit -q --allow-empty -m host; cofferdam exec -- git log --format=%s; cofferdam stop");
        assert_eq!(log.ok(), "host\nagent\nsample");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_file_that_cannot_cross_does_not_stop_the_others() {
    let w = &World::ordinary();
    w.commit_sample();
    let mut agent = LiveShell::with_flags(w, "--name box --disk 64MiB");
    w.administer("chown root src/deep");
    agent.sh("echo agent | tee src/deep/new >other; head -c 30M /dev/urandom >a; ln a b; ln a c");
    wait_on_host(w, "other", "agent\n");
    wait_until("the user is told", || {
        w.sh("cofferdam log").ok().contains("did not cross: cannot write src/deep/new")
    });
    agent.finish().exits(0);
    assert_eq!(w.sh("ls | xargs").ok(), "README a b other src");
    w.sh("cofferdam log").prints("than its disk limit");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn at_the_limit_on_watches_it_says_so_and_scans() {
    let w = &World::ordinary();
    w.commit_sample();
    // Each user namespace has a limit of its own, so the machine's stays as it is.
    let mut run = w.spawn(
        "exec unshare --map-current-user --keep-caps sh -c 'echo 2 >/proc/sys/user/max_inotify_watches; \
         exec setpriv --ambient-caps=-all --inh-caps=-all cofferdam run --live -- sh -c \
         \"echo started; until grep -q host src/deep/lib.txt; do sleep 0.1; done; echo agent >src/main.txt; read _ || true\"'",
    );
    run.expect_line("started");
    w.write("src/deep/lib.txt", "host\n");
    wait_on_host(w, "src/main.txt", "agent\n");
    run.finish().exits(0).says("too many folders to watch");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_undo_that_is_killed_loses_nothing() {
    let w = &World::ordinary();
    w.put_home_on_own_disk();
    w.sh("echo one >README; git init -q; git add -A; git commit -qm sample").ok();
    let work =
        "echo agent >>README; mkdir new; echo agent >new/file; git add -A; git commit -qm agent";
    for call in ["rename", "renameat", "syncfs"] {
        for nth in 1.. {
            w.run("--live", work).ok();
            w.sh("echo mine >>README").ok();
            let kill = format!(
                "strace -o /dev/null -e trace=?{call} -e inject=?{call}:signal=KILL:when={nth}"
            );
            let status = w.sh(&format!("{kill} cofferdam undo")).status;
            // This finishes the undo, or makes it if the first had not begun.
            w.sh("cofferdam undo");
            let state = w.sh("cat README; git log --format=%s; git status --short").ok();
            assert_eq!(state, "one\nmine\nsample\n M README", "{call} {nth}");
            let each = "for name in $(ls ~/.local/state/cofferdam/projects/*/sandboxes)";
            let offered = w.sh(&format!("{each}; do cofferdam diff -s $name || true; cofferdam discard -s $name || true; done"));
            offered.prints("+++ b/new/file");
            w.sh("git checkout -q README").ok();
            if status == 0 {
                break;
            }
            assert_eq!(status, 137);
        }
    }
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn both_sides_at_full_speed_end_up_alike() {
    each_user(|w| {
        w.commit_sample();
        let churn = |side: &str| {
            format!(
                "for n in $(seq 150); do mkdir -p {side}/$((n % 7)); seq $n >{side}/draft; mv {side}/draft {side}/$((n % 7))/file; \
                 echo $n >>{side}.log; if ((n % 40 == 0)); then mv {side}/1 {side}/old$n; rm -r {side}/2; fi; sleep 0.005; done"
            )
        };
        let mut agent = LiveShell::start(w);
        let user = w.spawn(&churn("user"));
        agent.sh(&churn("agent"));
        user.finish().ok();
        wait_until("nothing waits", || agent.settle().is_empty());
        let list = "find . -name .git -prune -o -type f -exec cksum {} + | sort";
        agent.wait_for(list, &w.sh(list).ok());
        assert_eq!(w.sh("cat agent.log user.log | wc -l").ok(), "300");
        agent.finish().exits(0);
        w.sh("cofferdam undo").ok();
        assert_eq!(w.sh("ls | xargs").ok(), "README src user user.log");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_apply_after_the_run_is_undone_first() {
    let w = &World::ordinary();
    w.commit_sample();
    w.run("--live", "echo plain >plain; echo flagged >.envrc").ok();
    w.sh("cofferdam apply .envrc; cofferdam undo").exits(0).says("reverses the live run");
    assert_eq!(w.sh("git status --short").ok(), "?? plain");
    w.sh("cofferdam undo").ok();
    assert_eq!(w.sh("git status --short").ok(), "");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn commits_on_both_sides_are_merged_and_a_stash_stays_inside() {
    let w = &World::ordinary();
    w.commit_sample();
    let mut agent = LiveShell::start(w);
    agent.unwatched(|agent| {
        agent.sh("echo agent >a; git add a; git commit -qm agent; git tag v1");
        w.sh("echo host >h; git add h; git commit -qm host").ok();
    });
    agent.settle();
    let state = "git rev-parse HEAD v1; git ls-files; git status --short";
    assert_eq!(agent.sh(state), w.sh(state).ok());
    w.sh("git log --format=%s").prints("agent\n").prints("host\n").prints("Merge the host's main");

    agent.sh("echo draft >>a; git stash -q");
    agent.finish().exits(0);
    assert_eq!(w.sh("git stash list; cat a").ok(), "agent");
    w.sh("cofferdam diff; cofferdam apply; git stash show -p").prints("+draft");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn markers_show_a_conflict_and_a_key_stays_out() {
    let w = &World::ordinary();
    w.commit_sample();
    let mut agent = LiveShell::start(w);
    agent.unwatched(|agent| {
        agent.sh("echo agent >README");
        w.sh("echo host >README; openssl genpkey -algorithm ed25519 -out deploy.pem").ok();
    });
    agent.settle();
    agent.sh("test ! -e deploy.pem");
    w.sh("cofferdam log").prints("deploy.pem does not go into the sandbox");
    w.sh("cofferdam sync --markers").exits(1);
    assert_eq!(agent.settle(), "");
    w.sh("cat README").prints("<<<<<<<").prints("agent\n").prints("host\n");
    agent.finish().exits(0);
}
