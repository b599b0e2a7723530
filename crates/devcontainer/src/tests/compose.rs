use common::Result;

use super::{FILE, Project, ignored, links};
use crate::{Build, Definition, Source};

fn read_compose(first: &str, second: &str) -> Result<Definition> {
    let file = r#"{"dockerComposeFile": ["../compose.yml", "extra.yml"], "service": "app",
        "workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}"}"#;
    Project::new(&[(FILE, file), ("compose.yml", first), (".devcontainer/extra.yml", second)])
        .definition()
}

#[test]
fn one_service_is_merged_from_its_files_and_the_rest_is_reported() {
    let first = "
x-base: &base
  user: first
  environment: {A: one, B: '${B:-two}', TOKEN: }
services:
  app:
    <<: *base
    user: dev
    build: {context: ., dockerfile: docker/Dockerfile, args: [V=1]}
    ports: ['8080:80', {target: 90}, '53:53/udp']
    privileged: true
  db:
    image: db.test/db
";
    let second = "
services:
  app:
    build: {target: dev}
    command: sleep infinity
    environment: [A=three]
    volumes: ['..:/workspaces:cached', '/run/docker.sock:/run/docker.sock', 'data:/data']
";
    let definition = read_compose(first, second).unwrap();
    let build = Build {
        dockerfile: "docker/Dockerfile".into(),
        context: "".into(),
        arguments: [("V".into(), "1".into())].into(),
        target: Some("dev".into()),
    };
    assert_eq!(definition.source, Some(Source::Build(build)));
    assert_eq!(links(&definition), ["/workspaces/app -> ./"]);

    let metadata = definition.metadata;
    assert_eq!(metadata.container_user.as_deref(), Some("dev"));
    let variables = metadata.container_env.iter().map(|(name, value)| format!("{name}={value}"));
    assert_eq!(variables.collect::<Vec<_>>(), ["A=one", "B=two", "A=three"]);
    assert_eq!(
        metadata.ports.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["8080:80", "90"]
    );
    assert_eq!(
        ignored(&metadata),
        [
            "${B}",
            "${TOKEN}",
            "privileged",
            "the port 53:53/udp",
            "the service db",
            "the volume /run/docker.sock:/run/docker.sock",
            "the volume data:/data"
        ]
    );
}

#[test]
fn what_cannot_be_read_cleanly_is_an_error() {
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..30 {
        let below = level - 1;
        bomb += &format!("a{level}: &a{level} [*a{below}, *a{below}]\n");
    }
    for (text, expected) in [
        ("services: {other: {image: a}}", "no Compose file defines"),
        ("services: {app: {extends: base}}", "compose.yml:1: `extends` is not supported"),
        ("services: {app: {build: ..}}", "outside the project"),
        ("services:\n  app: [", "compose.yml:"),
        ("a: &a [*a]", "refers to itself"),
        (&"- ".repeat(1000), "nested too deeply"),
        (&bomb, "too much"),
    ] {
        let error = read_compose(text, "services: {}").unwrap_err().cause;
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_files_own_dockerfile_comes_before_its_compose_service() {
    let file =
        r#"{"dockerFile": "Dockerfile", "dockerComposeFile": "compose.yml", "service": "db"}"#;
    let compose = "services: {db: {image: db.test/db}}";
    let project = Project::new(&[(FILE, file), (".devcontainer/compose.yml", compose)]);
    let definition = project.definition().unwrap();
    assert!(matches!(definition.source, Some(Source::Build(_))));
    assert_eq!(ignored(&definition.metadata), ["dockerComposeFile", "service"]);
}
