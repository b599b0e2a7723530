//! Building a dev container from its image or Dockerfile and its features.

use super::{FILE, ON_IMAGE, feature_archive, image, write_feature, write_image};
use crate::world::{Internet, REGISTRY, World, each_user};

#[test]
fn a_dev_container_built_from_a_dockerfile_starts_a_second_time_from_the_cache() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    w.push_image("base:1", &image());
    let manifest = r#"{"options": {"flavour": {"default": "plain"}, "size": {"default": "small"}},
        "containerEnv": {"PATH": "/opt/feature:${PATH}"}}"#;
    let line = "$FLAVOUR $SIZE $_REMOTE_USER $_REMOTE_USER_HOME $(id -u) $(cat /built)";
    w.push_artifact("features/spice:1", &feature_archive(manifest, line));
    w.write("greeting", "hello\n");
    w.write(
        ".devcontainer/Dockerfile",
        format!(
            "FROM {REGISTRY}/base:1 AS dev\nARG WORD\nCOPY greeting /etc/\n\
             RUN echo $WORD $(cat /proc/sys/kernel/random/uuid) >/built\nFROM dev\nRUN false\n"
        ),
    );
    let file = format!(
        r#"{{ // Saved by hand.
            "build": {{"dockerfile": "Dockerfile", "context": "..", "target": "dev", "args": {{"WORD": "word"}}}},
            "features": {{"{REGISTRY}/features/spice:1": {{"flavour": "hot"}}}},
            "remoteUser": "dev",
        }}"#
    );
    w.write(FILE, &file);

    let show = "cat /etc/greeting /installed; echo $PATH";
    let first = w.run("--devcontainer", show);
    first.says("RUN echo").says("the feature").prints("hello\nhot small dev /home/dev 0 word ");
    first.prints("/opt/feature:").ok();

    // Had a step run again, it would have written another random id.
    internet.heard();
    let second = w.run("--devcontainer", show);
    assert_eq!(second.ok(), first.ok());
    assert!(!second.stderr.contains("RUN") && !second.stderr.contains("feature"), "{second:?}");
    assert_eq!(internet.heard(), "");
    w.sh("cofferdam log").prints("Dockerfile:4: RUN echo").prints("features/spice:1").ok();

    w.write(FILE, file.replace("hot", "mild"));
    let changed = w.run("--devcontainer", show);
    assert_eq!(changed.ok(), first.ok().replace("hot", "mild"));
}

#[test]
fn commands_get_the_user_the_variables_and_the_paths_that_the_file_expects() {
    each_user(|w| {
        let label = r#"[{"remoteUser": "dev", "containerEnv": {"A": "label", "B": "label"}}]"#;
        write_image(
            w,
            &image().with("Labels", serde_json::json!({ "devcontainer.metadata": label })),
        );
        w.write("README", "readme\n");
        w.write(
            FILE,
            r#"{"image": "overridden.test/image", "workspaceFolder": "/work",
                "containerEnv": {"B": "file", "MINE": "file"}, "remoteEnv": {"C": "${containerEnv:B}+"}}"#,
        );
        let ran = w.run(
            &format!("{ON_IMAGE} --env MINE=mine"),
            "id -un; echo $A $B $C $MINE; tool; cat /work/README /workspaces/project/README
             touch ~/.local/bin/installed; ls /home/dev/.local/bin",
        );
        assert_eq!(ran.ok(), "dev\nlabel file file+ mine\ntool 1\nreadme\nreadme\ninstalled");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn features_come_from_three_places_and_follow_what_they_depend_on() {
    let w = &World::ordinary();
    let _internet = Internet::start(w).with_images(w);
    write_image(w, &image());
    let needs = format!(r#"{{"dependsOn": {{"{REGISTRY}/features/z:1": {{"version": "2"}}}}}}"#);
    w.push_artifact("features/a:1", &feature_archive(&needs, "a"));
    let pinned = w.push_artifact("features/z:1", &feature_archive("{}", "z$VERSION"));
    w.push_artifact("features/z:1", &feature_archive("{}", "moved"));
    let archive = feature_archive("{}", "archive");
    std::fs::write(w.scratch().join("images/blobs/sha256/feature.tgz"), archive.bytes()).unwrap();
    let url = format!("https://{REGISTRY}/store/sha256:feature.tgz");
    let manifest = r#"{"entrypoint": "echo entered >/tmp/order", "postCreateCommand": "echo feature >>/tmp/order"}"#;
    write_feature(w, "local", manifest, "echo local $(ls) >>/installed");
    w.write(
        FILE,
        format!(
            r#"{{"features": {{"{REGISTRY}/features/a:1": {{}}, "./local": {{}}, "{url}": {{}}}},
                "overrideFeatureInstallOrder": ["{url}"], "postCreateCommand": "echo file >>/tmp/order"}}"#
        ),
    );
    let lock = |id: &str, digest: &str| {
        let lock = format!(r#"{{"features": {{"{id}": {{"integrity": "{digest}"}}}}}}"#);
        w.write(".devcontainer/devcontainer-lock.json", lock);
    };

    lock(&format!("{REGISTRY}/features/z:1"), &pinned);
    assert_eq!(
        w.run(ON_IMAGE, "cat /installed /tmp/order").ok(),
        "archive\nlocal devcontainer-feature.json install.sh\nz2\na\nentered\nfeature\nfile"
    );
    lock(&url, &pinned);
    w.run(ON_IMAGE, "true").refuses("its lock file has another", "devcontainer-lock.json");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_step_that_is_refused_the_network_says_what_to_allow() {
    let w = &World::ordinary();
    let internet = Internet::start(w);
    write_image(w, &image());
    let fetch = r#"exec 3<>/dev/tcp/docs.test/80; printf 'GET / HTTP/1.0\r\nHost: docs.test\r\n\r\n' >&3; head -1 <&3 | grep 200"#;
    write_feature(w, "fetch", "{}", fetch);
    w.write(FILE, r#"{"features": {"./fetch": {}}}"#);

    w.run(ON_IMAGE, "true").says("--allow docs.test").says("allow what it needs").exits(125);
    assert_eq!(internet.heard(), "");
    w.run(&format!("{ON_IMAGE} --allow docs.test"), "true").ok();
    // The cached step needs no rule any more.
    w.run(ON_IMAGE, "true").ok();
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn one_of_several_files_is_chosen_and_a_compose_service_is_used() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write(".devcontainer/other/devcontainer.json", "{}");
    w.write(
        ".devcontainer/api/devcontainer.json",
        r#"{"dockerComposeFile": "../../compose.yml", "service": "api"}"#,
    );
    w.write(
        "compose.yml",
        "services:\n  api:\n    user: dev\n    environment: [A=b]\n    volumes: ['.:/app']\n  db: {image: db}\n",
    );
    w.run("--devcontainer", "true").refuses("several dev containers", "api, other");
    w.run("--devcontainer-config other", "true").refuses("names no image", "--image");
    let ran =
        w.run("--devcontainer-config api --image oci:$SCRATCH/image", "echo $USER $A /app/*.yml");
    assert_eq!(ran.says("not obeyed: the service db").ok(), "dev b /app/compose.yml");
}
