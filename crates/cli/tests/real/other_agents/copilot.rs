//! GitHub Copilot CLI.

use serde_json::json;

use super::{TRACKER_TOKEN, do_task, resume_and_learn, run, tracker, work_for_an_editor};
use crate::{
    agents::KEY,
    world::{DESKTOP, Keyring, Models, World, quote},
};

const TOKEN: &str = "gho_Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6";
const MODEL: &str = "--model claude-sonnet-4.6";

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn it_works_and_resumes_without_its_stored_login() {
    let w = &World::ordinary();
    let models = Models::start(w, TOKEN);
    models.accept(json!({ "access": TOKEN, "tracker": TRACKER_TOKEN }));
    w.commit_sample();
    let user = json!({ "host": "https://github.com", "login": "tester" });
    let tokens = json!({ "https://github.com:tester": { "token": TOKEN } });
    let config = json!({ "authTokens": tokens, "loggedInUsers": [user], "lastLoggedInUser": user });
    w.write("../.copilot/config.json", format!("// It writes comments here.\n{config}"));
    let mut server = tracker("url");
    server["type"] = "http".into();
    server["tools"] = json!(["*"]);
    w.write(
        "../.copilot/mcp-config.json",
        json!({ "mcpServers": { "tracker": server } }).to_string(),
    );

    do_task(
        w,
        &models,
        &format!("cofferdam --name work --tool tracker copilot {MODEL} -p marmalade"),
    )
    .says("credential: copilot-key at api.individual.githubcopilot.com");
    w.assert_not_in_state(TOKEN);
    resume_and_learn(
        w,
        &models,
        "cofferdam copilot --continue -p again",
        "~/.copilot/copilot-instructions.md",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn it_works_for_an_editor_with_the_login_that_it_put_in_the_keyring() {
    let w = &World::ordinary();
    let models = Models::start(w, TOKEN);
    let keyring = Keyring::start(w);
    models.sh(&format!("{DESKTOP} echo {TOKEN} | copilot login --with-token")).ok();
    assert_eq!(keyring.lookup("service copilot-cli username https://github.com:tester"), TOKEN);
    assert!(!w.read("../.copilot/config.json").contains(TOKEN));
    w.write("../.copilot/settings.json", r#"{ "model": "claude-sonnet-4.6" }"#);

    work_for_an_editor(w, &models, DESKTOP, "copilot");
    w.assert_not_in_state(TOKEN);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn it_uses_a_provider_of_the_users_own_without_github() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    let provider = format!(
        "COPILOT_PROVIDER_BASE_URL=https://api.openai.com/v1 COPILOT_PROVIDER_API_KEY={KEY} COPILOT_MODEL=mine"
    );
    run(&models, &format!("{provider} cofferdam copilot -p go"))
        .says("credential: COPILOT_PROVIDER_API_KEY at api.openai.com");
}

#[test]
fn its_token_and_the_gh_login_each_keep_to_their_own_requests() {
    let w = &World::ordinary();
    let models = Models::start(w, TOKEN);
    w.configure("packages.enabled = false");
    // Only the profile is under test, so any program will do.
    std::os::unix::fs::symlink("/bin/true", w.scratch().join("bin/copilot")).unwrap();
    let login = json!({ "copilotTokens": { "https://github.com:me": TOKEN }, "lastLoggedInUser": { "login": "me" } });
    w.write("../.copilot/config.json", login.to_string());
    let script = r#"ask() { curl -so /dev/null -w '%{http_code} ' -X $2 -H "authorization: Bearer $1" https://api.github.com/$3; }
        for token in ${COPILOT_GITHUB_TOKEN:-$GH_TOKEN} $GH_TOKEN; do ask $token DELETE repos/acme/app; done
        ask ${COPILOT_GITHUB_TOKEN:-$GH_TOKEN} GET copilot_internal/user; ask $GH_TOKEN GET user"#;
    let command = format!("cofferdam run --profile copilot --github -- bash -c {}", quote(script));
    // The scripted server has no `/user`, so that request passes if it is not found.
    w.write("../.config/gh/hosts.yml", format!("github.com:\n    oauth_token: {KEY}\n"));
    models.accept(json!({ "access": null }));
    assert_eq!(models.sh(&command).ok(), "403 403 200 404");
    let heard = models.internet.heard();
    assert!(heard.contains(&format!("/copilot_internal/user {TOKEN}")), "{heard}");
    assert!(heard.contains(&format!("api.github.com/user {KEY}")), "{heard}");
    assert_eq!(models.sh(&format!("GH_TOKEN={TOKEN} {command}")).ok(), "403 403 200 404");
}
