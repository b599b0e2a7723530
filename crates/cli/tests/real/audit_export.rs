//! `log --format ocsf` and `audit.otlp`: the log in a security team's tools.

use std::fs;

use serde_json::{Value, json};

use crate::world::{CURL, Internet, Job, Ran, World, each_user, wait_until};

const PYTHON: &str = "env PYTHONPATH=$TOOLS/audit $TOOLS/python/bin/python";
const LOCAL_COLLECTOR: &str = "audit.otlp = 'http://localhost:4318'";
const TOKEN: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";

/// Pipes a script's output through the schema's validator.
fn validate(w: &World, script: &str) -> Ran {
    w.write("../check_ocsf.py", include_str!("world/check_ocsf.py"));
    w.sh(&format!("set -o pipefail; {script} | {PYTHON} ~/check_ocsf.py"))
}

fn write_collector(w: &World) {
    fs::write(w.scratch().join("collector.py"), include_str!("world/collector.py")).unwrap();
}

fn start_local_collector(w: &World) -> Job {
    write_collector(w);
    let mut collector = w.spawn_as_root(&format!("cd $SCRATCH; exec {PYTHON} collector.py"));
    collector.expect_line("serving");
    collector
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits until the exporter has nothing left and has ended. Returns what the collector has taken.
fn collected(w: &World) -> Vec<Value> {
    let is_done =
        "cd ~/.local/state/cofferdam/outbox; ! ls | grep -q jsonl && flock -n exporter.lock true";
    wait_until("the exporter has ended", || w.sh(is_done).status == 0);
    parse_lines(&fs::read_to_string(w.scratch().join("collected")).unwrap())
}

fn printed(w: &World, sandbox: &str) -> Vec<Value> {
    parse_lines(&w.sh(&format!("cofferdam log -s {sandbox} --format ocsf")).ok())
}

#[test]
fn a_collector_gets_each_event_as_valid_ocsf_and_no_secret() {
    let w = &World::ordinary();
    w.bound("audit = { otlp = 'https://docs.test:4318/', otlp_headers = '/etc/cofferdam/login' }");
    w.administer("echo 'Authorization: Bearer collector-login' >/etc/cofferdam/login");
    let mut internet = Internet::with_api(w);
    internet.accept("Bearer collector-login");
    write_collector(w);
    internet.serve(&format!("{PYTHON} collector.py tls")).expect_line("serving");
    w.write(".env", format!("API_TOKEN={TOKEN}\n"));
    w.configure(&format!(
        "audit.otlp = 'https://evil.test'\n[credentials.forge]\nenv = 'KEY'\ncommand = ['echo', '{TOKEN}']\nallow = ['api.test']"
    ));

    w.sh("cofferdam start --name box --allow docs.test").ok();
    w.sh(&format!(
        "cofferdam exec -- sh -c '! grep Bearer /etc/cofferdam/login && touch made
        curl -su $KEY: https://api.test/a; curl -s https://docs.test/{TOKEN}; curl -s https://evil.test/x; test -e made'"
    ))
    .ok();
    wait_until("events arrive while the sandbox runs", || {
        fs::read_to_string(w.scratch().join("collected"))
            .is_ok_and(|text| text.contains("evil.test/x"))
    });
    w.sh("cofferdam stop").ok();
    collected(w);
    w.sh("cofferdam apply").ok();
    assert_eq!(collected(w), printed(w, "box"));

    validate(w, "cat $SCRATCH/collected")
        .prints("started application_lifecycle 3 -\ncommand process_activity 1 -\n")
        .prints("request http_activity 3 1\n")
        .prints("connected network_activity 1 1\n")
        .prints("leak detection_finding 1 2\n")
        .prints("refused http_activity 3 2\n")
        .prints("stopped application_lifecycle 4 -\napplied api_activity 99 -")
        .ok();
    w.sh(&format!("grep -e {TOKEN} -e collector-login $SCRATCH/collected")).exits(1);
    w.assert_not_in_state("collector-login");
    w.sh("cofferdam explain")
        .prints("is sent to https://docs.test:4318/  [audit.otlp, /etc/cofferdam");
}

#[test]
fn a_collector_that_is_down_blocks_nothing_and_loses_nothing() {
    each_user(|w| {
        w.configure(LOCAL_COLLECTOR);
        w.run("--rm --name first", "true").ok();
        let ran = w.sh("cofferdam log --export");
        ran.says("cannot send the log to http://localhost:4318/v1/logs")
            .says("kept, in 1 log")
            .exits(1);

        // It now accepts connections, and never answers.
        let status = w.scratch().join("status");
        fs::write(&status, "hang").unwrap();
        let _collector = start_local_collector(w);
        wait_until("the exporter is stuck", || w.scratch().join("attempted").exists());
        w.run("--name second", "touch made").says("the events are kept").ok();
        w.sh("cofferdam apply").ok();

        // Neither many later logs nor `gc` push out one that has not been sent.
        w.sh(&format!(
            "cd {}/logs; touch 9999999999{{100..230}}-later.jsonl; cofferdam gc",
            w.state().display()
        ))
        .ok();
        fs::write(&status, "400").unwrap();
        w.sh("cofferdam log --export").says("it answered with status 400").exits(1);
        assert!(!w.scratch().join("collected").exists());
        let mut expected = [printed(w, "first"), printed(w, "second")].concat();

        fs::remove_file(status).unwrap();
        let mut taken = collected(w);
        for events in [&mut expected, &mut taken] {
            events.sort_by_key(|event| event["metadata"]["uid"].to_string());
        }
        assert_eq!(taken, expected);
        w.sh("cofferdam log --export").says("sent 0 events; nothing is waiting").ok();
    });
}

#[test]
fn a_killed_exporter_is_replaced_and_a_long_log_arrives_whole_and_in_order() {
    let w = &World::ordinary();
    w.configure(LOCAL_COLLECTOR);
    let requests = "for n in $(seq 600); do echo url = http://evil.test/$n; done | curl -sK- >/dev/null; touch made";
    w.run("--name box", requests).ok();
    let exporter = "pgrep --ns $$ --nslist mnt -x cofferdam-otlp";
    w.sh(&format!("kill -KILL $({exporter})")).ok();
    wait_until("it has gone", || {
        w.sh("flock -n ~/.local/state/cofferdam/outbox/exporter.lock true").status == 0
    });

    let _collector = start_local_collector(w);
    w.sh("cofferdam apply").ok();
    let taken = collected(w);
    assert!(taken.len() > 600);
    assert_eq!(taken, printed(w, "box"));
}

#[test]
fn only_a_trusted_setting_sends_the_log_and_a_login_needs_https() {
    let w = &World::ordinary();
    w.write("cofferdam.toml", LOCAL_COLLECTOR);
    w.run("", "true").says("has no effect: audit.otlp").ok();
    assert!(!w.has("../.local/state/cofferdam/outbox"));
    w.configure("audit.otlp = 'https://me:password@docs.test'");
    w.run("", "true").refuses("with no login", "correct that line");

    let internet = Internet::start(w);
    w.write("../login", "Authorization: Bearer collector-login");
    w.configure("audit = { otlp = 'http://docs.test', otlp_headers = '~/login' }");
    w.run("", "true").ok();
    w.sh("cofferdam log --export").says("only over HTTPS").exits(1);
    assert_eq!(internet.heard(), "");
    // With nothing left to send, the exporter ends.
    w.sh("rm -r ~/.local/state/cofferdam/outbox").ok();
    wait_until("it has ended", || {
        w.sh("pgrep --ns $$ --nslist mnt -r RSD -x cofferdam-otlp").status == 1
    });
}

#[test]
fn every_kind_of_event_is_valid_ocsf_however_odd_its_text() {
    let w = &World::ordinary();
    w.run("", &format!("{CURL} https://evil.test || true")).ok();
    let odd = "a\u{1b}[2J\u{9b}\"\n";
    let package = json!({ "ecosystem": "npm", "name": odd, "version": "1", "url": "u", "published": null, "hash": "h",
        "verified": true, "install_scripts": false, "advisories": null, "existing": false, "cached": false });
    let refused = |host: &str, port: Value, request: Value| json!({ "event": "refused", "host": host, "port": port, "request": request, "tls": true, "reason": odd });
    let mut events = vec![
        json!({ "event": "step", "title": odd, "sandbox": "a", "packages": [package] }),
        json!({ "event": "command", "arguments": ["x".repeat(100_000)] }),
        json!({ "event": "connected", "host": "[2001:db8::1]", "port": 443, "address": "proxy p" }),
        json!({ "event": "visited", "port": 80 }),
        json!({ "event": "web_read", "host": "a.test", "bytes": 1, "total": 2 }),
        refused("_srv.a_b.test", Value::Null, Value::Null),
        refused("a_b.test", json!(22), Value::Null),
        refused("203.0.113.9", json!(443), json!(["PROPFIND", odd])),
        json!({ "event": "leak", "host": "a.test:1", "name": odd, "real": false, "sent": true }),
        json!({ "event": "distrusted", "host": "a.test", "port": 443 }),
        json!({ "event": "pushed", "remote": "r", "reference": odd, "old": "0", "new": "1" }),
        json!({ "event": "package", "package": package }),
        json!({ "event": "pulled", "image": odd, "tag": null, "digest": "sha256:0" }),
        json!({ "event": "withheld", "package": odd, "releases": 1, "reason": odd }),
        json!({ "event": "tool", "server": "s", "tool": odd }),
        json!({ "event": "renewed", "credential": "c" }),
        json!({ "event": "notice", "text": odd }),
        json!({ "event": "asked", "id": "1", "request": odd, "setting": "" }),
        json!({ "event": "answered", "id": "1", "approved": false, "by": "user" }),
        json!({ "event": "allowed", "settings": [odd] }),
        json!({ "event": "unreachable", "host": "a.test", "port": 1, "reason": odd }),
        json!({ "event": "limit_hit", "limit": "time", "value": "1s" }),
        json!({ "event": "obstacle", "kind": "file", "subject": odd, "reason": odd, "certain": true }),
        json!({ "event": "flooded", "events": 3 }),
        json!({ "event": "undone" }),
        json!({ "event": "synced", "files": 1 }),
        json!({ "event": "crossed", "to": "host", "files": 1, "paths": [odd], "commits": [] }),
        json!({ "event": "checkpointed", "name": "a" }),
        json!({ "event": "rewound", "name": "a" }),
        json!({ "event": "forked", "from": "a" }),
        json!({ "event": "discarded" }),
    ];
    for method in ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "TRACE", "PATCH"] {
        events.push(json!({ "event": "request", "host": "a.test", "port": 80, "method": method, "path": "/" }));
    }
    let mut lines = String::new();
    for mut event in events {
        (event["version"], event["time"], event["previous"]) =
            (json!(1), json!("2026-01-01T00:00:00.000Z"), json!(""));
        lines += &format!("{event}\n");
    }
    w.write("../lines", lines + "damaged\n");
    w.sh(&format!("cat ~/lines >>$(ls {}/logs/*.jsonl)", w.state().display())).ok();

    let classes = validate(w, "cofferdam log --format ocsf").ok();
    assert_eq!(classes.matches("unreadable base_event").count(), 1, "{classes}");
    assert!(!w.sh("cofferdam log --format ocsf").ok().contains(['\u{1b}', '\u{9b}']));
    // The validator does notice a fault.
    validate(w, r#"cofferdam log --format ocsf | sed -n '1s/"severity_id":1/"severity_id":7/p'"#)
        .says("severity_id")
        .exits(1);
    assert_eq!(w.sh("cofferdam log --format json").ok(), w.sh("cofferdam log --json").ok());
}
