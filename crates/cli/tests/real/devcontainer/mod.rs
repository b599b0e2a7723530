//! `--devcontainer`: the system that a project's `devcontainer.json` describes.

mod building;
mod life_cycle;
mod untrusted;

use crate::world::{Layer, TestImage, World};

const FILE: &str = ".devcontainer/devcontainer.json";
/// The options for a dev container whose image is that of [`write_image`].
const ON_IMAGE: &str = "--devcontainer --image oci:$SCRATCH/image";

/// An image with a shell, and the user `dev`, whose start-up file puts a tool on `PATH`.
fn image() -> TestImage {
    let passwd = "root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/bash\n";
    TestImage::shell().layer(
        Layer::new()
            .file("etc/passwd", passwd)
            .file("home/dev/.profile", "export PATH=$HOME/.tool/bin:$PATH\n")
            .program("home/dev/.tool/bin/tool", "#!/bin/sh\ncat ~/.tool/version\n")
            .file("home/dev/.tool/version", "tool 1\n"),
    )
}

fn write_image(w: &World, image: &TestImage) {
    image.write_layout(&w.scratch().join("image"));
}

/// Writes a feature into `.devcontainer`.
fn write_feature(w: &World, name: &str, manifest: &str, script: &str) {
    w.write(&format!(".devcontainer/{name}/devcontainer-feature.json"), manifest);
    w.write(&format!(".devcontainer/{name}/install.sh"), format!("#!/bin/sh\nset -e\n{script}\n"));
}

/// A feature's archive, whose script adds `line` to `/installed`.
fn feature_archive(manifest: &str, line: &str) -> Layer {
    Layer::new()
        .file("devcontainer-feature.json", manifest)
        .file("install.sh", format!("#!/bin/sh\necho {line} >>/installed\n"))
}
