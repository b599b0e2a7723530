//! The environment for Harbor.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{BASE, count_sandboxes, install_package, run_framework, serve_base};
use crate::world::World;

const VERIFIER: &str =
    "#!/bin/bash\ntest \"$(cat answer)\" = 42; echo $((1 - $?)) >/logs/verifier/reward.txt\n";

/// Writes a task whose answer is 42. `settings` are those of its environment.
fn write_task(w: &World, name: &str, settings: &str, solution: &str) {
    let write = |path: &str, content: &str| w.write(&format!("tasks/{name}/{path}"), content);
    write("task.toml", &format!("version = '1.0'\n[environment]\n{settings}\n"));
    write("instruction.md", "Write the answer to the file `answer`.\n");
    write("tests/test.sh", VERIFIER);
    write("solution/solve.sh", &format!("#!/bin/bash\n{solution}\n"));
    if !settings.contains("docker_image") {
        let steps =
            "WORKDIR /app\nRUN curl -sSf https://docs.test/while-building && echo 40 >built";
        write("environment/Dockerfile", &format!("FROM {BASE}\n{steps}\n"));
    }
    write("environment/beside", "42");
}

/// Runs a job on every task. Returns each trial's result, by its task's name.
fn run_job(w: &World, arguments: &str) -> BTreeMap<String, Value> {
    let job =
        "-p tasks --jobs-dir ~/jobs --job-name job --env cofferdam.harbor:CofferdamEnvironment";
    run_framework(
        w,
        &format!("rm -rf ~/jobs; OPENAI_API_KEY=dummy harbor run --yes {job} {arguments}"),
    )
    .ok();
    let results = w.sh("cat ~/jobs/job/*/result.json").ok();
    let results = serde_json::Deserializer::from_str(&results).into_iter::<Value>().flatten();
    results.map(|result| (result["task_name"].as_str().unwrap().to_owned(), result)).collect()
}

#[track_caller]
fn reward(result: &Value) -> f64 {
    assert!(result["exception_info"].is_null(), "{:#}", result["exception_info"]);
    result["verifier_result"]["rewards"]["reward"].as_f64().unwrap()
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn harbors_own_agent_solves_a_task_with_a_scripted_model() {
    let w = &World::ordinary();
    install_package(w);
    let _internet = serve_base(w);
    write_task(w, "sum", "cpus = 1\nmemory_mb = 1024\nstorage_mb = 1024", "");
    w.write("../model.py", include_str!("terminus_model.py"));
    let mut model = w.spawn("exec python3 ~/model.py");
    model.expect_line("serving");

    let agent = "--agent terminus-2 --model openai/scripted --ak api_base=http://127.0.0.1:8000/v1 \
        --ak record_terminal_session=false --ak max_turns=40";
    assert_eq!(reward(&run_job(w, agent)["sum"]), 1.0);
    w.sh("cat ~/jobs/job/*/agent/*.pane").prints("wrote 42 as root in /app");
    w.sh("grep -rh '\"started\"' ~/.local/state/cofferdam/projects/*/logs/*-harbor-*.jsonl")
        .prints(r#""memory":"1GiB""#);
    assert_eq!(count_sandboxes(w), 0);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn each_task_gets_the_network_and_the_files_that_it_declares_and_no_more() {
    let w = &World::ordinary();
    install_package(w);
    let internet = serve_base(w);
    let fetch = |host| format!("curl -sSf https://{host}/solving");
    let (docs, evil) = (fetch("docs.test"), fetch("evil.test"));
    write_task(w, "public", "", &format!("{docs} && echo 42 >answer"));
    write_task(
        w,
        "closed",
        "network_mode = 'no-network'",
        &format!("{evil} || echo $(($(cat built) + 2)) >answer"),
    );
    let listed = "network_mode = 'allowlist'\nallowed_hosts = ['docs.test']";
    write_task(w, "listed", listed, &format!("{docs} && ! {evil} && echo 42 >answer"));
    write_task(w, "prebuilt", &format!("docker_image = '{BASE}'"), "cp /base/beside answer");
    let snoop =
        "cp $(find ~ /workspaces/ /var -name beside) answer; ln -s ~/../../canary /logs/agent/link";
    write_task(
        w,
        "snoops",
        "",
        &format!("{snoop}; ln -s /etc/passwd /logs/agent/absolute; echo kept >/logs/agent/note"),
    );
    write_task(w, "local", &format!("docker_image = 'oci:{}'", w.scratch().display()), "");

    let results = run_job(w, "--agent oracle --n-concurrent 3");
    for name in ["public", "closed", "listed", "prebuilt"] {
        assert_eq!(reward(&results[name]), 1.0, "{name}");
    }
    assert_eq!(reward(&results["snoops"]), 0.0);
    assert_eq!(w.sh("cat ~/jobs/job/snoops*/agent/note; find ~/jobs -type l").ok(), "kept");
    let refusal = results["local"]["exception_info"]["exception_message"].as_str().unwrap();
    assert!(refusal.contains("--ek trust=true"), "{refusal}");
    let heard = internet.heard();
    assert!(heard.matches("docs.test /solving").count() == 2 && !heard.contains("evil"), "{heard}");

    // The builds are cached, so nothing needs the network now, and the task cannot open it.
    let results = run_job(w, "--agent oracle --ek network=own --include-task-name public");
    assert_eq!(reward(&results["public"]), 0.0);
    assert_eq!(internet.heard(), "");
    assert_eq!(count_sandboxes(w), 0);
}
