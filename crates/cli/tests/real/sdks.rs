//! The Python and TypeScript packages, which pass the same scenarios, and their examples.

use serde_json::json;

use crate::{
    agents::{DONE, KEY},
    world::{FarMachine, Internet, Models, REPOSITORY, SLOW, World, each_user, python},
};

const PYTHON_SCENARIOS: &str = include_str!("world/python_api.py");
const PYTHON: &str = "COMMAND=cofferdam python3 -B -W error::RuntimeWarning ~/api.py";
/// Node has certificate authorities of its own, which do not include the test world's.
const NODE: &str = "COMMAND=cofferdam NODE_EXTRA_CA_CERTS=~/ca.pem node";
const LARGE_SCENARIO: &str = "large_files_take_bounded_memory";

/// The arguments of the `best_of_n` example: a test, then five attempts. Two pass it, and the last has
/// the smaller patch.
const FIXES: &str = "'grep -qx fixed README' 'echo a >README' false 'echo fixed >README; echo b >stray' 'rm README' 'echo fixed >README'";

/// Runs the scenarios with a command, and checks that each of Python's has passed, in any language.
pub fn passes_the_scenarios(w: &World, command: &str) {
    let definitions = PYTHON_SCENARIOS.split("@scenario\ndef ").skip(1);
    let mut names: Vec<_> = definitions.filter_map(|text| text.split('(').next()).collect();
    assert_eq!(names.pop(), Some(LARGE_SCENARIO));
    assert_eq!(w.spawn(command).finish_within(SLOW).ok(), names.join("\n"));
    w.sh("git checkout -q .; git clean -fdq").ok();
}

/// Runs the two examples, given the command for each, and checks what they did to the project.
pub fn runs_the_examples(w: &World, models: &Models<'_>, agent_loop: &str, best_of_n: &str) {
    w.sh(&format!("{best_of_n} . false true")).exits(1).prints("no fix passed");
    w.sh(&format!(r"echo n | {best_of_n} . true 'printf \\033c >README'"))
        .exits(0)
        .prints("+?c")
        .prints("next: cofferdam review");
    assert_eq!(w.read("README"), "one\ntwo\nthree\n");
    w.sh(&format!("echo y | {best_of_n} . {FIXES}"))
        .exits(0)
        .prints("+fixed")
        .prints("of: echo fixed >README?")
        .prints("applied 1 change(s)");
    assert_eq!(w.read("README"), "fixed\n");
    assert!(!w.has("stray"));
    assert_eq!(w.count_in_state("sandboxes"), 1);
    models.script("a", json!({ "steps": [{ "run": "env >seen; echo looped >README" }] }));
    w.sh(&format!("ANTHROPIC_API_KEY={KEY} {agent_loop} . task"))
        .exits(0)
        .prints(DONE)
        .prints("next: cofferdam review");
    assert_eq!(w.read("README"), "fixed\n");
    assert_eq!(w.count_in_state("sandboxes"), 2);
    w.assert_not_in_state(KEY);
}

/// Puts the Python package, its scenarios and its examples in the home.
fn copy_python(w: &World) {
    w.commit_sample();
    w.write("../api.py", PYTHON_SCENARIOS);
    w.administer(&format!(
        "cp -r {REPOSITORY}/python/cofferdam {REPOSITORY}/examples/*.py ~; chmod -R a+rX ~/cofferdam ~/*.py"
    ));
}

/// Copies the TypeScript package's source to `~/source`, with the tools that build it.
fn copy_typescript(w: &World) {
    w.commit_sample();
    w.administer(&format!(
        "mkdir ~/source; cd {REPOSITORY}/typescript; cp -r src test examples *.json ~/source
        ln -s $TOOLS/typescript/node_modules ~/source; chown -R {0}:{0} ~/source",
        w.uid
    ));
}

/// Compiles the TypeScript package, its scenarios and its examples into `~/app`.
fn compile_typescript(w: &World) {
    copy_typescript(w);
    w.sh("cd ~/source; node_modules/.bin/tsc --noCheck --noEmit false --outDir ~/app; cd ~/app
        mkdir -p node_modules/cofferdam; mv src node_modules/cofferdam/dist; cp ~/source/package.json node_modules/cofferdam
        echo '{\"type\": \"module\"}' >package.json")
        .ok();
}

fn passes_everything_in_typescript(w: &World, models: &Models<'_>, node: &str) {
    passes_the_scenarios(w, &format!("{node} ~/app/test/api.js"));
    let example = |name: &str| format!("{node} ~/app/examples/{name}.js");
    runs_the_examples(w, models, &example("agent_loop"), &example("best_of_n"));
}

#[test]
fn the_python_package_and_its_examples_work() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    copy_python(w);
    passes_the_scenarios(w, PYTHON);
    runs_the_examples(w, &models, "python3 -B ~/agent_loop.py", "python3 -B ~/best_of_n.py");
}

#[test]
fn the_typescript_package_and_its_examples_work() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    compile_typescript(w);
    passes_everything_in_typescript(w, &models, NODE);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_scenarios_pass_for_root_and_with_sudo() {
    each_user(|w| {
        let _internet = Internet::start(w);
        copy_python(w);
        if w.is_root() {
            return passes_the_scenarios(w, PYTHON);
        }
        w.configure("system.sudo = true");
        w.sh(&format!("{PYTHON} a_timeout_or_a_kill_ends_every_child files_are_listed_moved_and_removed changes_are_watched a_fork_has_the_files_the_home_and_the_policy")).ok();
        let kill = r#"
with __import__("cofferdam").Sandbox() as box:
    process = box.spawn("sudo sh -c 'setsid sleep 983 & wait'")
    box.run("until pgrep -xf 'sleep 983'; do sleep 0.02; done")
    process.kill()
    assert box.run("while pgrep -xf 'sleep 983'; do sleep 0.02; done", timeout=60).ok"#;
        w.sh(&format!("PYTHONPATH=~ {}", python(kill))).ok();
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn processes_terminals_and_watches_work_in_a_virtual_machine() {
    let w = &World::ordinary().with_vm();
    copy_python(w);
    let scenarios = "a_timeout_or_a_kill_ends_every_child what_a_command_leaves_behind_can_still_write \
        a_terminal_takes_keys_and_is_resized changes_are_watched";
    w.spawn(&format!("{PYTHON} {scenarios}")).finish_within(SLOW).ok();
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn processes_and_files_work_on_another_machine() {
    let w = &World::ordinary();
    let mut internet = Internet::start(w);
    let _far = FarMachine::start(w, &mut internet);
    copy_python(w);
    w.configure("on = 'ssh://far'");
    let scenarios = [
        "commands_take_input_and_give_bounded_output",
        "a_timeout_or_a_kill_ends_every_child",
        "what_a_command_leaves_behind_can_still_write",
        "a_process_takes_input_and_signals",
        "a_terminal_takes_keys_and_is_resized",
        "a_background_process_outlives_its_program",
        "files_are_streamed",
        "changes_are_watched",
        "a_fork_has_the_files_the_home_and_the_policy",
    ];
    w.spawn(&format!("{PYTHON} {}", scenarios.join(" "))).finish_within(SLOW).ok();
}

#[test]
fn commands_and_files_leave_nothing_in_the_supervisor_or_the_bridge() {
    let w = &World::ordinary();
    copy_python(w);
    w.write("../leaks.py", include_str!("world/python_leaks.py"));
    assert_eq!(w.sh("python3 -B ~/leaks.py").ok(), "done");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn large_files_take_bounded_memory() {
    let w = &World::ordinary();
    compile_typescript(w);
    w.sh("rm -rf .git").ok();
    copy_python(w);
    for command in [PYTHON.to_owned(), format!("{NODE} ~/app/test/api.js")] {
        let ran = w.spawn(&format!("{command} {LARGE_SCENARIO}")).finish_within(SLOW);
        assert_eq!(ran.ok(), LARGE_SCENARIO);
    }
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_npm_package_is_a_whole_installation_with_its_types() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    copy_typescript(w);
    let pack = "cd ~/source; strip -o ~/binary $SCRATCH/bin/cofferdam; COFFERDAM_BINARY=~/binary npm pack --silent --pack-destination ~";
    let install = r#"mkdir ~/app; cd ~/app; cp -r ~/source/{test,examples} .; rm -r ~/source ~/binary
        echo '{"type": "module"}' >package.json; npm install --silent --offline ~/cofferdam-*.tgz"#;
    let compile = "$TOOLS/typescript/node_modules/.bin/tsc --strict --target es2022 --lib es2022,esnext.disposable --module nodenext \
        --typeRoots $TOOLS/typescript/node_modules/@types --types node test/*.ts examples/*.ts";
    w.spawn(&format!("{pack}; {install}; {compile}")).finish_within(SLOW).ok();
    w.administer("umount $SCRATCH/bin/cofferdam; rm $SCRATCH/bin/cofferdam");
    let node = "COMMAND=~/app/node_modules/.bin/cofferdam NODE_EXTRA_CA_CERTS=~/ca.pem node";
    passes_everything_in_typescript(w, &models, node);
}

#[test]
fn a_package_of_another_version_is_told_so() {
    let w = &World::ordinary();
    w.sh(r#"echo '{"version": 2, "id": 1, "on": 0, "call": {"diff": {}}}' | cofferdam bridge"#)
        .prints("speaks version 2 of the protocol")
        .prints("install the same release");
    let package = std::fs::read_to_string(format!("{REPOSITORY}/typescript/package.json")).unwrap();
    assert!(package.contains(concat!(r#""version": ""#, env!("CARGO_PKG_VERSION"), '"')));
}
