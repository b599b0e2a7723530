use std::path::Path;

use policy::{Config, MachineResources, Policy};

use super::{FILE, Project, error_in, ignored, links, read};
use crate::{Build, Environment, Location, Metadata, Source, steers_agent};

fn policy(config: &str) -> Policy {
    let machine = MachineResources { memory: 8 << 30, cpus: 2, free_disk: 100 << 30 };
    let mut policy = Policy::defaults(machine);
    policy.add("test", Config::parse(config.as_bytes(), Path::new("test")).unwrap());
    policy
}

fn commands(metadata: &Metadata) -> Vec<String> {
    let describe = |hook: &crate::Hook| {
        let commands: Vec<_> = hook.commands.iter().map(|command| command.describe()).collect();
        format!("{}: {}", hook.stage.field(), commands.join(" & "))
    };
    metadata.hooks.iter().map(describe).collect()
}

#[test]
fn the_file_is_found_in_each_standard_place() {
    let choose = |paths: &[&str], folder: &str, choice| {
        let files: Vec<_> = paths.iter().map(|path| (*path, "{}")).collect();
        let chosen = Location::choose(&Project::new(&files), Path::new(folder), choice);
        chosen
            .map(|location| location.file.display().to_string())
            .map_err(|error| error.hint.unwrap())
    };
    let [go, node] = [".devcontainer/go/devcontainer.json", ".devcontainer/node/devcontainer.json"];
    let nested = "api/.devcontainer.json";
    assert_eq!(choose(&[FILE, ".devcontainer.json", go], "src", None).unwrap(), FILE);
    assert_eq!(choose(&[".devcontainer.json", go], "", None).unwrap(), ".devcontainer.json");
    assert_eq!(choose(&[go], "", None).unwrap(), go);
    assert_eq!(choose(&[FILE, go, node], "", Some("node")).unwrap(), node);
    assert_eq!(choose(&[FILE, nested], "api/src", None).unwrap(), nested);
    assert_eq!(choose(&[FILE, nested], "", Some(nested)).unwrap(), nested);
    assert!(choose(&[go, node], "", None).unwrap_err().ends_with("go, node"));
    assert!(choose(&[go], "", Some("rust")).unwrap_err().ends_with(": go"));
    assert!(choose(&[FILE], "", Some("../other/.devcontainer.json")).is_err());
    assert!(choose(&[], "", None).unwrap_err().contains("--image"));
}

#[test]
fn comments_trailing_commas_and_windows_encodings_are_read() {
    let text = "// one\r\n{ /* two */ \"image\": \"old\", \"image\": \"a.test/b//c\",\r\n}";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        let definition = Project([(FILE.into(), content)].into()).definition().unwrap();
        assert_eq!(definition.source, Some(Source::Image("a.test/b//c".into())));
    }
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (text, expected) in [
        ("{\n\"image\": }", ":2:10: "),
        ("{\n\n\"image\": [1]}", ":3: `image` must be a string"),
        ("{\"containerEnv\": [\"A=b\"]}", "`containerEnv` must be an object"),
        ("{\"remoteUser\": \"a\\u0000\"}", "NUL"),
        ("{\"hostRequirements\": {\"memory\": \"lots\"}}", "must be a size"),
        ("[1]", "must be an object"),
        ("// nothing", "is empty"),
        (&"[".repeat(100_000), "depth"),
        (&format!("{{\"forwardPorts\": [{}]}}", "1,".repeat(300)), "more than 256"),
        (&format!("{{\"image\": \"{}\"}}", "a".repeat(200_000)), "too long"),
    ] {
        let error = error_in(text);
        assert!(error.starts_with(FILE) && error.contains(expected), "{error}");
    }
}

#[test]
fn a_build_is_read_in_its_new_and_old_forms() {
    let build = Build {
        dockerfile: ".devcontainer/Dockerfile".into(),
        context: "".into(),
        arguments: [("V".into(), "3.10".into())].into(),
        target: Some("dev".into()),
    };
    let rest = r#""args": {"V": 3.10, "U": "${localEnv:USER}"}, "target": "dev""#;
    for text in [
        format!(r#"{{"build": {{"dockerfile": "Dockerfile", "context": "..", {rest}}}}}"#),
        format!(
            r#"{{"dockerFile": "./Dockerfile", "context": "${{localWorkspaceFolder}}", "build": {{{rest}}}}}"#
        ),
    ] {
        assert_eq!(read(&text).source, Some(Source::Build(build.clone())));
    }
}

#[test]
fn no_path_leads_out_of_the_project() {
    for text in [
        r#"{"build": {"dockerfile": "../../Dockerfile"}}"#,
        r#"{"build": {"dockerfile": "Dockerfile", "context": "/home/me"}}"#,
        r#"{"build": {"dockerfile": "Dockerfile", "context": "../../app2"}}"#,
        r#"{"build": {"dockerfile": "Dockerfile", "context": "~"}}"#,
        r#"{"features": {"../../.ssh": {}}}"#,
        r#"{"features": {"/etc": {}}}"#,
        r#"{"dockerComposeFile": "/home/me/compose.yml", "service": "a"}"#,
    ] {
        assert!(error_in(text).contains("outside the project"), "{text}");
    }
}

#[test]
fn what_reaches_for_the_host_and_what_is_unknown_is_reported() {
    let definition = read(
        r#"{"name": "x", "customizations": {"a": "${localEnv:QUIET}"}, "privileged": false, "init": true,
            "initializeCommand": "id", "mounts": ["source=/,target=/host"], "runArgs": ["--privileged"],
            "capAdd": ["SYS_ADMIN"], "securityOpt": [], "futureField": 1, "overrideCommand": false,
            "workspaceMount": "source=/home/me,target=/w,type=bind", "forwardPorts": ["db:5432"],
            "build": {"dockerfile": "D", "options": ["--network=host"]}, "features": {"git": "latest"},
            "containerEnv": {"A": "${localEnv:HOME}", "B": "${env:PATH:none}", "C=": "c"}}"#,
    );
    assert_eq!(
        ignored(&definition.metadata).join(" "),
        "${localEnv:HOME} ${localEnv:PATH} build.options capAdd forwardPorts db:5432 futureField \
         initializeCommand mounts overrideCommand runArgs the feature git the variable C= workspaceMount"
    );
    assert_eq!(definition.metadata.container_env, [("B".into(), "none".into())]);
}

#[test]
fn commands_are_read_in_all_three_forms() {
    let definition = read(
        r#"{"postStartCommand": {"a": "one", "b": ["two", "x y"], "c": ""}, "postAttachCommand": [],
            "postCreateCommand": ["ls", "${containerWorkspaceFolder}"],
            "onCreateCommand": "echo ${localWorkspaceFolderBasename} ${devcontainerId} ${HOME}"}"#,
    );
    assert_eq!(
        commands(&definition.metadata),
        [
            "onCreateCommand: echo app id1 ${HOME}",
            "postCreateCommand: ls /home/me/app",
            "postStartCommand: one & two 'x y'"
        ]
    );
}

#[test]
fn the_file_goes_over_the_images_label() {
    let definition = read(
        r#"{"remoteUser": "me", "postCreateCommand": "file", "appPort": "127.0.0.1:81:80/tcp",
            "remoteEnv": {"A": "file"}, "hostRequirements": {"cpus": 1, "memory": "64gb", "gpu": true}}"#,
    );
    let label = r#"[{"id": "f", "entrypoint": "/start", "postCreateCommand": "feature"},
        {"id": "engine", "entrypoint": "/dockerd", "privileged": true},
        {"remoteUser": "dev", "containerUser": "root", "postStartCommand": "image", "forwardPorts": [80, 90],
         "remoteEnv": {"A": "image", "B": "image"}, "hostRequirements": {"cpus": 4}}]"#;
    let mut merged = definition.read_label(label).unwrap();
    merged.add(definition.metadata);

    assert_eq!(merged.remote_user.as_deref(), Some("me"));
    assert_eq!(merged.container_user.as_deref(), Some("root"));
    assert_eq!(
        commands(&merged),
        [
            "entrypoint: /start",
            "postCreateCommand: feature",
            "postCreateCommand: file",
            "postStartCommand: image"
        ]
    );
    assert_eq!(merged.ports.iter().map(ToString::to_string).collect::<Vec<_>>(), ["90", "81:80"]);
    assert_eq!(merged.remote_env[1], ("A".into(), Some("file".into())));
    assert_eq!(ignored(&merged), ["entrypoint", "privileged"]);
    let shortfalls = merged.requirements.shortfalls(&policy("")).join("\n");
    for need in ["4 CPUs", "64GiB of memory", "--gpu"] {
        assert!(shortfalls.contains(need), "{shortfalls}");
    }
}

#[test]
fn variables_build_on_each_other_in_order() {
    let mut metadata = read(
        r#"{"containerEnv": {"Z": "$kept", "PATH": "/c:${PATH}"}, "postStartCommand": "${containerEnv:Z}",
            "remoteEnv": {"PATH": "${containerEnv:HOME}/r:${containerEnv:PATH}", "GONE": null, "D": "${containerEnv:NO:d}"}}"#,
    )
    .metadata;
    let image = [("PATH".into(), "/bin".into()), ("GONE".into(), "1".into())];
    let mut environment = Environment::of_image(image.into());
    let feature = [("TOOL".into(), "/t".into()), ("PATH".into(), "$TOOL:${PATH}".into())];
    environment.add_feature(&feature).unwrap();
    let environment = environment.finish(&mut metadata, "/home/me").unwrap();
    let variables = environment.variables().iter().map(|(name, value)| format!("{name}={value}"));
    assert_eq!(
        variables.collect::<Vec<_>>(),
        ["D=d", "PATH=/home/me/r:/c:/t:/bin", "TOOL=/t", "Z=$kept"]
    );
    assert_eq!(commands(&metadata), ["postStartCommand: $kept"]);
}

#[test]
fn a_variable_that_keeps_doubling_is_refused() {
    let doubling = vec![("PATH".to_owned(), "$PATH$PATH".to_owned()); 64];
    assert!(Environment::of_image([].into()).add_feature(&doubling).is_err());
}

#[test]
fn variables_that_steer_an_agent_are_known_by_their_shape() {
    let guarded = policy(
        "profile = 'claude'\ncredentials.main = { env = 'VENDOR_KEY', allow = ['api.test'] }",
    );
    for name in ["CLAUDE_CONFIG_DIR", "VENDOR_MODEL", "https_proxy", "OTHER_BASE_URL"] {
        assert!(steers_agent(name, &guarded), "{name}");
        assert!(!steers_agent(name, &policy("")), "{name}");
    }
    for name in ["PATH", "DATABASE_URL", "VENDORED", "GOPROXY"] {
        assert!(!steers_agent(name, &guarded), "{name}");
    }
}

#[test]
fn the_paths_at_which_the_project_is_expected_become_links() {
    let mount = r#""workspaceMount": "source=${localWorkspaceFolder},target=/w,type=bind""#;
    let default = "/workspaces/app -> ./";
    for (fields, folder, expected) in [
        (String::new(), "", vec![default]),
        (r#""workspaceFolder": "/workspaces/app/web""#.into(), "web", vec![default]),
        (
            r#""workspaceFolder": "/workspaces/other""#.into(),
            "",
            vec![default, "/workspaces/other -> ./"],
        ),
        (r#""workspaceFolder": "${localWorkspaceFolder}/web""#.into(), "web", vec![default]),
        (r#""workspaceFolder": "/home""#.into(), "", vec![default]),
        (r#""workspaceFolder": "/workspaces/app/../..""#.into(), "", vec![default]),
        (format!(r#"{mount}, "workspaceFolder": "/w/web/""#), "web", vec!["/w -> ./"]),
    ] {
        let definition = read(&format!("{{{fields}}}"));
        assert_eq!(definition.workspace.folder, Path::new(folder), "{fields}");
        assert_eq!(links(&definition), expected, "{fields}");
    }
}
