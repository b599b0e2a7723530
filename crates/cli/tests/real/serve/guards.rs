//! What the server refuses: strangers, sandboxes, and more than its limits.

use super::{KEY, Server};
use crate::world::{Internet, World, each_user, wait_until};

#[test]
fn every_route_refuses_a_missing_or_wrong_key() {
    let w = &World::ordinary();
    let server = Server::start(w, "");
    let sandbox = server.create("{}");
    let own = format!("/sandboxes/{}", sandbox.id);
    let routes = [
        ("GET", "/health"),
        ("GET", "/metrics"),
        ("GET", "/v2/sandboxes"),
        ("POST", "/v2/sandboxes"),
        ("GET", &own),
        ("DELETE", &own),
        ("POST", "/v3/templates"),
        ("PUT", "/uploads/a/b?token=c"),
        ("GET", "/files?path=a&signature=v1_b"),
        ("GET", "/no/such/route"),
    ];
    let wrong_credentials = [
        String::new(),
        format!("-H 'X-API-Key: {KEY}0'"),
        format!("-H 'Authorization: Bearer {}'", &KEY[..KEY.len() - 1]),
        // A sandbox's token is not the key, not even for that sandbox's life cycle.
        format!("-H 'X-API-Key: {0}' -H 'X-Access-Token: {0}'", sandbox.token),
    ];
    for (method, path) in routes {
        for credential in &wrong_credentials {
            server.curl(path, &format!("-X {method} {credential}")).prints(" 401");
        }
    }
    server.curl(&own, &format!("-X DELETE {}", sandbox.flags())).prints(" 501");
    assert_eq!(server.call("GET", &own, "").0, 200);

    server.curl("/health", &format!("-H 'X-API-Key: {KEY}'")).prints(r#"{"status":"ok"} 200"#);
    server
        .curl("/metrics", &format!("-H 'Authorization: Bearer {KEY}'"))
        .prints("cofferdam_sandboxes{state=\"running\"} 1\n")
        .prints("cofferdam_requests_total{route=\"refused\",status=\"401\"} 40\n")
        .prints("cofferdam_sandbox_start_seconds_count 1\n");
}

#[test]
fn a_token_opens_only_its_own_sandbox() {
    let w = &World::ordinary();
    let server = Server::start(w, "");
    let (own, other) = (server.create("{}"), server.create("{}"));
    server.curl("/files?path=a", &format!("{} -d canary", other.flags())).prints(" 200");
    server.curl("/files?path=a", &other.flags()).prints("canary 200");
    server.curl("/files?path=a", &own.flags()).prints(" 404");

    let by_host = |port| format!("-H 'Host: {port}-{}.localhost'", other.id);
    for addressee in [format!("-H 'E2b-Sandbox-Id: {}'", other.id), by_host(49983)] {
        for token in ["", &own.token, &other.ports_token] {
            let flags = format!("{addressee} -H 'X-Access-Token: {token}'");
            server.curl("/files?path=a", &flags).prints(" 401");
            server.curl("/process.Process/List", &format!("{flags} --json {{}}")).prints(" 401");
        }
        let flags = format!("{addressee} -H 'E2b-Traffic-Access-Token: {}'", other.ports_token);
        server.curl("/files?path=a", &flags).prints(" 401");
    }
    for (token, reply) in
        [("", " 401"), (&own.ports_token, " 401"), (&other.ports_token, "not open")]
    {
        let flags = format!("{} -H 'E2b-Traffic-Access-Token: {token}'", by_host(8000));
        server.curl("/", &flags).prints(reply);
    }
}

#[test]
fn no_sandbox_reaches_the_service_whatever_the_policy_allows() {
    each_user(|w| {
        let _internet = Internet::start(w);
        // Port 3001 is the control: the same rules do lead to another server of the host.
        let mut control = w.spawn("exec python3 -u -m http.server 3001");
        control.line();
        let mut rules = "--allow '*'".to_owned();
        for port in [3000, 3001] {
            rules += &format!(" --reach {port} --allow '*:{port}'");
            rules += &format!(" --allow 203.0.113.1:{port} --allow own.test:{port}");
        }
        let server = Server::start(w, &format!("--listen 0.0.0.0:3000 {rules}"));
        let sandbox = server.create("{}");

        let script = format!(
            "for host in localhost 203.0.113.1 own.test; do
                curl -fsS -o /dev/null http://$host:3001/
                if curl -fsS -H 'X-API-Key: {KEY}' http://$host:3000/health; then exit 1; fi
            done"
        );
        server.exec(&sandbox, &script).ok();
        // That also holds for a sandbox that is not the server's.
        w.run(&rules, &script).says("`cofferdam serve` listens there").ok();
        w.sh(&format!("curl -fsS -H 'X-API-Key: {KEY}' http://own.test:3000/health")).ok();
        let metrics = server.curl("/metrics", &format!("-H 'X-API-Key: {KEY}'")).ok();
        assert!(
            metrics.contains("status=\"200\"} 1\n") && !metrics.contains("refused"),
            "{metrics}"
        );
        let search = format!("! grep -s {KEY} /proc/*/environ; echo $?");
        assert_eq!(server.exec(&sandbox, &search).ok(), "0");
    });
}

#[test]
fn each_limit_gives_a_clear_refusal() {
    let w = &World::ordinary();
    let server = Server::start(w, "--max-sandboxes 2 --max-body 1MiB --max-timeout 1h --memory 1G");
    let refuses = |body: &str, status, words: &str| {
        let (found, reply) = server.call("POST", "/v2/sandboxes", body);
        assert!(found == status && reply["message"].as_str().unwrap().contains(words), "{reply}");
    };
    refuses(r#"{"timeout": 3601}"#, 403, "--max-timeout");
    refuses(r#"{"memoryMB": 1025}"#, 403, "at most 1024 MiB");
    refuses(r#"{"timeout": -1}"#, 400, "JSON is not valid");
    refuses(r#"{"envVars": {"A=B": ""}}"#, 400, "cannot be set");
    refuses(r#"{"novelty": 1}"#, 501, "does not support the option `novelty`");
    let sandbox = server.create("{}");
    let last = server.create("{}");
    refuses("{}", 429, "--max-sandboxes");
    assert_eq!(server.call("DELETE", &format!("/sandboxes/{}", last.id), "").0, 204);
    server.create("{}");

    let flags = sandbox.flags();
    w.sh("yes | head -c 1M >fits; head -c 3M /dev/zero | tee large | gzip >small.gz").ok();
    server.curl("/files?path=a", &format!("{flags} --data-binary @fits")).prints(" 200");
    for upload in [
        "--data-binary @large",
        "--data-binary @large -H 'Transfer-Encoding: chunked'",
        "--data-binary @small.gz -H 'Content-Encoding: gzip'",
    ] {
        server
            .curl("/files?path=a", &format!("{flags} {upload}"))
            .prints("--max-body")
            .prints(" 413");
    }
    server.exec(&sandbox, "test $(wc -c <~/a) = 1048576; grep -q y ~/a").ok();
}

#[test]
fn the_rate_is_limited_for_each_credential_and_a_stranger_uses_up_none() {
    let w = &World::ordinary();
    let server = Server::start(w, "--max-rate 2");
    server.curl("/health?[1-20]", "").prints(" 401");
    let sandbox = server.create("{}");
    let key = format!("-H 'X-API-Key: {KEY}'");
    server
        .curl("/health?[1-200]", &format!("{key} -i"))
        .prints("--max-rate")
        .prints("retry-after: 1");
    server.curl("/health", &sandbox.flags()).prints(" 204");
    server.curl("/health?[1-200]", &sandbox.flags()).prints(" 429");
    wait_until("the key may call again", || server.call("GET", "/health", "").0 == 200);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn neither_one_sandbox_nor_a_stranger_can_hold_all_connections() {
    let w = &World::ordinary();
    Server::start(w, "").python("crowd");
}

#[test]
fn it_does_not_start_without_a_good_key_or_beside_another() {
    let w = &World::ordinary();
    for key in ["", "COFFERDAM_API_KEY=short"] {
        w.sh(&format!("{key} cofferdam serve")).refuses("at least 16", "openssl rand");
    }
    let serve = format!("COFFERDAM_API_KEY={KEY} cofferdam serve");
    w.sh(&format!("{serve} --env COFFERDAM_API_KEY")).says("to every sandbox").exits(125);
    w.sh(&format!("{serve} --listen nonsense")).says("write it like").exits(125);

    let _server = Server::start(w, "");
    assert_eq!(w.sh("ss -Htln | awk '{ print $4 }'").ok(), "127.0.0.1:3000");
    w.sh(&format!("{serve} --listen 3001")).refuses("another `cofferdam serve`", "stop it");
    w.sh(&format!("{serve} .")).refuses("cannot listen on 127.0.0.1:3000", "--listen");
}
