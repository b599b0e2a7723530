//! Registries come from the user's own package managers, and their logins stay outside.

use crate::{
    packages::{run, set_up},
    world::{SLOW, World, each_user, quote},
};

const TOKEN: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";
const SCOPE: &str = "@team:registry=https://team.registry.test/npm/\n//team.registry.test/npm/:_authToken=${TEAM_TOKEN}\n";

#[test]
fn a_private_scope_works_unasked_and_its_token_stays_outside() {
    each_user(|w| {
        let internet = set_up(w);
        internet.accept(&format!("Bearer {TOKEN}"));
        w.write("../.npmrc", w.read("../.npmrc") + &SCOPE.replace("${TEAM_TOKEN}", TOKEN));
        w.write(
            "../.config/pip/pip.conf",
            format!("[global]\nindex-url = https://me:{TOKEN}@html.registry.test/simple\n"),
        );
        let script = "npm add @team/private lib >&2; rm -r node_modules ~/.npm; npm ci >&2; curl -sSf https://html.registry.test/simple/lib/ >&2; cat ~/.npmrc ~/.config/pip/pip.conf; env";
        let seen_inside = run(w, "--name kept", script)
            .says("credential: registry at team.registry.test")
            .prints("@team:registry=")
            .ok();
        assert!(!seen_inside.contains(TOKEN));
        let heard = internet.heard();
        assert!(heard.contains("simple/lib/ Basic "), "{heard}");
        for line in heard.lines() {
            assert_eq!(line.contains(TOKEN), line.contains(" team.registry.test/"), "{line}");
        }
        w.assert_not_in_state(TOKEN);
        w.sh(&format!("grep -r {TOKEN} ~/.cache/cofferdam")).exits(1);
    });
}

#[test]
fn a_projects_own_registry_waits_for_trust() {
    let w = World::ordinary();
    let internet = set_up(&w);
    internet.accept(&format!("Bearer {TOKEN}"));
    w.write(".npmrc", SCOPE);
    let install = || {
        w.sh(&format!("TEAM_TOKEN={TOKEN} cofferdam run --rm --packages -- npm add @team/private"))
    };
    install().says("asks for npm packages from https://team.registry.test/npm/; `cofferdam trust` allows that").exits(1);
    assert!(!internet.heard().contains("team"));
    w.sh(&format!("TEAM_TOKEN={TOKEN} cofferdam trust"))
        .says("a login for team.registry.test/npm/ from your $TEAM_TOKEN")
        .ok();
    install().ok();
    w.write(".npmrc", SCOPE.replace("team.registry", "other.registry"));
    install().exits(1);
    assert!(!internet.heard().contains("other"));
    w.run("--rm", "npm add lib").says("allow it with --packages").exits(1);
}

#[test]
fn a_tool_is_asked_for_its_default_once_and_in_an_empty_sandbox() {
    let w = World::ordinary();
    let internet = set_up(&w);
    w.sh("rm ~/.npmrc ~/.config/uv/uv.toml ~/.local/bin/{pnpm,yarn}").ok();
    w.write("marker", "");
    w.write("bin/npm", "#!/bin/sh\necho https://planted.test\n");
    // Each stands for a tool with a built-in registry, and answers only if the project is out of sight.
    let unseen = format!(
        "#!/bin/sh\ntest -e marker -o -e {}/marker && exit; touch ~/ran\n",
        w.project.display()
    );
    w.write("../.local/bin/npm", format!("{unseen}echo https://npm.registry.test/$(date +%N)/\n"));
    w.write(
        "../.local/bin/uv",
        format!("{unseen}curl https://json.registry.test:8443/own/nothing/\n"),
    );
    let explain = || {
        w.sh("chmod +x bin/npm; PATH=$PWD/bin:~/.local/bin:$PATH cofferdam explain --packages | grep ' from '").ok()
    };
    w.sh("chmod +x ~/.local/bin/npm").ok();
    let first = explain();
    assert!(
        first.contains("npm from https://npm.registry.test/")
            && first.contains("pypi from https://json.registry.test:8443/own/"),
        "{first}"
    );
    assert!(explain() == first && !w.has("../ran") && internet.heard().is_empty());
    w.sh("cofferdam packages update").ok();
    assert_ne!(explain(), first);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn real_packages_install_and_their_lock_files_are_as_outside() {
    let (w, variables) = World::online();
    let rust = w.lend_rust();
    w.sh("mkdir -p ~/.local/bin; cp $TOOLS/python/bin/uv ~/.local/bin").ok();
    w.write("package.json", r#"{"name": "app", "dependencies": {"express": "4.21.2"}}"#);
    w.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.10'\ndependencies = ['requests']\n");
    w.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nserde = '1'\n",
    );
    w.write("src/lib.rs", "pub use serde;\n");
    w.write(".gitignore", "node_modules\n.venv\ntarget\n");
    // Otherwise a release of the last few days would rightly differ.
    w.configure("packages.min_age = 0");
    let sh = |script: &str| {
        w.spawn(&format!("{variables} {rust}:~/.local/bin; {script}")).finish_within(SLOW)
    };
    let use_them = "node -e 'require(\"express\")'; uv run -q python -c 'import requests'; cargo build -q --locked";
    let install = format!(
        "npm install --silent; uv sync -q; cargo generate-lockfile -q; {use_them}
        /usr/bin/python3 -m venv /tmp/v; /tmp/v/bin/pip install -q requests"
    );
    sh(&format!("cp -r . ~/outside; cofferdam run --packages -- bash -euc {}", quote(&install)))
        .says("new to the project")
        .ok();
    let listed = w.sh("cofferdam packages").ok();
    assert!(
        ["express", "requests", "serde"].iter().all(|name| listed.contains(&format!(" {name} "))),
        "{listed}"
    );
    w.sh("cofferdam apply --flagged").ok();
    sh(&format!("(cd ~/outside; {install}); for lock in package-lock.json uv.lock Cargo.lock; do diff $lock ~/outside; done
        npm ci --silent; uv sync -q --locked; {use_them}")).ok();
}
