//! `cofferdam mcp`, and someone else's server in `cofferdam run`, under the official Python client.

use crate::world::{World, each_user, wait_until};

/// Runs a scenario of `mcp_client.py`, checks that it left the project as it was, and returns what
/// it printed.
fn run_client(w: &World, scenario: &str) -> String {
    w.write("../client.py", include_str!("world/mcp_client.py"));
    w.write("../notes.py", include_str!("world/notes_server.py"));
    w.write("../secret", "canary");
    let printed = w.sh(&format!("$TOOLS/agents/mcp/bin/python ~/client.py {scenario}")).ok();
    wait_until("all have stopped", || !w.sh("cofferdam ls").ok().contains("running"));
    assert_eq!(w.sh("git status --porcelain").ok(), "");
    printed
}

#[test]
fn the_official_client_drives_every_tool_and_none_reaches_the_host() {
    each_user(|w| {
        w.commit_sample();
        w.run("--name private", "true").ok();
        let tools = "checkpoint create_folder diff edit_file fork kill list_files list_processes move_file process_input process_output \
            read_file remove_file resize_terminal rewind run stat_file watch_files write_file";
        assert_eq!(run_client(w, "own"), tools);
        assert_eq!(w.count_in_state("sandboxes"), 2);
        w.sh("cofferdam apply -s served").ok();
        assert_eq!(w.read("new/a.txt"), "a a\nedited\nc\n");
        w.sh("echo nonsense | cofferdam mcp").refuses("no MCP client is speaking", "stdio server");
    });
}

#[test]
fn the_server_joins_a_running_sandbox_and_has_terminals_input_and_file_tools() {
    let w = &World::ordinary();
    w.commit_sample();
    w.sh("cofferdam start --name box").ok();
    w.sh("cofferdam mcp -s box --web </dev/null")
        .refuses("options cannot change it", "stop it first");
    w.write("../client.py", include_str!("world/mcp_client.py"));
    w.sh("$TOOLS/agents/mcp/bin/python ~/client.py joined").ok();
    assert_eq!(w.sh("cofferdam exec -- cat /tmp/typed").ok(), "some text");
    w.sh("cofferdam ls").prints("running");
}

#[test]
fn a_wrapped_server_works_and_is_contained() {
    let w = &World::ordinary();
    w.commit_sample();
    run_client(w, "wrapped");
    w.sh("cofferdam diff").prints("+a note");
}
