//! Keeping, branching and syncing a sandbox whose root is an image.

use super::{IMAGE, install};
use crate::world::{Layer, LiveShell, TestImage, World, each_user};

fn edition(text: &str) -> TestImage {
    TestImage::shell().layer(Layer::new().file("edition", text))
}

#[test]
fn a_kept_sandbox_and_its_fork_keep_their_image_when_the_name_moves_on() {
    let w = &World::ordinary();
    install(w, &edition("first"));
    w.sh("mkdir ~/other").ok();
    w.run(&format!("--name a --with ~/other {IMAGE}"), "cp /edition ~/other").ok();
    w.sh("cofferdam checkpoint -s a one; cofferdam fork -s a b").ok();
    install(w, &edition("second"));
    assert_eq!(w.run(IMAGE, "cat /edition").ok(), "second");

    w.sh("cofferdam gc; cofferdam rewind -s a one").ok();
    for name in ["a", "b"] {
        assert_eq!(w.run(&format!("-s {name}"), "cat /edition ~/other/edition").ok(), "firstfirst");
    }
    w.run("-s a --image oci:/elsewhere", "true").refuses("cannot change to", "leave out --image");
    w.sh("cofferdam ls").prints("IMAGE").prints("/image");
    w.sh("cofferdam log -s a").prints("sha256:");
    w.sh("cofferdam explain -s a").prints("runs on the image oci:");
}

#[test]
fn an_emptied_cache_is_filled_again_or_else_loses_no_work() {
    let w = &World::ordinary();
    install(w, &edition("first"));
    w.run(&format!("--name a {IMAGE}"), "echo work >work.txt").ok();
    w.sh("rm -rf ~/.cache/cofferdam").ok();
    assert_eq!(w.run("-s a", "cat /edition").ok(), "first");

    w.sh("rm -rf ~/.cache/cofferdam").ok();
    install(w, &edition("second"));
    w.run("-s a", "true").exits(125).says("is no longer in the cache").says("its work is safe");
    w.sh("cofferdam apply -s a").ok();
    assert_eq!(w.read("work.txt"), "work\n");
}

#[test]
fn sync_brings_commits_into_an_image_with_no_shell_and_no_git() {
    each_user(|w| {
        install(w, &TestImage::empty().layer(Layer::new().folder("etc")));
        w.commit_sample();
        w.configure("system.programs = ['cat']");
        w.sh(&format!("cofferdam run --name a {IMAGE} -- cat README")).ok();
        let head = w.sh("echo four >>README; git commit -qam four; git rev-parse HEAD").ok();
        w.sh("cofferdam sync -s a").ok();
        assert_eq!(w.sh("cofferdam run -s a -- cat .git/refs/heads/main").ok(), head);
        w.sh("cofferdam run -s a -- sh").exits(127);
    });
}

#[test]
fn live_mode_carries_files_and_commits_to_an_image_with_no_git() {
    let w = &World::ordinary();
    install(w, &TestImage::shell());
    w.commit_sample();
    let mut shell = LiveShell::with_flags(w, IMAGE);
    let head = w.sh("echo four >>README; git commit -qam four; git rev-parse HEAD").ok();
    shell.wait_for("cat .git/refs/heads/main", head.trim());
    shell.sh("echo inside >new.txt");
    shell.finish().exits(0);
    assert_eq!(w.read("new.txt"), "inside\n");
}

#[test]
fn mcp_reads_writes_and_lists_files_in_an_image_with_no_shell() {
    let w = &World::ordinary();
    install(w, &TestImage::empty().layer(Layer::new().file("edition", "first")));
    let mut server = w.spawn(&format!("cofferdam mcp {IMAGE}"));
    let mut request = |method: &str, params: serde_json::Value| {
        let request =
            serde_json::json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        server.send_line(&request.to_string());
        server.line()
    };
    let client = serde_json::json!({ "name": "test", "version": "1" });
    request(
        "initialize",
        serde_json::json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    let mut call = |name: &str, arguments: serde_json::Value| {
        request("tools/call", serde_json::json!({ "name": name, "arguments": arguments }))
    };
    call("write_file", serde_json::json!({ "path": "deep/new.txt", "content": "written" }));
    assert!(call("read_file", serde_json::json!({ "path": "deep/new.txt" })).contains("written"));
    assert!(call("read_file", serde_json::json!({ "path": "/edition" })).contains("first"));
    assert!(call("list_files", serde_json::json!({ "path": "deep" })).contains("new.txt"));
}
