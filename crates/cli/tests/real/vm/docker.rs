//! A real Docker engine in the guest, with Compose and a real registry.

use serde_json::json;

use crate::world::{CURL, Internet, REAL_REGISTRY, SLOW, World, quote};

const COMPOSE: &str = r#"
services:
  database:
    image: REGISTRY/team/database:1
    command: redis-server --protected-mode no --dir /data
    volumes: ["data:/data"]
  app:
    build: .
    command: httpd -f -p 80 -h /project/www
    volumes: [".:/project"]
    ports: ["8080:80", "8081:80"]
    depends_on: [database]
volumes:
  data:
"#;

/// The step that fetches a page shows that a build trusts the sandbox's CA.
const DOCKERFILE: &str = r#"FROM REGISTRY/team/base:1
RUN ["curl", "-fsS", "-o", "/page", "https://docs.test/"]
"#;

/// The application's tests, which run in its container.
const TESTS: &str = r#"set -e
test -s /page
ask() { printf '%s\r\nQUIT\r\n' "$1" | nc database 6379 | tr -d '\r'; }
until ask PING | grep -q PONG; do sleep 1; done
ask 'SET greeting hello' | grep -qx +OK
ask 'GET greeting' | grep -qx hello
curl -sS https://evil.test/secret | grep 'no rule allows it'
echo passed >/project/report
"#;

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_compose_project_builds_and_passes_its_tests_behind_the_gateway() {
    let w = &World::ordinary().with_vm();
    let internet = Internet::start(w).with_real_registry(w);
    w.trust_only_the_test_ca();
    w.sh(&format!(
        "PATH=$PATH:$TOOLS/images/bin; cd; cp -r $TOOLS/docker .; umoci init --layout layout
        for name in base database; do
            umoci new --image layout:$name; umoci insert --rootless --image layout:$name docker/$name /
            umoci config --image layout:$name --config.env PATH=/bin
            skopeo copy -q --dest-creds dev:s3cret oci:layout:$name docker://{REAL_REGISTRY}/team/$name:1
        done"
    ))
    .ok();
    let login = json!({ "auths": { REAL_REGISTRY: { "username": "dev", "password": "s3cret" } } });
    w.write("../.docker/config.json", login.to_string());
    w.write("compose.yaml", COMPOSE.replace("REGISTRY", REAL_REGISTRY));
    w.write("Dockerfile", DOCKERFILE.replace("REGISTRY", REAL_REGISTRY));
    w.write("tests.sh", TESTS);
    w.write("www/index.html", "served by a container\n");

    let rules = format!("--allow https://{REAL_REGISTRY} --allow docs.test --publish 8080");
    w.sh(&format!("cofferdam start --name box --docker --memory 2GiB {rules}")).ok();
    let exec = |script: &str| {
        w.spawn(&format!("cofferdam exec -s box -- sh -euc {}", quote(script))).finish_within(SLOW)
    };
    exec("docker compose up --detach --build; docker compose exec -T app sh /project/tests.sh")
        .exits(0)
        .says("refused: GET evil.test/secret");
    w.sh("cofferdam log -s box").prints("evil.test/secret");
    assert!(!internet.heard().contains("evil.test"));

    // Only the port that is published reaches the host.
    assert_eq!(exec(&format!("{CURL} localhost:8081")).ok(), "served by a container");
    assert_eq!(w.sh(&format!("{CURL} 127.0.0.1:8080")).ok(), "served by a container");
    w.sh(&format!("{CURL} 127.0.0.1:8081")).exits(7);

    exec("sudo grep -r s3cret ~/.docker /run/docker.log /proc/[0-9]*/environ -s || echo absent")
        .prints("absent");

    w.sh("cofferdam stop -s box").ok();
    drop(internet);
    exec("docker image ls; docker volume ls").prints("team/database").prints("project_data");

    assert!(!w.has("report"));
    w.sh("cofferdam apply -s box report").ok();
    assert_eq!(w.read("report"), "passed\n");
}
