//! Container images that a test builds, and a registry that serves them.

use std::{collections::BTreeSet, fs, path::Path, process::Command, sync::LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::{Internet, World, wait_until};

/// The registry of [`Internet::with_images`]. `image_registry.py` says how it treats each name.
pub const REGISTRY: &str = "images.registry.test:5000";
/// Debian's docker-registry, which wants the login `dev:s3cret`.
pub const REAL_REGISTRY: &str = "real.registry.test:5443";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// The host's programs that [`TestImage::shell`] has.
const PROGRAMS: &str = "bash cat chmod chown cp env grep head id ln ls mkdir mv readlink rm sed sleep \
    sort stat touch tr true uname wc";

/// A layer's tar file.
#[derive(Clone, Default)]
pub struct Layer(Vec<u8>);

/// An image for this machine.
#[derive(Clone)]
pub struct TestImage {
    layers: Vec<Layer>,
    config: Value,
}

impl Layer {
    pub fn new() -> Self {
        Self::default()
    }

    /// A layer with these programs of the host's `/usr/bin`, and their libraries.
    pub fn programs(names: &str) -> Self {
        let programs: Vec<_> =
            names.split_whitespace().map(|name| format!("/usr/bin/{name}")).collect();
        let listed =
            String::from_utf8(Command::new("ldd").args(&programs).output().unwrap().stdout)
                .unwrap();
        let is_library = |word: &&str| word.starts_with('/') && !word.ends_with(':');
        let libraries: BTreeSet<_> = listed.split_whitespace().filter(is_library).collect();
        let mut layer = Self::new();
        for path in programs.iter().map(String::as_str).chain(libraries) {
            layer = layer.program(&path[1..], fs::read(path).unwrap());
        }
        layer
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, 0o644, content.as_ref())
    }

    pub fn program(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, 0o755, content.as_ref())
    }

    pub fn folder(self, path: &str) -> Self {
        self.entry(EntryType::Directory, path, 0o755, b"")
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, path, 0o777, target.as_bytes())
    }

    pub fn hard_link(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Link, path, 0o644, target.as_bytes())
    }

    /// Adds an entry whose path is not checked, and has at most 100 bytes. A link's content is its target.
    pub fn entry(mut self, kind: EntryType, path: &str, mode: u32, mut content: &[u8]) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        if kind.is_symlink() || kind.is_hard_link() {
            header.set_link_name_literal(std::mem::take(&mut content)).unwrap();
        }
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(1_700_000_000);
        header.set_size(content.len() as u64);
        header.set_cksum();
        self.0.extend_from_slice(header.as_bytes());
        self.0.extend_from_slice(content);
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    /// Returns the whole tar file.
    pub fn bytes(&self) -> Vec<u8> {
        [&self.0[..], &[0; 1024]].concat()
    }
}

impl TestImage {
    pub fn empty() -> Self {
        Self { layers: Vec::new(), config: json!({ "Env": [] }) }
    }

    /// An image with the host's bash, which is also its `sh`, and a few of the host's other programs.
    pub fn shell() -> Self {
        static SHELL: LazyLock<Layer> = LazyLock::new(shell_layer);
        Self::empty().layer(SHELL.clone()).env("PATH=/usr/local/bin:/usr/bin:/bin")
    }

    pub fn layer(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }

    /// Adds a variable, as `NAME=VALUE`.
    pub fn env(mut self, assignment: &str) -> Self {
        self.config["Env"].as_array_mut().unwrap().push(assignment.into());
        self
    }

    /// Sets a field of its configuration, such as `User` or `Labels`.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.config[field] = value.into();
        self
    }

    /// Writes it as an OCI layout, for `oci:FOLDER`, in place of any image that is there.
    pub fn write_layout(&self, folder: &Path) {
        let index = json!({ "schemaVersion": 2, "manifests": [self.write_blobs(folder)] });
        fs::write(folder.join("index.json"), index.to_string()).unwrap();
        fs::write(folder.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#).unwrap();
    }

    /// Returns the descriptor of its manifest.
    fn write_blobs(&self, folder: &Path) -> Value {
        let write_layer = |layer: &Layer| {
            write_blob(folder, "application/vnd.oci.image.layer.v1.tar", &layer.bytes())
        };
        let layers: Vec<_> = self.layers.iter().map(write_layer).collect();
        let diff_ids: Vec<_> = layers.iter().map(|layer| &layer["digest"]).collect();
        let config = json!({
            "os": "linux",
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "config": self.config,
            "rootfs": { "type": "layers", "diff_ids": diff_ids },
        });
        let config = config.to_string();
        let config =
            write_blob(folder, "application/vnd.oci.image.config.v1+json", config.as_bytes());
        write_manifest(folder, &config, &layers)
    }
}

fn shell_layer() -> Layer {
    Layer::programs(PROGRAMS)
        .symlink("bin", "usr/bin")
        .symlink("usr/bin/sh", "bash")
        .file("etc/passwd", "root:x:0:0:root:/root:/bin/sh\n")
        .file("etc/group", "root:x:0:\n")
        .folder("root")
        .entry(EntryType::Directory, "tmp", 0o1777, b"")
}

fn write_manifest(folder: &Path, config: &Value, layers: &[Value]) -> Value {
    let manifest =
        json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers });
    write_blob(folder, MANIFEST, manifest.to_string().as_bytes())
}

/// Returns the blob's descriptor.
fn write_blob(folder: &Path, media_type: &str, content: &[u8]) -> Value {
    let hex = hex::encode(digest(&SHA256, content));
    fs::create_dir_all(folder.join("blobs/sha256")).unwrap();
    fs::write(folder.join("blobs/sha256").join(&hex), content).unwrap();
    json!({ "mediaType": media_type, "digest": format!("sha256:{hex}"), "size": content.len() })
}

impl Internet<'_> {
    /// Adds [`REGISTRY`], which serves what the world has pushed.
    pub fn with_images(mut self, world: &World) -> Self {
        let script = include_str!("image_registry.py");
        fs::write(world.scratch().join("image_registry.py"), script).unwrap();
        self.serve("python3 image_registry.py 203.0.113.30 5000 tls").expect_line("serving");
        self
    }

    /// Adds [`REAL_REGISTRY`]. Only slow tests have its program.
    pub fn with_real_registry(mut self, world: &World) -> Self {
        world.administer(
            r#"cd $SCRATCH; perl -e 'print "dev:", crypt("s3cret", q($2b$04$abcdefghijklmnopqrstuu))' >htpasswd
            echo '{ version: 0.1, log: { level: error, accesslog: { disabled: true } },
                storage: { filesystem: { rootdirectory: registry } },
                auth: { htpasswd: { realm: test, path: htpasswd } },
                http: { addr: "203.0.113.30:5443", tls: { certificate: server.pem, key: server.key } } }' >registry.yml"#,
        );
        self.serve("$TOOLS/images/bin/docker-registry serve registry.yml");
        wait_until("the registry listens", || {
            world.sh(&format!("curl https://{REAL_REGISTRY}/v2/")).status == 0
        });
        self
    }
}

impl World {
    /// Puts an image in [`REGISTRY`] as `PATH:TAG`, and returns its digest.
    pub fn push_image(&self, name: &str, image: &TestImage) -> String {
        self.tag(name, &image.write_blobs(&self.scratch().join("images")))
    }

    /// Does the same for a dev container's feature.
    pub fn push_artifact(&self, name: &str, archive: &Layer) -> String {
        let folder = self.scratch().join("images");
        let config = write_blob(&folder, "application/vnd.devcontainers", b"");
        let layer =
            write_blob(&folder, "application/vnd.devcontainers.layer.v1+tar", &archive.bytes());
        self.tag(name, &write_manifest(&folder, &config, &[layer]))
    }

    fn tag(&self, name: &str, manifest: &Value) -> String {
        let digest = manifest["digest"].as_str().unwrap();
        let path = self.scratch().join("images/tags").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, digest).unwrap();
        digest.to_owned()
    }
}
