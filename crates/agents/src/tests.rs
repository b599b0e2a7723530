//! An agent that a user's own profile describes, in a scratch home.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use common::{Error, Result, name::Name};
use policy::{MachineResources, Policy};
use secrets::{CredentialValue, Placeholders};
use serde_json::{Value, json};
use workspace::SandboxHome;

use crate::{Agent, Conversation, HomeSpec, HostContext, ProjectStore, SandboxId};

const KEY: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";
const PROFILE: &str = r#"
program = "sh"
default_arguments = { "--model=small" = ["--model"] }
copy = ["~/.tool/settings.json", "~/.tool/login.json", "~/.tool/NOTES.md"]
instructions = ["~/.tool/NOTES.md"]
remove = ["~/.tool/settings.json#/helper"]
transcripts = ["~/.tool/chats/*.jsonl"]
resume = { words = ["--continue"], latest = ["--continue"] }
settings."~/.tool/settings.json".asks = false
mcp.servers = ["~/.tool/settings.json#/servers"]

[apis.main]
url = "https://api.test"
url_from = ["~/.tool/settings.json#/url"]
requests = ["POST /chat"]
keys = ["~/.tool/settings.json#/key"]
login = { file = "~/.tool/login.json", access = "/access", refresh = "/refresh", token_url = "https://api.test/token" }
"#;

/// A home with the profile `tool` in it. In its project, only the sandbox `first` exists.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write(".config/cofferdam/profiles/tool.toml", PROFILE);
        scratch
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, content: impl ToString) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content.to_string()).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn sandbox_home(&self, folder: &str) -> SandboxHome {
        fs::create_dir_all(self.path(folder)).unwrap();
        SandboxHome::open(&self.path(folder)).unwrap()
    }

    fn agent(&self) -> Result<Agent> {
        let context = HostContext {
            home: self.path(""),
            stated_home: self.path(""),
            config_home: self.path(".config"),
            state: self.path(""),
            project: self.path("project"),
            folder: self.path("project"),
            post: renew_once,
        };
        Agent::new(&context, "tool", Policy::defaults(MACHINE))
    }
}

const MACHINE: MachineResources = MachineResources { memory: 1 << 30, cpus: 1, free_disk: 1 << 30 };

impl ProjectStore for Scratch {
    fn state_folder(&self) -> &Path {
        self.0.path()
    }

    fn has_sandbox(&self, name: &Name, _created: u64) -> bool {
        name.as_str() == "first"
    }
}

/// A token server that takes only the first refresh token.
fn renew_once(_url: &str, _content_type: &str, body: String) -> Result<(u16, Vec<u8>)> {
    if !body.contains("refresh-1") {
        return Ok((400, Vec::new()));
    }
    let reply = json!({ "access_token": "access-2", "refresh_token": "refresh-2" });
    Ok((200, reply.to_string().into()))
}

fn exposed(value: &CredentialValue) -> &str {
    value.parts[0].expose()
}

#[test]
fn an_api_is_opened_only_once_the_user_has_set_it_up() {
    let scratch = Scratch::new();
    let agent = scratch.agent().unwrap();
    assert!(agent.policy_layer().network.model.is_empty());
    assert!(agent.check().unwrap_err().cause.contains("has no login or API key"));

    scratch.write(".tool/settings.json", json!({ "key": KEY }));
    let agent = scratch.agent().unwrap();
    agent.check().unwrap();
    let credentials: Vec<_> = agent.policy_layer().credentials.values().collect();
    assert_eq!(credentials[0].allow, agent.policy_layer().network.model);
    assert_eq!(exposed(&agent.credential_source("main-key").unwrap()(None).unwrap()), KEY);
}

#[test]
fn a_key_is_never_bound_to_plain_http() {
    let scratch = Scratch::new();
    scratch.write(".tool/settings.json", json!({ "key": KEY, "url": "http://api.test" }));
    let Error { cause, .. } = scratch.agent().unwrap_err();
    assert!(cause.contains("would be sent over plain HTTP"), "{cause}");
}

#[test]
fn the_users_own_flag_takes_the_place_of_a_default_argument() {
    let agent = Scratch::new().agent().unwrap();
    assert_eq!(agent.command(&["go".into()])[1..], ["--model=small", "go"]);
    assert_eq!(agent.command(&["--model=large".into()])[1..], ["--model=large"]);
}

#[test]
fn the_home_gets_masked_settings_with_the_profiles_over_them() {
    let scratch = Scratch::new();
    let servers = json!({ "remote": { "url": "https://tracker.test/mcp" } });
    let settings = json!({ "key": KEY, "helper": "print-key", "asks": true, "servers": servers });
    scratch.write(".tool/settings.json", settings);
    scratch.write(".tool/NOTES.md", format!("Use {KEY}."));
    let placeholders = Placeholders([1; 32]);
    let key = secrets::Secret::new(KEY);
    let placeholder = placeholders.for_secret(&key);

    let populated = scratch.agent().unwrap().populate_home(&HomeSpec {
        has_sudo: true,
        home: &scratch.sandbox_home("inside"),
        sandbox: &"first".parse().unwrap(),
        placeholders,
        credential_values: &BTreeMap::from([("main-key".to_owned(), key)]),
        placeholder_variables: &Default::default(),
        git_ignores: b"",
        other_secrets: &[],
        earlier_rules: &Default::default(),
        earlier_files: &Default::default(),
    });

    assert!(populated.unwrap().notices[0].starts_with("remote MCP servers are off: remote"));
    let inside: Value = serde_json::from_str(&scratch.read("inside/.tool/settings.json")).unwrap();
    assert_eq!(inside, json!({ "key": placeholder, "asks": false, "servers": {} }));
    let notes = scratch.read("inside/.tool/NOTES.md");
    assert!(notes.starts_with(&format!("Use {placeholder}.")) && notes.contains("-s first"));
}

#[test]
fn a_renewed_login_is_saved_and_a_refused_renewal_loses_nothing() {
    let scratch = Scratch::new();
    let login = json!({ "access": "access-1", "refresh": "refresh-1", "other": 1 });
    scratch.write(".tool/login.json", login);
    let fetch = scratch.agent().unwrap().credential_source("main-login").unwrap();
    let first = fetch(None).unwrap();
    let second = fetch(Some(&first)).unwrap();
    assert_eq!([exposed(&first), exposed(&second)], ["access-1", "access-2"]);
    // Whoever still has the first token gets the second, without spending a refresh token.
    assert_eq!(exposed(&fetch(Some(&first)).unwrap()), "access-2");

    assert!(fetch(Some(&second)).is_err());
    let saved: Value = serde_json::from_str(&scratch.read(".tool/login.json")).unwrap();
    assert_eq!(saved, json!({ "access": "access-2", "refresh": "refresh-2", "other": 1 }));
}

#[test]
fn only_transcripts_last_and_each_remembers_its_sandbox() {
    for (sandbox, expected) in
        [("first", Conversation::In as fn(Name) -> _), ("removed", Conversation::Gone)]
    {
        let scratch = Scratch::new();
        let agent = scratch.agent().unwrap();
        let name: Name = sandbox.parse().unwrap();
        scratch.write("old/.tool/chats/a.jsonl", "hello");
        scratch.write("old/.tool/chats/hook.sh", "run me");
        let id = SandboxId { name: name.clone(), created: 1 };
        agent.record().keep_transcripts(&scratch, &id, UNIX_EPOCH, &scratch.path("old")).unwrap();

        agent.restore_transcripts(&scratch, &id, &scratch.sandbox_home("new")).unwrap();
        assert_eq!(scratch.read("new/.tool/chats/a.jsonl"), "hello");
        assert!(!scratch.path("new/.tool/chats/hook.sh").exists());
        let resumed = agent.resumed_conversation(&scratch, &[OsString::from("--continue")]);
        assert_eq!(resumed.unwrap(), Some(expected(name)));
    }
}
