//! A dev container's Dockerfile is built step by step, in sandboxes, from the masked project.

use crate::world::{Internet, Layer, Ran, TestImage, World, each_user};

const BASE: &str = "images.registry.test:5000/base:1";
const NO_LINES: [usize; 0] = [];

/// Serves an image with a shell, a user `dev`, and a `/tools` that is a link.
fn serve_base(w: &World) -> Internet<'_> {
    let files = Layer::new()
        .file("etc/passwd", "root:x:0:0::/root:/bin/sh\ndev:x:1234:2345::/home/dev:/bin/sh\n")
        .folder("tmp")
        .folder("opt/tools")
        .symlink("tools", "opt/tools");
    w.push_image("base:1", &TestImage::shell().layer(files));
    Internet::start(w).with_images(w)
}

/// Makes the project a dev container that is built from `FROM BASE AS base` and these instructions.
fn describe(w: &World, instructions: &str) {
    let build =
        r#"{"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"GIVEN": "given"}}}"#;
    w.write(".devcontainer/devcontainer.json", build);
    w.write(".devcontainer/Dockerfile", format!("FROM {BASE} AS base\n{instructions}\n"));
    w.sh("cofferdam trust").ok();
}

fn run(w: &World, script: &str) -> Ran {
    w.run("--devcontainer --rm", script)
}

/// Lists the lines of the Dockerfile whose steps a start has carried out.
fn lines_built(ran: &Ran) -> Vec<usize> {
    let titles = ran
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("cofferdam: .devcontainer/Dockerfile:"));
    titles.filter_map(|title| title.split(':').next()?.parse().ok()).collect()
}

#[test]
fn each_step_is_built_once_and_again_when_its_files_change() {
    each_user(|w| {
        let _internet = serve_base(w);
        w.write("script.sh", "echo $GIVEN $KEPT $PWD $(id -u) >made; test ! -e $1");
        w.write("data/a.txt", "one\n");
        describe(
            w,
            &format!(
                "ARG GIVEN=default\nENV KEPT=kept\nWORKDIR /app\nCOPY script.sh /tmp/\n\
                 RUN sh /tmp/script.sh {}\nCOPY data /tools/",
                w.project.display()
            ),
        );
        let check = "cat /app/made /opt/tools/a.txt; echo $KEPT ${GIVEN-unset}";
        let first = run(w, check);
        assert_eq!(first.ok(), "given kept /app 0\none\nkept unset");
        assert_eq!(lines_built(&first), [5, 6, 7]);
        assert_eq!(lines_built(run(w, check).prints("one")), NO_LINES);
        w.write("data/a.txt", "two\n");
        assert_eq!(lines_built(run(w, check).prints("two")), [7]);
    });
}

#[test]
fn the_context_has_no_secret_and_nothing_hidden_ignored_or_outside() {
    let w = World::ordinary();
    let _internet = serve_base(&w);
    let secret = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1Kc3Hd5";
    w.write(".env", format!("API_TOKEN={secret}\n"));
    for path in ["hidden.txt", "ignored.txt", "../outside.txt"] {
        w.write(path, "canary");
    }
    w.write(".dockerignore", "ignored.*\n.d*");
    w.sh("ln -s ../outside.txt up; ln -s ~ home").ok();
    w.configure("files = { hide = ['hidden.txt'], reveal = ['.env'] }");
    describe(&w, "COPY . /src");
    assert_eq!(run(&w, "ls -A /src; readlink /src/up").ok(), ".env\nhome\nup\n../outside.txt");
    w.sh(&format!(
        "grep -rq API_TOKEN= ~/.cache/cofferdam; grep -re {secret} -e ^canary$ ~/.cache/cofferdam"
    ))
    .exits(1);

    for source in ["hidden.txt", "ignored.txt", "../outside.txt", "up", "home/outside.txt"] {
        describe(&w, &format!("COPY {source} /src"));
        run(&w, "true").exits(125).says(&format!("Dockerfile:2: there is no {source} to copy"));
    }
}

#[test]
fn an_unsupported_instruction_stops_the_build_before_any_step() {
    let w = World::ordinary();
    let _internet = serve_base(&w);
    describe(&w, "RUN echo first");
    w.write(
        ".devcontainer/Dockerfile",
        format!("FROM {BASE}\nRUN echo first\nADD https://docs.test/a /a\n"),
    );
    run(&w, "true").refuses("Dockerfile:3: ADD from a URL is not supported", "fetch it with RUN");

    describe(&w, "RUN echo broken >&2; exit 3");
    run(&w, "true").exits(125).says("Dockerfile:2: the command ended with status 3 (broken)");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn stages_users_mounts_archives_and_here_documents_work_as_in_docker() {
    each_user(|w| {
        let _internet = serve_base(w);
        w.write("pack/inner/file", "packed\n");
        w.write("bound.txt", "bound\n");
        w.sh("tar -C pack -czf pack.tgz inner; gzip -k bound.txt").ok();
        describe(
            w,
            r#"RUN mkdir /out; echo built >/out/file; chown 1234 /out/file; mkdir /out/own; chown 7:8 /out/own; touch /left-behind
FROM base AS unused
RUN false
FROM scratch AS files
COPY --chmod=755 <<EOF /greet
#!/bin/sh
echo \$0
EOF
FROM images.registry.test:5000/base:1
COPY --from=base /out /copied
COPY bound.txt /copied/own/
COPY --from=files --chown=dev /greet /tools
ADD pack.tgz bound.txt.gz /added/
RUN --mount=source=bound.txt,target=/mnt/bound --mount=type=cache,target=/cache \
    cat /mnt/bound >/log; touch /cache/file; stat -c %u:%g /copied/file /copied/own /opt/tools/greet >>/log
RUN <<EOF
#!/bin/bash
echo ${BASH_VERSION:+bash} >>/log
EOF
USER dev
WORKDIR /work
RUN ["sh", "-c", "echo $(id -u) $HOME $(stat -c %u .) >who"]"#,
        );
        let ran = run(
            w,
            "cat /copied/file /added/inner/file /log /work/who; /tools/greet; ls /added
            for path in /left-behind /mnt/bound /cache /.here-document; do test ! -e $path; done",
        );
        let expected = "built\npacked\nbound\n1234:0\n7:8\n1234:2345\nbash\n1234 /home/dev 1234\n/tools/greet\nbound.txt.gz\ninner";
        assert_eq!(ran.ok(), expected);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_dockerfile_may_have_more_steps_than_the_kernel_takes_layers() {
    let w = World::ordinary();
    let _internet = serve_base(&w);
    w.write("file", "text");
    let copies: String = (0..260).map(|number| format!("COPY file /many/{number}\n")).collect();
    describe(
        &w,
        &format!(
            "RUN rm /tools; chown 7 /opt\nRUN chown 8 /opt\n{copies}RUN rm /many/0; stat -c %u /opt >/owner"
        ),
    );
    assert_eq!(run(&w, "test ! -e /tools; ls /many | wc -l; cat /owner").ok(), "259\n8");
    assert_eq!(lines_built(run(&w, "true").exits(0)), NO_LINES);
}
