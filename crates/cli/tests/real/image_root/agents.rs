//! The real agents, in images that lack them and have another C library than the host's.

use serde_json::json;

use super::{IMAGE, install};
use crate::{
    agents::{DONE, KEY},
    world::{Layer, Models, TestImage, World, quote, wait_until},
};

/// Notes what a command of the agent runs on. `scripts/slow-tools/other-systems` makes the images.
const LOOK_AROUND: &str = "(hello; env; command -v node python3) >seen.txt";

/// Has the agent that `command` starts run a program of the image `system`, which prints its C library.
fn works_in(system: &str, variable: &str, command: &str) {
    works_through(system, &format!("{variable}={KEY} cofferdam $IMAGE {command}"));
}

/// The same for any script that starts an agent. `$IMAGE` is the option that names the image.
fn works_through(system: &str, script: &str) {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    w.commit_sample();
    // aider takes an edit from the text of the answer, and runs its test command only after one.
    let answer = format!("new.txt\n```\nnew\n```\n{DONE}");
    models.script("a", json!({ "steps": [{ "run": LOOK_AROUND }], "says": answer }));
    let image = format!("--image oci:$TOOLS/other-systems/{system}");
    models.sh(&format!("IMAGE=\"{image}\"; {script}")).exits(0).prints(DONE);
    wait_until("it has stopped", || w.sh("cofferdam ls").ok().contains("stopped"));

    w.sh("cofferdam export ../out").ok();
    let seen = w.read("../out/seen.txt");
    assert!(seen.starts_with(&format!("hello from {system}\n")), "{seen}");
    let is_leak = |line: &&str| line.starts_with("LD_") || line.starts_with('/');
    assert_eq!(seen.lines().find(is_leak), None);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn claude_code_works_on_musl_and_on_an_old_glibc() {
    works_in("musl", "ANTHROPIC_API_KEY", "claude -p go");
    works_in("glibc-2.17", "ANTHROPIC_API_KEY", "claude -p go");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn codex_works_on_musl() {
    works_in("musl", "OPENAI_API_KEY", "codex exec go");
}

/// It runs on Node, and starts itself a second time.
#[test]
#[ignore = "slow: run by scripts/test --all"]
fn gemini_cli_works_on_an_old_glibc() {
    works_in("glibc-2.17", "GEMINI_API_KEY", "gemini -p go");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn aider_works_on_musl() {
    let test = quote(LOOK_AROUND);
    works_in(
        "musl",
        "OPENAI_API_KEY",
        &format!(
            "aider --model gpt-4o --edit-format whole --auto-test --test-cmd {test} --message go new.txt"
        ),
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_editors_adapter_runs_its_agent_on_musl() {
    let client = r#"acpx --approve-all --agent "cofferdam acp $IMAGE claude" exec go"#;
    works_through(
        "musl",
        &format!("PATH=$TOOLS/editors/bin:$PATH ANTHROPIC_API_KEY={KEY} {client}"),
    );
}

#[test]
fn an_agent_that_only_the_image_has_is_run() {
    let w = &World::ordinary();
    let agent = Layer::new().program("usr/bin/helper", "#!/bin/sh\necho \"asked to $1\"");
    install(w, &TestImage::shell().layer(agent));
    w.write("../.config/cofferdam/profiles/helper.toml", "program = 'helper'");
    w.sh("cofferdam helper go").exits(125).says("helper is not on your PATH");
    assert_eq!(w.sh(&format!("cofferdam {IMAGE} helper go")).ok(), "asked to go");
}
