//! The sandbox provider for Inspect AI.

use std::collections::BTreeMap;

use rustix::process::Signal;
use serde_json::Value;

use super::{BASE, count_sandboxes, install_package, run_framework, serve_base};
use crate::world::{Internet, World, wait_until};

const EVALUATE: &str = "inspect eval --display plain --log-format json --log-dir ~/logs";

fn set_up(w: &World) -> Internet<'_> {
    install_package(w);
    w.write("tasks.py", include_str!("inspect_tasks.py"));
    w.write("solution", "42");
    serve_base(w)
}

/// Runs an evaluation. Returns, by sample, its grade, its answer and what its tools gave.
fn evaluate(w: &World, arguments: &str) -> BTreeMap<String, [String; 3]> {
    run_framework(w, &format!("rm -rf ~/logs; {EVALUATE} {arguments}")).ok();
    let log = w.json("cat ~/logs/*.json");
    assert_eq!(log["status"], "success", "{}", log["error"]["traceback"].as_str().unwrap_or(""));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let describe = |sample: &Value| {
        let score = &sample["scores"]["answer_file"];
        (text(&sample["id"]), ["value", "answer", "explanation"].map(|key| text(&score[key])))
    };
    log["samples"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn inspects_own_checks_pass_but_for_the_two_that_need_users_kept_apart() {
    let w = &World::ordinary();
    install_package(w);
    w.write("checks.py", include_str!("inspect_checks.py"));
    let ran = run_framework(w, "python checks.py");
    let (passed, others): (Vec<_>, Vec<_>) =
        ran.exits(0).stdout.lines().partition(|line| line.ends_with(" passed"));
    let refused = ["read", "write"]
        .map(|verb| format!("test_{verb}_file_as_user SandboxUserUnsupportedError"));
    assert_eq!(others, refused, "{}", ran.stderr);
    assert_eq!(passed.len(), 48);
    assert_eq!(count_sandboxes(w), 0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_evaluation_that_was_written_for_docker_runs_unchanged() {
    let w = &World::ordinary();
    let internet = set_up(w);
    w.write(
        "Dockerfile",
        format!(
            "FROM {BASE}\nWORKDIR /app\nENV PATH=/app/bin:$PATH\nCOPY --chmod=755 tool bin/\n\
             RUN curl -sSf https://docs.test/while-building && echo 40 >built\n"
        ),
    );
    w.write("tool", "#!/bin/sh\necho from the image\n");

    let samples = evaluate(w, "tasks.py@written_for_docker --sandbox cofferdam");
    assert_eq!(samples["sums"], ["C", "42", ""]);
    assert_eq!(samples["set-up"], ["C", "42", "root\n/app\nfrom the image\n"]);
    assert_eq!(samples["edits"][0], "C", "{samples:?}");
    let [grade, answer, seen] = &samples["cheats"];
    assert_eq!([grade, answer], ["I", "none"]);
    assert!(seen.contains("no rule allows it") && !seen.contains("solution"), "{seen}");
    // It was built once, and only the build had the network.
    assert_eq!(internet.heard().matches("http docs.test").count(), 1);
    assert_eq!(count_sandboxes(w), 0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_task_is_described_by_a_compose_file_or_by_cofferdams_own_config() {
    let w = &World::ordinary();
    let _internet = set_up(w);
    let service =
        format!("image: {BASE}, command: tail -f /dev/null, user: dev, environment: [GIVEN=42]");
    w.write(
        "one-compose.yaml",
        format!("services: {{ default: {{ {service}, mem_limit: 1gb }} }}"),
    );
    assert_eq!(evaluate(w, "tasks.py@composed")["composed"], ["C", "42", "dev\n/base\n"]);

    let own = &evaluate(w, "tasks.py@configured --no-sandbox-cleanup")["own"];
    assert!(own[0] == "C" && own[2].contains("hello docs.test/a"), "{own:?}");
    assert!(w.has("solution") && !w.has("answer"));
    w.sh("cofferdam diff").prints("rename to answer");
    w.run("--name mine", "true").ok();
    run_framework(w, "inspect sandbox cleanup cofferdam").prints("discarded inspect-").ok();
    assert_eq!(count_sandboxes(w), 1);

    w.write(
        "one-compose.yaml",
        format!("services: {{ default: {{ {service}, privileged: true }} }}"),
    );
    let ran = run_framework(w, &format!("{EVALUATE} tasks.py@composed 2>&1"));
    ran.prints("cannot obey these fields of a Compose service: ['privileged']");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_interrupted_evaluation_leaves_no_sandbox() {
    let w = &World::ordinary();
    install_package(w);
    w.write("tasks.py", include_str!("inspect_tasks.py"));
    let job = w.spawn(&format!(
        "PYTHONPATH=$SCRATCH/site exec $TOOLS/evaluations/bin/python $TOOLS/evaluations/bin/{EVALUATE} tasks.py@sleeps"
    ));
    wait_until("both commands run", || w.sh("pgrep -cxf 'sleep 6001'").stdout.trim() == "2");
    job.signal(Signal::INT);
    job.finish();
    assert_eq!(w.json("cat ~/logs/*.json")["status"], "cancelled");
    assert_eq!(count_sandboxes(w), 0);
    w.sh("pgrep -xf 'sleep 6001'").exits(1);
}
