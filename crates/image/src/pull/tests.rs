use std::{fs, path::Path};

use common::Result;
use serde_json::{Value, json};
use tar::EntryType;
use workspace::HostPrograms;

use super::Puller;
use crate::{
    ImageSource, MAX_STACKED, Store, UserFolders,
    oci::Digest,
    testing::{archive, describe, entry},
};

/// A store and a layout in a scratch folder.
struct Fixture {
    store: Store,
    scratch: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir_all(scratch.path().join("layout/blobs/sha256")).unwrap();
        Self { store: Store::open(&scratch.path().join("store"), scratch.path()).unwrap(), scratch }
    }

    fn blob(&self, bytes: impl AsRef<[u8]>) -> Value {
        let digest = Digest::of(bytes.as_ref());
        fs::write(self.scratch.path().join("layout").join(digest.blob_path()), &bytes).unwrap();
        json!({ "digest": digest.to_string(), "size": bytes.as_ref().len() })
    }

    /// Returns the descriptor of an image's manifest. `change` may spoil its configuration.
    fn image(&self, layers: &[&str], change: impl FnOnce(&mut Value)) -> Value {
        let layers: Vec<_> = layers.iter().map(|words| self.blob(archive(words))).collect();
        let diff_ids: Vec<_> = layers.iter().map(|layer| &layer["digest"]).collect();
        let mut config =
            json!({ "os": "linux", "config": null, "rootfs": { "diff_ids": diff_ids } });
        change(&mut config);
        self.blob(json!({ "config": self.blob(config.to_string()), "layers": layers }).to_string())
    }

    fn write_index(&self, entries: &[Value]) {
        let index = json!({ "manifests": entries }).to_string();
        fs::write(self.scratch.path().join("layout/index.json"), index).unwrap();
    }

    fn puller(&self) -> Puller<'_> {
        let home = self.scratch.path().to_owned();
        let programs = HostPrograms::outside(&home);
        Puller::new(&self.store, UserFolders { config_home: home.clone(), home }, programs)
    }

    /// Returns what the image shows.
    fn pull(&self, name: &str) -> Result<String> {
        let image =
            self.puller().image(&ImageSource::parse(name, self.scratch.path())?, &mut drop)?;
        assert!(image.layers.len() <= MAX_STACKED);
        Ok(describe(&self.store.view(&image.layers)?))
    }
}

#[test]
fn a_layout_s_image_is_picked_by_its_tag_and_pulled_again_once_it_changes() {
    let fixture = Fixture::new();
    let tagged = |tag: &str, words: &str| {
        let mut entry = fixture.image(&[words], |_| ());
        entry["annotations"] = json!({ "org.opencontainers.image.ref.name": tag });
        entry
    };
    fixture.write_index(&[tagged("one", "a=1"), tagged("two", "a=2")]);
    assert_eq!(fixture.pull("oci:layout:two").unwrap(), "a=2");
    for name in ["oci:layout", "oci:layout:three"] {
        assert!(fixture.pull(name).unwrap_err().hint.unwrap().ends_with("one of: one, two"));
    }
    fixture.write_index(&[tagged("two", "a=3")]);
    assert_eq!(fixture.pull("oci:layout:two").unwrap(), "a=3");

    let source = ImageSource::parse("oci:layout:two", fixture.scratch.path()).unwrap();
    fixture.puller().image(&source, &mut |progress| panic!("{progress:?}")).unwrap();
    let untrusted = fixture.puller().for_untrusted_names(Vec::new());
    assert!(untrusted.image(&source, &mut drop).unwrap_err().cause.contains("a path on the host"));
}

#[test]
fn a_tall_image_is_folded_and_may_repeat_a_layer() {
    let fixture = Fixture::new();
    let mut layers = vec!["tmp/#1777 a/b=1 c=2 d=3", ".wh.c", "a/.wh..wh..opq a/e=4"];
    layers.extend(["f=5", ".wh.f"].repeat(30));
    layers.push(".wh.d tmp/g=6");
    fixture.write_index(&[fixture.image(&layers, |_| ())]);
    assert_eq!(fixture.pull("oci:layout").unwrap(), "a/e=4 tmp/#1777 tmp/g=6");
}

#[test]
fn an_image_whose_configuration_does_not_fit_is_refused_and_not_stored() {
    let fixture = Fixture::new();
    let other = Digest::of(b"other").to_string();
    for (field, value, cause) in [
        ("rootfs", json!({ "diff_ids": [other] }), "does not match that digest"),
        ("rootfs", json!({ "diff_ids": [] }), "disagree about its layers"),
        ("rootfs", Value::Null, "no container image"),
        ("architecture", json!("mips"), "it is for linux/mips"),
    ] {
        fixture.write_index(&[fixture.image(&["a=1"], |config| config[field] = value)]);
        let error = fixture.pull("oci:layout").unwrap_err();
        assert!(error.cause.contains(cause), "{error}");
    }
    fixture.write_index(&[fixture.image(&["a=1"; 257], |_| ())]);
    assert!(fixture.pull("oci:layout").unwrap_err().cause.contains("more than 256 layers"));
    assert!(!fixture.store.layers_folder().exists());
}

#[test]
fn an_archive_in_docker_s_old_layout_may_link_its_layers_but_not_to_the_host() {
    let fixture = Fixture::new();
    let layer = archive("a=1");
    let outside = fixture.scratch.path().join("outside.tar");
    fs::write(&outside, &layer).unwrap();
    let config = json!({ "rootfs": { "diff_ids": [Digest::of(&layer).to_string()] } });
    let image = |name: &str| json!({ "Config": "c.json", "RepoTags": [format!("{name}:latest")], "Layers": [format!("{name}/layer.tar")] });
    let manifest = json!([image("linked"), image("escaping")]);
    let link = |path, target: &Path| {
        entry(EntryType::Symlink, path, 0, target.as_os_str().as_encoded_bytes())
    };
    let saved = [
        entry(EntryType::Regular, "first/layer.tar", 0, &layer),
        link("linked/layer.tar", "../first/layer.tar".as_ref()),
        link("escaping/layer.tar", &outside),
        entry(EntryType::Regular, "c.json", 0, config.to_string().as_bytes()),
        entry(EntryType::Regular, "./manifest.json", 0, manifest.to_string().as_bytes()),
    ];
    let compressed = zstd::encode_all(&saved.concat()[..], 1).unwrap();
    fs::write(fixture.scratch.path().join("saved"), compressed).unwrap();
    assert!(
        fixture.pull("docker-archive:saved:escaping").unwrap_err().cause.contains("lacks the file")
    );
    assert!(fixture.pull("docker-archive:saved").unwrap_err().cause.contains("several images"));
    assert_eq!(fixture.pull("docker-archive:saved:linked").unwrap(), "a=1");
}
