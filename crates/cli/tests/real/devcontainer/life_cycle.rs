//! When a dev container's life-cycle commands run, and what becomes of one that fails.

use super::{FILE, ON_IMAGE, image, write_image};
use crate::world::{REPOSITORY, World, python, wait_until};

#[test]
fn each_command_runs_at_its_time() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write("web/README", "");
    // The two parts of the object wait for each other, so they end only if they run side by side.
    w.write(
        FILE,
        r#"{"workspaceFolder": "/workspaces/project/web", "waitFor": "postAttachCommand",
            "initializeCommand": "touch initialized",
            "onCreateCommand": "echo create as $(id -u) >>log",
            "updateContentCommand": ["touch", "$no shell"],
            "postCreateCommand": {"a": "touch a; until test -e b; do sleep .01; done",
                "b": "touch b; until test -e a; do sleep .01; done; echo both >>log"},
            "postStartCommand": "echo start >>log", "postAttachCommand": "echo attach >>log"}"#,
    );
    let first = w.run(&format!("{ON_IMAGE} --name work"), "cat web/log; ls web/*shell");
    assert_eq!(first.ok(), "create as 0\nboth\nstart\nattach\nweb/$no shell");
    assert!(!w.has("initialized") && !w.has("web/log"));

    // A kept sandbox goes by the file that it was made with, and so does its fork.
    w.write(FILE, "{}");
    w.sh("cofferdam fork -s work copy").ok();
    for name in ["work", "copy"] {
        let again = w.run(&format!("-s {name}"), "cat web/log");
        assert_eq!(again.ok(), "create as 0\nboth\nstart\nattach\nstart\nattach");
    }
    let explained = w.sh("cofferdam explain -s work");
    explained.prints("runs postStartCommand: echo start").ok();
    assert!(!explained.stdout.contains("onCreateCommand"), "{explained:?}");
    w.sh("cofferdam log -s work").prints("echo create as").prints("not obeyed: initializeCommand");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_command_that_fails_is_reported_and_tried_again_at_the_next_start() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write(
        FILE,
        r#"{"remoteUser": "dev", "onCreateCommand": "echo create >>log",
            "postCreateCommand": "printf '\\033[2Jtrying\\n'; test -e fixed || { exec 3<>/dev/tcp/docs.test/80; printf 'GET / HTTP/1.0\\r\\nHost: docs.test\\r\\n\\r\\n' >&3; grep -q 'HTTP/1.. 200' <&3; }",
            "postStartCommand": "echo start >>log"}"#,
    );
    let failed = w.run(&format!("{ON_IMAGE} --name work -q"), "cat log; touch fixed");
    failed.says("the postCreateCommand of .devcontainer/devcontainer.json failed: status 1");
    failed.says(r"\x1b[2Jtrying").says("--allow docs.test");
    assert_eq!(failed.ok(), "create");
    assert_eq!(w.run("-s work", "cat log").says("| ").ok(), "create\nstart");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_server_that_a_command_starts_outlives_the_start_and_may_go_on_writing() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write(
        FILE,
        r#"{"remoteUser": "dev",
            "postStartCommand": "(until test -e go; do sleep .01; done; head -c 999999 /dev/zero && touch one) &",
            "postAttachCommand": "until test -e one; do sleep .01; done; touch two"}"#,
    );
    w.sh(&format!("cofferdam start {ON_IMAGE} --name work; cofferdam exec -- touch go")).ok();
    wait_until("both have gone on", || w.sh("cofferdam exec -- ls two").status == 0);
    w.sh("cofferdam discard -s work").ok();
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_command_that_never_ends_does_not_hold_a_start_for_ever() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write(FILE, r#"{"postStartCommand": "sleep 999"}"#);
    w.run(ON_IMAGE, "true").says("postStartCommand goes on in the background").ok();

    w.write(FILE, r#"{"postCreateCommand": "sleep 999"}"#);
    let timed_out = w.run(&format!("{ON_IMAGE} --time 2s"), "sleep 999");
    timed_out.says("time limit");
    assert_ne!(timed_out.status, 0);

    let mut interrupted = w.start(ON_IMAGE, "true");
    while !interrupted.error_line().contains("postCreateCommand") {}
    interrupted.signal(rustix::process::Signal::INT);
    wait_until("it has stopped", || !w.sh("cofferdam ls").ok().contains("running"));
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_program_that_starts_a_sandbox_gets_the_same() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write(FILE, r#"{"remoteUser": "dev", "postCreateCommand": "tool >made"}"#);
    w.administer(&format!("cp -r {REPOSITORY}/python/cofferdam ~; chmod -R a+rX ~/cofferdam"));
    let program = "import os, cofferdam
image = 'oci:' + os.environ['SCRATCH'] + '/image'
with cofferdam.Sandbox(devcontainer=True, image=image, keep=False) as sandbox:
    print(sandbox.run('cat made; tool').stdout)";
    assert_eq!(w.sh(&format!("PYTHONPATH=~ {}", python(program))).ok(), "tool 1\ntool 1");
}
