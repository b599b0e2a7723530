//! `why` says what a sandbox denied to a command or hid from it, on the host and inside.

use serde_json::{Value, json};

use crate::world::{CURL, World, each_user, python};

/// Runs a script that must fail. Returns the kind, subject and remedy of each obstacle, with `~` for
/// the home.
fn obstacles(w: &World, flags: &str, script: &str) -> Vec<String> {
    let ran = w.run(flags, script);
    assert_ne!(ran.status, 0, "{script}");
    summarise(w, &w.json("cofferdam why --json"))
}

fn summarise(w: &World, answer: &Value) -> Vec<String> {
    let describe = |obstacle: &Value| {
        let field = |name: &str| {
            obstacle[name].as_str().unwrap_or("-").split(',').next().unwrap().to_owned()
        };
        let line = [field("kind"), field("subject"), field("remedy")].join(" | ");
        line.replace(w.home.to_str().unwrap(), "~")
    };
    answer["obstacles"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn each_kind_of_denial_is_named_with_what_would_allow_it() {
    each_user(|w| {
        w.write("../notes.txt", "mine");
        let script = format!("{CURL} http://docs.test/a || cat ~/notes.txt || unshare -U true");
        let expected = [
            "host | GET docs.test/a | --allow docs.test or --web",
            "system_call | unshare | -",
            "file | ~/notes.txt | --read ~/notes.txt",
        ];
        assert_eq!(obstacles(w, "", &script), expected);
        w.sh("cofferdam why").prints("failed with status 1").prints("allow it with --read");
        assert_eq!(w.run("--read ~/notes.txt", "cat ~/notes.txt").ok(), "mine");
        w.sh("cofferdam why").prints("succeeded").prints("refused it nothing");
    });
}

#[test]
fn hidden_files_secrets_ports_limits_and_read_only_folders_are_explained() {
    let w = &World::ordinary();
    w.configure("files.hide = ['private/']");
    w.write("private/plan.md", "plan");
    w.write(".env", "API_TOKEN=k3J9xQ2mZ7vB1nC5tY8wR4uH6sD0fG2a\n");
    w.write("../.ssh/config", "Host *");
    for (script, expected) in [
        ("cat private/plan.md", "file | ~/project/private/plan.md | -"),
        ("echo 'bad key in .env' >&2; false", "file | ~/project/.env | files.reveal = [\"/.env\"]"),
        ("cat ~/.ssh/config", "file | ~/.ssh/config | a credential in the config"),
        ("mkdir /usr/new", "file | /usr/new | --sudo"),
        ("sudo true", "program | sudo | --sudo"),
        ("curl -sS http://localhost:5432", "port | localhost:5432 | --reach 5432"),
    ] {
        assert_eq!(obstacles(w, "", script), [expected]);
    }
    assert_eq!(obstacles(w, "--time 1s", "sleep 100"), ["limit | time | a higher --time"]);
}

#[test]
fn a_program_is_told_apart_by_whether_the_host_has_it() {
    let w = &World::ordinary();
    // A folder on PATH that holds a repository is more than a folder of programs, and is not shown.
    w.sh("mkdir -p ~/kit/.git; printf '#!/bin/sh\\necho ran' >~/kit/mine; chmod +x ~/kit/mine")
        .ok();
    let why = |command: &str| {
        let script =
            format!("PATH=~/kit:$PATH; cofferdam run -- {command} >&2 || cofferdam why --json");
        summarise(w, &w.json(&script))
    };
    let spawn = python("import subprocess; subprocess.run(['mine'])");
    for command in ["mine", "sh -c mine", &spawn] {
        assert_eq!(why(command), ["program | mine | --read ~/kit"], "{command}");
    }
    assert_eq!(why("absent"), ["program | absent | --sudo and --packages"]);
    assert_eq!(w.sh("PATH=~/kit:$PATH; cofferdam run --read ~/kit -- mine").ok(), "ran");
}

#[test]
fn a_failure_that_the_host_would_share_blames_nothing() {
    let w = &World::ordinary();
    assert_eq!(obstacles(w, "", "cat src/none ~/none /data/none /usr/none"), [""; 0]);
    w.sh("cofferdam why ~/none").refuses("only inside a sandbox", "cofferdam explain PATH");
}

#[test]
fn the_agent_asks_inside_and_learns_nothing_of_the_host_s_files() {
    each_user(|w| {
        w.write("../real.txt", "mine");
        // The program on the host's PATH and the sandbox's own shim give the same answers.
        for program in ["cofferdam", "/run/cofferdam-bin/cofferdam"] {
            let script = format!(
                "curl -so /dev/null http://docs.test/a; cat ~/real.txt ~/none.txt 2>&1 | {program} why --json -"
            );
            let expected = [
                "host | GET docs.test/a | --allow docs.test or --web",
                "file | ~/none.txt | --read ~/none.txt",
                "file | ~/real.txt | --read ~/real.txt",
            ];
            let answer: Value = serde_json::from_str(&w.run("", &script).ok()).unwrap();
            assert_eq!(summarise(w, &answer), expected);
            assert_eq!(answer["obstacles"][1]["reason"], answer["obstacles"][2]["reason"]);
        }
    });
}

#[test]
fn inside_it_reads_the_shell_s_own_output_and_grants_nothing() {
    let w = &World::ordinary();
    let script =
        "cat $(echo /data)/set.csv || until cofferdam why | grep -F set.csv; do sleep 0.05; done";
    w.run("--time 100s", script).prints("allow it with --read /data/set.csv");
    w.run("", "/run/cofferdam-bin/cofferdam allow docs.test").exits(125).says("the user's to run");
    assert_eq!(w.json("cofferdam why --json")["status"], json!(125));
}

#[test]
fn the_summary_names_a_refused_call_that_a_setting_allows() {
    let w = &World::ordinary();
    let number = if cfg!(target_arch = "x86_64") { 298 } else { 241 };
    let call =
        python(&format!("import ctypes; ctypes.CDLL(None).syscall({number}, 0, 0, -1, -1, 0)"));
    w.run("", &call).says("denied: system call perf_event_open").says("system.perf = true");
}
