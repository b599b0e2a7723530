//! What outlasts the server, and what the server does not keep.

use rustix::process::Signal;

use super::{KEY, Server};
use crate::world::{Internet, World, wait_until};

#[test]
fn a_kill_of_the_server_loses_no_work() {
    let w = &World::ordinary();
    let secret = format!("ghp_{}", "Zx9Qw8Er7Ty6".repeat(3));
    let server = Server::start(w, "");
    let ids = server.python(&format!("before_restart={secret}"));
    server.job.signal(Signal::KILL);
    server.job.finish();
    w.assert_not_in_state(&secret);
    w.assert_not_in_state(KEY);
    // By now, the sandbox with a short time-out has passed it.
    w.sh("sleep 3").ok();

    let server = Server::start(w, "");
    server.python(&format!("after_restart={secret},{ids}"));
    assert_eq!(w.sh("cd ~/.local/share/cofferdam/served; cofferdam ls").ok(), "");
}

#[test]
fn a_sandbox_gets_the_policy_of_the_server_as_it_is_now() {
    let w = &World::ordinary();
    let _internet = Internet::start(w);
    let server = Server::start(w, "--allow docs.test --allow a.site.test");
    let sandbox = server.create(r#"{"network": {"denyOut": ["b.site.test"]}}"#);
    server.exec(&sandbox, "curl -fsS https://docs.test").ok();
    server.job.signal(Signal::TERM);
    server.job.finish();

    let server = Server::start(w, "--allow '*.site.test'");
    server.curl("/health", &sandbox.flags()).prints(" 204");
    server.exec(&sandbox, "curl -fsS https://a.site.test").ok();
    for host in ["docs.test", "b.site.test"] {
        server.exec(&sandbox, &format!("curl -fsS https://{host}")).says("refused: ");
    }
}

#[test]
fn a_sandbox_that_the_user_stops_is_paused_and_one_that_is_discarded_is_gone() {
    let w = &World::ordinary();
    let server = Server::start(w, "");
    let sandbox = server.create("{}");
    let path = format!("/sandboxes/{}", sandbox.id);
    let command =
        |verb| format!("cd ~/.local/share/cofferdam/served; cofferdam {verb} -s {}", sandbox.id);
    w.sh(&command("stop")).ok();
    assert_eq!(server.call("GET", &path, "").1["state"], "paused");
    assert_eq!(server.call("POST", &format!("{path}/connect"), "").0, 201);
    w.sh(&command("discard")).ok();
    assert_eq!(server.call("GET", &path, "").0, 404);
    assert_eq!(server.call("GET", "/v2/sandboxes", "").1, serde_json::json!([]));
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_server_keeps_no_descriptor_or_child_of_a_sandbox_that_has_gone() {
    let w = &World::ordinary();
    let server = Server::start(w, "");
    let pid = server.job.pid();
    let held = || w.sh(&format!("ls /proc/{pid}/fd | wc -l; cat /proc/{pid}/task/*/children")).ok();
    assert_eq!(server.call("GET", "/health", "").0, 200);
    let before: u32 = held().parse().unwrap();
    server.python("churn=200");
    wait_until("it holds no more than before", || {
        held().parse().is_ok_and(|now: u32| now <= before)
    });
}
