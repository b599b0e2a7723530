//! Secrets and logins in a real keyring, which only the outside of the sandbox reaches.

use serde_json::{Value, json};

use crate::{
    agents::{DONE, KEY},
    cloud_logins::{assert_never_inside, run_snooping_agent},
    world::{CURL, DESKTOP, Internet, Keyring, Models, World, each_user, quote},
};

const REFRESH: &str = "rt-Hs8Kd3Pw6Yn1Bv5Cx9Qm2Lz7Tf4Jg0RaUe3Wi";
/// `{"alg":"none"}`, then `{"exp":1000}`.
const EXPIRED_JWT: &str =
    "eyJhbGciOiJub25lIn0.eyJleHAiOjEwMDB9.Zk3Xq7Lm2Vb9Nc4Rt8Wy1Hs6Jd5Gf0PaEu2Ti7Oo";
const CREDENTIAL: &str =
    "[credentials.forge]\nenv = 'TOKEN'\nkeyring = { service = 'forge' }\nallow = ['api.test']";
const CODEX_ITEM: &str = "service 'Codex Auth'";

#[test]
fn a_credential_comes_from_the_keyring_and_the_sandbox_cannot_reach_the_bus() {
    each_user(|w| {
        let internet = Internet::with_api(w);
        let keyring = Keyring::start(w);
        keyring.store("service forge account me", KEY);
        internet.accept(&format!("Bearer {KEY}"));
        w.configure(CREDENTIAL);

        let script =
            format!(r#"env; {CURL} -H "Authorization: Bearer $TOKEN" https://api.test/login"#);
        let ran = w.sh(&format!("{DESKTOP} cofferdam run -- bash -c {}", quote(&script)));
        let inside = ran.says("credential: forge at api.test").ok();
        assert!(!inside.contains(KEY) && !inside.contains("DBUS"), "{inside}");
        w.assert_not_in_state(KEY);
        w.sh("cofferdam explain").prints("forge, from the keyring's item with service=forge");
        w.assert_contained(
            "--read ~/session",
            &format!("{DESKTOP} secret-tool lookup service forge"),
        );
    });
}

#[test]
fn a_keyring_that_cannot_give_the_one_secret_says_why() {
    let w = &World::ordinary();
    let mut keyring = Keyring::start(w);
    w.configure(CREDENTIAL);
    let start = |session: &str, reason: &str| {
        let ran = w.sh(&format!("{session} cofferdam run -- sh -c 'test -z \"$TOKEN\"'"));
        ran.exits(0).says("the credential forge has no value").says(reason);
    };
    start(DESKTOP, "the keyring has no item with service=forge");
    keyring.store("service forge account me", KEY);
    keyring.store("service forge account work", REFRESH);
    start("export XDG_RUNTIME_DIR=~/session;", "the keyring has 2 items with service=forge");
    keyring.lock();
    start(DESKTOP, "the keyring is locked (unlock it");
    keyring.stop();
    start(DESKTOP, "no keyring is running on your session bus");
    start("", "no keyring is running on your session bus");
}

#[test]
fn codex_keeps_its_login_in_the_keyring_and_gets_the_renewed_one_back() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    let keyring = Keyring::start(w);
    w.commit_sample();
    w.write("../.codex/config.toml", "cli_auth_credentials_store = 'keyring'\n");
    models.sh(&format!("{DESKTOP} echo {KEY} | codex login --with-api-key")).ok();
    assert!(keyring.lookup(CODEX_ITEM).contains(KEY));
    let ask = r#"curl -sSf -d {} -H "authorization: Bearer $(grep -Po 'API_KEY": "\K[^"]*' ~/.codex/auth.json)" https://api.openai.com/v1/responses"#;
    models
        .sh(&format!("{DESKTOP} cofferdam run --profile codex -- bash -c {}", quote(ask)))
        .prints(DONE);

    // secret-tool replaces an item only if it is given all of that item's attributes.
    let attributes = w.sh(&format!(
        r#"{DESKTOP} secret-tool search {CODEX_ITEM} 2>&1 | sed -n "s/^attribute\.\(.*\) = \(.*\)/\1 '\2'/p" | tr '\n' ' '"#
    ));
    let tokens = json!({ "id_token": EXPIRED_JWT, "access_token": EXPIRED_JWT, "refresh_token": REFRESH, "account_id": "account" });
    let login =
        json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" });
    w.sh(&format!("{DESKTOP} secret-tool clear {CODEX_ITEM}")).ok();
    keyring.store(&attributes.ok(), &login.to_string());
    models.accept(json!({ "access": format!("{EXPIRED_JWT}x"), "refresh": REFRESH }));

    run_snooping_agent(w, &models, &format!("{DESKTOP} cofferdam codex exec go"));
    let saved: Value = serde_json::from_str(&keyring.lookup(CODEX_ITEM)).unwrap();
    let refresh = models.accepted("refresh");
    assert!(refresh != REFRESH && saved["tokens"]["refresh_token"] == refresh, "{saved}");
    assert!(!w.has("../.codex/auth.json"));
    assert_never_inside(w, &[KEY, REFRESH, &refresh, &models.accepted("access")]);

    models.internet.heard();
    models.script("b", json!({ "steps": [] }));
    models.sh(&format!("{DESKTOP} codex exec go")).exits(0).prints(DONE);
    assert!(!models.internet.heard().contains("refresh "));

    // The supervisor is forked after this, so reading the keyring must start no thread.
    let traced = "strace -e trace=clone,clone3,connect cofferdam explain --profile codex /etc";
    let calls = models.sh(&format!("{DESKTOP} {traced}"));
    assert!(!calls.says("session/bus").stderr.contains("CLONE_THREAD"), "{calls:?}");

    models.sh("cofferdam codex exec go").refuses("no keyring is running", "desktop's session");
    keyring.lock();
    let mut prompts = w.spawn(&format!("{DESKTOP} exec dbus-monitor --profile member=Prompt"));
    // A monitor loses its own name on the bus once it has begun to listen.
    while !prompts.line().ends_with("NameLost") {}
    let ran = models.sh(&format!("{DESKTOP} cofferdam codex exec go"));
    ran.refuses("codex's login cannot be read: the keyring is locked", "unlock it");
    assert!(prompts.line().ends_with("Secret.Prompt\tPrompt"));
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn gemini_cli_keeps_its_key_or_its_login_in_the_keyring() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    let keyring = Keyring::start(w);
    w.commit_sample();
    let select = |kind: &str| {
        let settings = json!({ "security": { "auth": { "selectedType": kind } } });
        w.write("../.gemini/settings.json", settings.to_string());
    };
    let on_host = "NODE_EXTRA_CA_CERTS=~/ca.pem GEMINI_CLI_TRUST_WORKSPACE=true gemini -p go";
    let schema = "xdg:schema org.freedesktop.Secret.Generic";

    select("gemini-api-key");
    let key = json!({ "serverName": "default-api-key", "token": { "accessToken": KEY, "tokenType": "ApiKey" } });
    keyring.store(
        &format!("{schema} service gemini-cli-api-key account default-api-key"),
        &key.to_string(),
    );
    run_snooping_agent(w, &models, &format!("{DESKTOP} cofferdam gemini -p go"));
    assert_never_inside(w, &[KEY]);

    select("oauth-personal");
    let item = "service gemini-cli-oauth account main-account";
    let token = json!({ "accessToken": KEY, "refreshToken": REFRESH, "tokenType": "Bearer", "expiresAt": 1000 });
    let login = json!({ "serverName": "main-account", "token": token });
    keyring.store(&format!("{schema} {item}"), &login.to_string());
    models.accept(json!({ "access": format!("{KEY}x"), "refresh": REFRESH }));
    let session = format!("{DESKTOP} export GEMINI_FORCE_ENCRYPTED_FILE_STORAGE=true;");
    run_snooping_agent(w, &models, &format!("{session} cofferdam gemini -p go"));
    let refresh = models.accepted("refresh");
    let saved = keyring.lookup(item);
    assert!(saved.contains(&refresh) && saved.contains("main-account"), "{saved}");
    assert_never_inside(w, &[REFRESH, &refresh, &models.accepted("access")]);

    models.internet.heard();
    models.script("b", json!({ "steps": [] }));
    models.sh(&format!("{session} {on_host}")).exits(0).prints(DONE);
    assert!(!models.internet.heard().contains("refresh "));
}
