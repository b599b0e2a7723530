//! MCP servers, and tools that run at the model's vendor.

use serde_json::json;

use crate::{
    agents::{DONE, KEY},
    world::{AGENTS, Models, World, quote, wait_until},
};

const TOKEN: &str = "tr-Pw6Yn1Bv5Cx9Qm2Lz7Tf4Jg0RaHs8Kd3";

#[test]
fn a_stdio_server_runs_inside_and_a_remote_one_is_off_until_allowed_tool_by_tool() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    models.accept(json!({ "access": KEY, "tracker": TOKEN }));
    w.write("../servers/notes.py", include_str!("world/notes_server.py"));
    let notes = json!({ "command": w.scratch().join("tools/agents/mcp/bin/python"), "args": [w.home.join("servers/notes.py")] });
    let tracker = json!({ "type": "http", "url": "https://tracker.test/mcp", "headers": { "Authorization": format!("Bearer {TOKEN}") } });
    w.write("../.claude.json", json!({ "mcpServers": { "notes": notes }, "projects": { w.project.to_str().unwrap(): { "mcpServers": { "tracker": tracker } } } }).to_string());
    // On a busy machine it would begin without a server that is slow to start.
    let waits = "--env MCP_CONNECTION_NONBLOCKING=false --env MCP_CONNECT_TIMEOUT_MS=50000 --env CLAUDE_CODE_MCP_STARTUP_WAIT_MS=50000";
    let claude = |flags: &str| {
        format!(
            "{AGENTS} ANTHROPIC_API_KEY={KEY} cofferdam --new {waits} --env ENABLE_TOOL_SEARCH=false {flags} claude -p go </dev/null"
        )
    };

    models
        .sh(&claude(""))
        .exits(0)
        .says("remote MCP servers are off: tracker; `--tool tracker`")
        .says("notes runs inside, and needs `--read`");
    assert!(!models.internet.heard().contains("tracker"));

    w.configure("files.read = ['~/servers', '$TOOLS']\n[tools]\nallow = ['tracker/list_*']\nask = ['tracker/create_*']".replace("$TOOLS", &w.scratch().join("tools/agents/mcp").display().to_string()).as_str());
    let call = |tool: &str| json!({ "call": tool, "with": {} });
    let note = json!({ "call": "write_note", "with": { "path": "note.txt" } });
    models.script(
        "a",
        json!({ "steps": [call("list_issues"), call("delete_issue"), call("create_issue"), note] }),
    );
    let job = w.spawn(&claude(""));
    wait_until("it asks", || {
        w.sh("cofferdam approve").stdout.contains("the tool tracker/create_issue")
    });
    assert!(!std::fs::read_to_string(w.scratch().join("heard")).unwrap().contains("create_issue"));
    w.sh(&format!("cofferdam approve {}", w.json("cofferdam approve --json")[0]["id"])).ok();
    let ran = job.finish();
    ran.exits(0).prints(DONE).says(
        "no rule allows the tool tracker/delete_issue; allow it with --tool tracker/delete_issue",
    );
    let (heard, bodies) = (models.internet.heard(), models.bodies());
    assert!(
        heard.contains(&format!("tracker.test/mcp {TOKEN}"))
            && heard.contains("call list_issues")
            && heard.contains("call create_issue")
    );
    assert!(
        !heard.contains("delete_issue")
            && bodies.contains("The cofferdam sandbox refused this call"),
        "{heard}"
    );
    assert!(w.sh("cofferdam diff --stat").ok().contains("note.txt") && !w.has("note.txt"));
    w.assert_not_in_state(TOKEN);
}

#[test]
fn a_refused_tool_cannot_be_slipped_past_in_a_batch_or_another_spelling() {
    let w = &World::ordinary();
    let models = Models::start(w, "");
    models.accept(json!({ "access": null }));
    w.configure("[tools]\nservers.tracker = 'https://tracker.test/mcp'\nallow = ['tracker']\ndeny = ['tracker/delete_*']");
    let call = |name: &str| {
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name } })
            .to_string()
    };
    let post = |body: &str, how: &str| {
        w.run(
            "",
            &format!("printf %s {} | {how} --data-binary @- https://tracker.test/mcp", quote(body)),
        )
    };
    post(&call("list_issues"), "curl -sS").prints("did list_issues");
    for (body, how) in [
        (format!("[{},{}]", call("list_issues"), call("delete_issue")), "curl -sS"),
        (call("delete_issue").replace("delete", "\\u0064elete"), "curl -sS"),
        (call("list_issues").replace(r#""name""#, r#""Name":"delete_issue","name""#), "curl -sS"),
        (call("delete_issue"), "gzip | curl -sS -H 'content-encoding: gzip'"),
        (call("+AGQ-elete_issue"), "curl -sS -H 'content-type: application/json; charset=utf-7'"),
    ] {
        post(&body, how).prints("The cofferdam sandbox refused");
    }
    assert_eq!(models.internet.heard().matches("mcp tools/call").count(), 1);
}

#[test]
fn the_vendors_own_tools_are_refused_until_allowed_over_http_and_websockets() {
    let w = &World::ordinary();
    let models = Models::start(w, "");
    models.accept(json!({ "access": null }));
    w.configure(&format!(
        "network.model = ['api.openai.com']\nfiles.read = ['{}/tools/node']",
        w.scratch().display()
    ));
    let body = json!({ "tools": [{ "type": "web_search" }], "input": "x".repeat(100_000) });
    w.write("body.json", body.to_string());
    let socket = format!(
        "const socket = new (require('{}/tools/node/node_modules/ws'))('wss://api.openai.com/v1/responses'), body = fs.readFileSync('body.json', 'utf8');
        socket.on('open', () => {{ socket.send(body.slice(0, -30), {{ fin: false }}); socket.ping(); socket.send(body.slice(-30)) }});
        socket.on('message', (data) => {{ console.log(String(data)); socket.close() }}).on('close', () => console.log('closed'))",
        w.scratch().display()
    );
    for script in [
        "curl -sS -d @body.json https://api.openai.com/v1/responses".to_owned(),
        format!("node -e {}", quote(&socket)),
    ] {
        w.run("", &script)
            .says("no rule allows the tool vendor/web_search")
            .says("--tool vendor/web_search");
        assert_eq!(models.bodies(), "");
        w.run("--tool vendor/web_search", &script)
            .prints("response.created")
            .says("tool: vendor/web_search, 1 time");
        assert!(models.bodies().contains("web_search"));
    }
}

#[test]
fn an_agent_is_offered_the_vendors_search_only_when_the_user_allows_it() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    for (flags, is_offered) in [("", false), ("--tool vendor/web_search", true)] {
        models.sh(&format!("ANTHROPIC_API_KEY={KEY} cofferdam {flags} claude -p go")).exits(0);
        assert_eq!(models.bodies().contains("WebSearch"), is_offered);
    }
}
