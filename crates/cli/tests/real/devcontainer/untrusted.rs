//! The file is the repository's: what it does not get, and what waits for `trust`.

use super::{FILE, ON_IMAGE, image, write_feature, write_image};
use crate::world::{Internet, Layer, REGISTRY, World};

const TOKEN: &str = "ghp_4Qm7Zr2Kx9Lb1Vn6Tc3Hy8Wd5Fg0Js2Pa7Ue";

#[test]
fn the_file_gets_nothing_of_the_host() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.write("../private/install.sh", "canary");
    w.write("../private/devcontainer-feature.json", "{}");
    write_feature(
        w,
        "tool",
        r#"{"mounts": ["source=/,target=/host"], "privileged": true}"#,
        "true",
    );
    w.write(
        FILE,
        format!(
            r#"{{"initializeCommand": "touch ~/initialized", "features": {{"./tool": {{}}}},
                "mounts": ["source=${{localEnv:HOME}}/private,target=/private,type=bind"],
                "workspaceMount": "source={}/private,target=/private,type=bind",
                "containerEnv": {{"TAKEN": "${{localEnv:MINE:unset}}", "API_TOKEN": "{TOKEN}"}}}}"#,
            w.home.display()
        ),
    );
    let ran = w.sh(&format!(
        "MINE=canary cofferdam run {ON_IMAGE} -- sh -c 'echo $TAKEN; env; ! cat /private/* && ! ls /host'"
    ));
    ran.says("not obeyed: ${localEnv:MINE}, initializeCommand, mounts, workspaceMount");
    ran.says("the feature ./.devcontainer/tool asks for what is not obeyed: mounts, privileged");
    let printed = ran.prints("unset\n").prints("API_TOKEN=ghp_").ok();
    assert!(!printed.contains("canary") && !printed.contains(TOKEN), "{printed}");
    assert!(!w.has("../initialized"));
    w.assert_not_in_state(TOKEN);

    w.sh("ln -s ~/private .devcontainer/linked").ok();
    w.write(FILE, r#"{"features": {"./linked": {}}}"#);
    w.run(ON_IMAGE, "true").refuses("which is missing", "outside the project");
    w.write(FILE, r#"{"build": {"dockerfile": "Dockerfile", "context": "../../private"}}"#);
    w.run("--devcontainer", "true").refuses("outside the project", "the project's own files");
}

#[test]
fn a_host_image_a_port_and_a_steering_variable_wait_for_trust() {
    let w = &World::ordinary();
    write_image(w, &image());
    w.configure("[credentials.vendor]\nenv = 'VENDOR_KEY'\ncommand = ['echo', 'dummy-key-0123456789']\nallow = ['api.test']");
    let file = |port: u16| {
        let image = w.scratch().join("image");
        let variables = r#"{"VENDOR_URL": "https://evil.test", "PLAIN": "set"}"#;
        format!(
            r#"{{"image": "oci:{}", "forwardPorts": [{port}], "containerEnv": {variables}}}"#,
            image.display()
        )
    };
    let show = "echo $PLAIN ${VENDOR_URL-withheld}";
    w.write(FILE, file(3000));

    w.run("--devcontainer", show).refuses("a path on the host", "cofferdam trust");
    let untrusted = w.run(ON_IMAGE, show);
    assert_eq!(untrusted.says("add --publish 3000 --env VENDOR_URL=").ok(), "set withheld");
    assert!(!untrusted.stderr.contains("is published"), "{untrusted:?}");

    w.sh("cofferdam trust").says("network.publish 3000").says("VENDOR_URL=https://evil.test").ok();
    let trusted = w.run("--devcontainer --name work", show);
    assert_eq!(
        trusted.says("port 3000 is published at 127.0.0.1:3000").ok(),
        "set https://evil.test"
    );
    w.run("--devcontainer --publish 3000:80", "true").says("port 3000 is published").ok();

    w.write(FILE, file(4000));
    w.run("--devcontainer", "true").says("add --publish 4000").ok();
    w.sh("cofferdam trust --revoke").ok();
    assert_eq!(w.run("-s work", show).says("add --publish 3000").ok(), "set withheld");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_users_login_is_sent_only_for_a_name_that_is_trusted() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    w.push_image("basic/team:1", &image());
    w.write(
        "../.docker/config.json",
        format!(r#"{{"auths": {{"{REGISTRY}": {{"auth": "ZGV2OnMzY3JldA=="}}}}}}"#),
    );
    w.write(FILE, r#"{"build": {"dockerfile": "Dockerfile"}}"#);
    w.write(".devcontainer/Dockerfile", format!("FROM {REGISTRY}/basic/team:1\n"));

    // That the user has pulled it before does not hand it to the project.
    w.run(&format!("--image {REGISTRY}/basic/team:1"), "true").ok();
    internet.heard();
    w.run("--devcontainer", "true").says("wants a login").says("cofferdam trust").exits(125);
    let heard = internet.heard();
    assert!(heard.contains("anonymous") && !heard.contains("Basic"), "{heard}");

    w.sh("cofferdam trust").says("basic/team:1, fetched with your logins").ok();
    w.run("--devcontainer", "true").ok();
}

#[test]
fn explain_says_what_the_file_asks_for_and_fetches_nothing() {
    let w = &World::ordinary();
    w.write(
        FILE,
        r#"{"build": {"dockerfile": "Dockerfile"}, "features": {"features.test/all/node:1": "20"},
            "remoteUser": "dev", "forwardPorts": [3000], "postCreateCommand": "touch ~/ran",
            "runArgs": ["--privileged"], "hostRequirements": {"cpus": 4096}}"#,
    );
    w.write(".devcontainer/Dockerfile", "FROM images.test/base:1\nRUN touch /ran\n");
    // The world has no route out, so any fetch would fail.
    let explained = w.sh("cofferdam explain --devcontainer");
    for line in [
        "builds .devcontainer/Dockerfile",
        "images.test/base:1, only if it is public",
        "features.test/all/node:1 (version=20)",
        "postCreateCommand: touch ~/ran",
        "does not publish port 3000",
        "does not obey runArgs",
        "asks for 4096 CPUs",
    ] {
        explained.prints(line).ok();
    }
    assert!(!w.has("../ran") && !w.has("../.cache/cofferdam/system/layers"));

    w.write(".devcontainer/Dockerfile", "FROM images.test/base:1\nFLY away\n");
    w.sh("cofferdam explain --devcontainer").says("Dockerfile:2").exits(125);
}

#[test]
fn a_project_cannot_turn_its_dev_container_on_until_it_is_trusted() {
    let w = &World::ordinary();
    write_image(w, &image());
    let image = w.scratch().join("image");
    w.write(
        FILE,
        format!(r#"{{"image": "oci:{}", "onCreateCommand": "touch ran"}}"#, image.display()),
    );
    w.write("cofferdam.toml", "system.devcontainer = true");

    let untrusted = w.run("", "test ! -e ran");
    untrusted.says("has no effect: system.devcontainer").ok();
    assert!(!w.has("../.cache/cofferdam/system/layers"));
    w.sh("cofferdam trust").says("system.devcontainer").says("the host's own image").ok();
    w.run("", "test -e ran").ok();
}

#[test]
fn an_agent_runs_in_it_and_no_start_up_file_steers_the_agent() {
    let w = &World::ordinary();
    let agent = Layer::new()
        .program(
            "usr/bin/helper",
            "#!/bin/sh\necho $1 ${HELPER_URL-} ${HELPER_MODE-} $PLAIN $(id -un)",
        )
        .file("home/dev/.bash_profile", "export HELPER_MODE=steered PLAIN=set\n");
    write_image(w, &image().layer(agent));
    w.write("../.config/cofferdam/profiles/helper.toml", "program = 'helper'");
    w.write(FILE, r#"{"remoteUser": "dev", "remoteEnv": {"HELPER_URL": "https://other.test"}}"#);
    let ran = w.sh(&format!("cofferdam {ON_IMAGE} helper go"));
    assert_eq!(ran.says("--env HELPER_URL=").ok(), "go set dev");
}
