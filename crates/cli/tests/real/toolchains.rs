//! Real projects and real tools, with the host's caches warm, and unchanged afterwards.

use crate::world::{World, each_user, python};

/// Runs `command` in a sandbox with no network, and checks that the home is as it was.
fn leaves_no_trace(w: &World, variables: &str, command: &str) -> String {
    w.run("", "true").ok();
    let before = w.fingerprint("~");
    let output =
        w.sh(&format!("{variables} cofferdam run --rm -- bash -euc '{command}' 2>&1")).ok();
    assert!(w.fingerprint("~") == before, "the host changed");
    output
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_real_npm_project_passes_its_tests() {
    each_user(|w| {
        w.sh("cp -r $TOOLS/minimist/. .; echo node_modules >.gitignore; git init -q; git add -A; git commit -qm import").ok();
        let output = leaves_no_trace(w, "", "npm exec --offline -- tape test/*.js");
        assert!(output.contains("# pass  153"), "{output}");
        assert!(output.contains("no files changed"), "{output}");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_real_python_project_passes_its_tests_under_uv() {
    each_user(|w| {
        w.sh("cp -r $TOOLS/six/. .; cp -r $TOOLS/wheels ~; mkdir -p ~/.local/bin; cp $TOOLS/python/bin/uv ~/.local/bin").ok();
        // The wheels are served once, to warm the cache, and are then out of reach.
        let mut index = w.spawn("exec python3 -u -m http.server -d ~/wheels 8000");
        index.line();
        let uv = "uv run --no-project --no-index --find-links http://localhost:8000 --with pytest";
        w.sh(&format!("~/.local/bin/{uv} pytest --version")).ok();
        let output = leaves_no_trace(
            w,
            "PATH=~/.local/bin:$PATH",
            &format!("{uv} --offline pytest -q -k \"not test_move_items\""),
        );
        assert!(output.contains(" passed"), "{output}");
        assert!(!output.contains("warning: Failed"), "{output}");
    });
}

#[test]
fn pnpm_installs_from_the_hosts_store() {
    each_user(|w| {
        w.sh("cp $TOOLS/pnpm-app/* .; mkdir -p ~/.local/share/pnpm; cp -r $TOOLS/pnpm-store ~/.local/share/pnpm/store
            cp -a --no-preserve=ownership $TOOLS/node/node_modules ~/.local/share/pnpm/global")
        .ok();
        let install = "pnpm install --offline --frozen-lockfile; node -p \"require(process.argv[1])(3)\" is-odd; test ! -e .pnpm-store";
        let output = leaves_no_trace(w, "PATH=~/.local/share/pnpm/global/.bin:$PATH", install);
        assert!(output.contains("true"), "{output}");
    });
}

#[test]
fn go_builds_from_the_hosts_caches() {
    each_user(|w| {
        w.write("../proxy/lib.test/greet/@v/v1.0.0.mod", "module lib.test/greet\n");
        w.write("../proxy/lib.test/greet/@v/v1.0.0.info", r#"{"Version": "v1.0.0"}"#);
        w.write(
            "../proxy/lib.test/greet@v1.0.0/greet.go",
            "package greet\nconst Word = \"hello\"\n",
        );
        w.write("go.mod", "module app.test\ngo 1.19\nrequire lib.test/greet v1.0.0\n");
        w.write(
            "main.go",
            "package main\nimport \"lib.test/greet\"\nfunc main() { println(greet.Word) }\n",
        );
        let zip_module = python(
            "import zipfile; zipfile.ZipFile('lib.test/greet/@v/v1.0.0.zip', 'w').write('lib.test/greet@v1.0.0/greet.go')",
        );
        let warm_caches = "GOPROXY=file://$HOME/proxy GOSUMDB=off go build -mod=mod -o /dev/null";
        w.sh(&format!("(cd ~/proxy; {zip_module}); {warm_caches}")).ok();
        // `-v` names each package that had to be compiled.
        let output = leaves_no_trace(w, "", "go build -v -o /tmp/app; /tmp/app");
        assert!(output.contains("hello"), "{output}");
        assert!(!output.contains("lib.test/greet"), "{output}");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn chromium_renders_a_page_served_inside() {
    each_user(|w| {
        w.write("index.html", "<body><script>document.body.append('sum ' + 6 * 7)</script>");
        let browse = "python3 -m http.server 8000 & until curl -so /dev/null localhost:8000; do sleep 0.05; done
            chromium --headless --no-sandbox --disable-gpu --no-first-run --dump-dom http://localhost:8000";
        w.run("", browse).prints("sum 42").ok();
    });
}
