//! With `--docker`, the gateway pulls images for clients inside, and the user's login stays outside.

use serde_json::json;

use crate::world::{Internet, Layer, REAL_REGISTRY, REGISTRY, Ran, SLOW, TestImage, World, quote};

const TOOLS: &str = "PATH=$TOOLS/images/bin:$PATH";

fn log_in(w: &World, registry: &str) {
    let login = json!({ "auths": { registry: { "username": "dev", "password": "s3cret" } } });
    w.write("../.docker/config.json", login.to_string());
}

fn run(w: &World, flags: &str, script: &str) -> Ran {
    let command = format!("{TOOLS}; cofferdam run --docker {flags} -- bash -euc {}", quote(script));
    w.spawn(&command).finish_within(SLOW)
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn skopeo_reads_a_real_registry_with_the_users_login_and_cannot_write_to_it() {
    let w = &World::ordinary().with_vm();
    w.configure(&format!("files.read = ['{}/tools/images']", w.scratch().display()));
    let _internet = Internet::start(w).with_real_registry(w);
    let image = format!("docker://{REAL_REGISTRY}/team/app");
    TestImage::empty().layer(Layer::new().file("a", "1")).write_layout(&w.scratch().join("layout"));
    let push =
        format!("{TOOLS}; skopeo copy -q --dest-creds dev:s3cret oci:$SCRATCH/layout {image}:1");
    w.sh(&push).ok();
    let outside = w.json(&format!("{TOOLS}; skopeo inspect --creds dev:s3cret {image}:1"));
    log_in(w, REAL_REGISTRY);
    w.trust_only_the_test_ca();

    let script = format!(
        "skopeo inspect --format '{{{{.Digest}}}} {{{{.RepoTags}}}}' {image}:1
        skopeo copy -q {image}:1 oci:/tmp/copy:1
        if skopeo copy -q oci:/tmp/copy:1 {image}:2 || skopeo delete {image}:1; then exit 9; fi
        if skopeo inspect {image}:absent; then exit 9; fi"
    );
    let ran = run(w, &format!("--name a --allow https://{REAL_REGISTRY}"), &script);
    let digest = outside["Digest"].as_str().unwrap();
    ran.exits(0).prints(&format!("{digest} [1]")).says("the registry does not have it");
    w.sh("cofferdam log -s a").prints(&format!("{REAL_REGISTRY}/team/app:1@{digest}"));
    let tags = w.json(&format!("{TOOLS}; skopeo list-tags --creds dev:s3cret {image}"));
    assert_eq!(tags["Tags"], json!(["1"]));
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn docker_pulls_with_a_token_that_stays_outside_and_a_second_sandbox_uses_the_cache() {
    let w = &World::ordinary().with_vm();
    let internet = Internet::start(w).with_images(w);
    w.push_image("private/app:1", &TestImage::empty().layer(Layer::new().file("a", "1")));
    log_in(w, REGISTRY);
    w.trust_only_the_test_ca();
    let allowed = format!("--name a --allow 'https://{REGISTRY}/v2/private/**'");
    let pull = format!("docker pull -q {REGISTRY}/private/app:1");
    let downloads = |heard: &str| heard.matches("GET store.registry.test").count();

    let others = format!("docker pull {REGISTRY}/basic/app:1 || docker pull evil.test/app");
    run(w, &allowed, &format!("{pull}; {others}"))
        .exits(1)
        .prints("private/app:1")
        .says("The cofferdam sandbox refused GET https://images.registry.test:5000/v2/basic/app")
        .says("--allow evil.test");
    let heard = internet.heard();
    assert_eq!(downloads(&heard), 2, "{heard}");
    assert!(!heard.contains("basic/app") && !heard.contains("evil.test"), "{heard}");
    for line in heard.lines().filter(|line| line.contains("store.registry.test:5000/")) {
        assert!(line.contains("anonymous"), "{line}");
    }
    w.sh("cofferdam log -s a").prints(&format!("{REGISTRY}/private/app:1@sha256:"));
    w.sh("grep -rE 's3cret|token-[0-9]{6}' ~/.cache/cofferdam/blobs ~/.local --exclude '*.img'")
        .exits(1);

    run(w, &format!("--allow https://{REGISTRY}"), &pull).ok();
    assert_eq!(downloads(&internet.heard()), 0);
    assert_eq!(w.sh("cofferdam gc >&2; ls ~/.cache/cofferdam/blobs").ok(), "");
}
