//! Inspect AI and Harbor run their own evaluations in cofferdam, with scripted models.

mod harbor;
mod inspect;

use std::{env::consts::ARCH, fs};

use crate::world::{Internet, Layer, REPOSITORY, Ran, SLOW, TestImage, World, python};

const BASE: &str = "images.registry.test:5000/base:1";

/// Writes what an installer would of the package: its code, and the entry points in `pyproject.toml`.
const REGISTER: &str = r#"
import pathlib, tomllib
record = pathlib.Path("site/cofferdam-0.dist-info")
record.mkdir()
(record / "METADATA").write_text("Metadata-Version: 2.1\nName: cofferdam\nVersion: 0\n")
with open(record / "entry_points.txt", "w") as points:
    for group, names in tomllib.load(open("pyproject.toml", "rb"))["project"]["entry-points"].items():
        print(f"[{group}]", *(f"{name} = {value}" for name, value in names.items()), sep="\n", file=points)
"#;

fn install_package(w: &World) {
    w.administer(&format!(
        "cd $SCRATCH; mkdir site; cp -r {REPOSITORY}/python/cofferdam site; cp {REPOSITORY}/pyproject.toml .
        {}; chmod -R a+rX site",
        python(REGISTER)
    ));
}

/// Serves [`BASE`], which has what the frameworks' own tools need, the user `dev` and a `WORKDIR`.
fn serve_base(w: &World) -> Internet<'_> {
    let mut files = Layer::programs("curl date dirname find gzip mktemp tail tar test tmux whoami")
        .file("etc/passwd", "root:x:0:0::/root:/bin/sh\ndev:x:1234:2345::/home/dev:/bin/sh\n")
        .file("etc/os-release", "ID=test\nNAME=Test\n")
        .folder("base");
    // tmux wants its terminals and a locale, and Inspect's own program wants these libraries.
    let mut paths = vec!["usr/lib/locale/C.utf8/LC_CTYPE".to_owned()];
    paths.extend(
        ["x/xterm-256color", "t/tmux-256color", "s/screen"]
            .map(|name| format!("lib/terminfo/{name}")),
    );
    let libraries = ["dl.so.2", "m.so.6", "pthread.so.0", "rt.so.1", "util.so.1", "gcc_s.so.1"];
    paths.extend(libraries.map(|name| format!("lib/{ARCH}-linux-gnu/lib{name}")));
    for path in &paths {
        files = files.program(path, fs::read(format!("/{path}")).unwrap());
    }
    w.push_image("base:1", &TestImage::shell().layer(files).with("WorkingDir", "/base"));
    Internet::start(w).with_images(w)
}

/// Runs a script with the frameworks on its `PATH`, and the package in their Python.
fn run_framework(w: &World, script: &str) -> Ran {
    // conda's programs name their Python by its path, which the world's user may be unable to reach.
    let script = format!(
        r#"export PYTHONPATH=$SCRATCH/site HARBOR_TELEMETRY=off LITELLM_LOCAL_MODEL_COST_MAP=True COLUMNS=200
        python() {{ $TOOLS/evaluations/bin/python "$@"; }}
        inspect() {{ python $TOOLS/evaluations/bin/inspect "$@"; }}
        harbor() {{ python $TOOLS/evaluations/bin/harbor "$@"; }}
        {script}"#
    );
    w.spawn(&script).finish_within(SLOW)
}

fn count_sandboxes(w: &World) -> usize {
    w.json("cofferdam ls --all --json")["sandboxes"].as_array().unwrap().len()
}
