//! Run, review, apply and undo; and what does and does not travel.

use serde_json::json;

use super::with_far_machine;
use crate::{
    agents::{DONE, KEY},
    world::{BARE_FAR, CURL, FAR, FarMachine, Internet, Models, World, each_user, quote},
};

const TOKEN: &str = "ghp_Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6";

#[test]
fn a_run_there_is_reviewed_applied_and_undone_here() {
    each_user(|w| {
        with_far_machine(w, |far, _| {
            w.commit_sample();
            let before = w.tree(".");
            let edits = "echo four >>README; rm -r src/deep; mv src lib; mkdir -p src/new; ln -s ../README src/link
                printf 'a\\0b' >src/new/binary; chmod +x src/new/binary; git add -A; git commit -qm edits; echo later >later";
            w.sh(&format!("cp -a . ../expected; cd ../expected; {edits}")).ok();

            let ran = w.run(FAR, &format!("{edits}; echo $HOME $PWD; echo warning >&2; exit 3"));

            let places = format!("{} {}", far.home.display(), w.project.display());
            ran.exits(3).prints(&places).says("warning\n");
            assert_eq!(w.tree("."), before);
            far.wait_until_clean();
            w.administer("ip link set near down");
            w.sh("cofferdam diff").prints("+four").prints("edits");
            w.sh("cofferdam log").prints("exit 3");
            w.sh("cofferdam apply --flagged").ok();
            assert_eq!(w.tree("."), w.tree("../expected"));
            assert_eq!(w.sh("git log -1 --format=%s").ok(), "edits");
            w.sh("cofferdam undo").ok();
            assert_eq!(w.tree("."), before);
        });
    });
}

#[test]
fn no_secret_or_hidden_file_goes_there_and_a_credential_is_added_here() {
    let w = &World::ordinary();
    let mut internet = Internet::with_api(w);
    let far = FarMachine::start(w, &mut internet);
    w.write(".env", format!("TOKEN={TOKEN}\n"));
    w.write("private/notes", "a hidden canary");
    w.write("public", "a public canary");
    // A local run leaves the hidden file in the snapshot's layers.
    w.run("", "true").ok();
    w.configure("files.hide = ['private']\n[credentials.forge]\nenv = 'KEY'\nallow = ['api.test']");

    let script = format!(
        "{CURL} -o /dev/null -H \"Authorization: Bearer $KEY\" https://api.test; echo MORE=1 >>.env; env >seen; echo ready; read _"
    );
    let mut job =
        w.spawn(&format!("KEY={KEY} cofferdam run {FAR} -- bash -euc {}", quote(&script)));
    job.expect_line("ready");

    assert!(internet.heard().contains(&format!("authorization=Bearer {KEY}")));
    assert!(far.holds("a public canary") && far.holds("MORE=1"));
    for secret in [KEY, TOKEN, "a hidden canary"] {
        assert!(!far.holds(secret), "{secret}");
    }
    job.send_line("done");
    job.finish().says("credential: forge at api.test").ok();
    w.sh("cofferdam apply .env").ok();
    assert_eq!(w.read(".env"), format!("TOKEN={TOKEN}\nMORE=1\n"));
    far.wait_until_clean();
}

#[test]
fn only_what_has_changed_travels_and_a_lost_cache_is_filled_again() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        w.write(".env", format!("TOKEN={TOKEN}\n"));
        w.sh("mkdir many; cd many; head -c 3000000 /dev/urandom | split -b 3000 -a 3; seq 300000 >../long").ok();
        let sums = "cat long many/* | cksum; ls many | wc -l";
        let bytes_for_a_run = || {
            let before = far.bytes_sent();
            assert_eq!(w.run(FAR, sums).ok(), w.sh(sums).ok());
            far.bytes_sent() - before
        };

        assert!(bytes_for_a_run() > 4_000_000);
        w.sh("sed -i 's/^150000$/change/' long; rm many/xaab").ok();
        let sent = bytes_for_a_run();
        assert!(sent < 60_000, "{sent}");

        far.wait_until_clean();
        w.administer("rm -r $SCRATCH/far/.local/state/cofferdam");
        assert!(bytes_for_a_run() > 4_000_000);
    });
}

#[test]
fn a_kept_sandbox_goes_on_there_or_here() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        w.commit_sample();
        w.run(
            &format!("{FAR} --name box"),
            "echo one >log; rm README; echo kept >~/note; touch ~/gone",
        )
        .ok();
        w.run("-s box", "test $USER = worker; echo two >>log; test ! -e README; rm ~/gone").ok();
        let ran =
            w.run("-s box --on local", "test $USER = tester; test ! -e ~/gone; cat log ~/note");
        assert_eq!(ran.ok(), "one\ntwo\nkept");
        w.sh("cofferdam diff").prints("+two").prints("-three");
    });
}

#[test]
fn a_machine_that_cannot_be_used_is_named_with_the_reason_and_nothing_is_left() {
    let w = &World::ordinary();
    with_far_machine(w, |_, _| {
        w.run(&format!("{FAR} --name box"), "echo work >work").ok();
        w.run("--on ssh://203.0.113.20:2223", "true")
            .refuses("Connection refused", "with no prompt");
        w.run("-s box --on ssh://stranger@far", "true")
            .refuses("Permission denied", "ssh ssh://stranger@far true");
        w.run("--on ssh://-oProxyCommand=x", "true").exits(125).says("is not a place to run");
        w.run(&format!("{FAR} --read /proc"), "true")
            .refuses("on ssh://far: cannot share /proc", "name the folders");
        w.configure("system.setup = ['true']");
        w.run(FAR, "true").refuses("set-up commands", "--image");
        assert_eq!(w.count_in_state("sandboxes"), 1);
        w.sh("cofferdam diff").prints("+work");

        // An untrusted project cannot send itself anywhere.
        w.configure("");
        w.write("cofferdam.toml", "on = 'ssh://far'");
        assert_eq!(w.run("", "echo $USER").ok(), "tester");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn twenty_sandboxes_start_at_once_on_a_machine_that_lacks_the_program() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        w.commit_sample();
        let start = |number| {
            let flags = format!("{BARE_FAR} --name box{number} --allow docs.test");
            w.start(
                &flags,
                &format!(
                    "{CURL} https://docs.test/{number} >page{number}; echo ready; read _; ls page*"
                ),
            )
        };
        let mut jobs: Vec<_> = (0..20).map(start).collect();
        for job in &mut jobs {
            job.expect_line("ready");
        }

        let program_size = std::fs::metadata(env!("CARGO_BIN_EXE_cofferdam")).unwrap().len();
        assert!((program_size..2 * program_size).contains(&far.bytes_sent()), "it is sent once");
        for (number, mut job) in jobs.into_iter().enumerate() {
            job.send_line("go on");
            assert_eq!(job.finish().ok(), format!("page{number}"));
            w.sh(&format!("cofferdam apply -s box{number}")).ok();
            assert_eq!(w.read(&format!("page{number}")), format!("hello docs.test/{number}\n"));
        }
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn claude_code_works_there_without_the_key_and_its_conversation_comes_back() {
    let w = &World::ordinary();
    let mut models = Models::start(w, KEY);
    let far = FarMachine::start(w, &mut models.internet);
    w.administer("ln -s $TOOLS/agents/bin/claude $SCRATCH/far/bin");
    w.commit_sample();
    models.script(
        "a",
        json!({ "steps": [{ "run": "sudo touch /usr/mine && echo $USER >ran.txt" }] }),
    );

    let claude = |arguments| {
        w.sh(&format!("ANTHROPIC_API_KEY={KEY} cofferdam {FAR} claude {arguments} </dev/null"))
    };
    claude("-p 'the first prompt'").exits(0).prints(DONE).says("credential: ANTHROPIC_API_KEY");

    w.sh("cofferdam diff").prints("+worker");
    models.bodies();
    claude("--continue -p again").ok();
    assert!(models.bodies().contains("the first prompt"));
    assert!(!far.holds(KEY));
    far.wait_until_clean();
}
