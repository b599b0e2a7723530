//! Pulling images: logins, hostile registries and layers, kills and full disks.

use std::fs;

use rustix::process::Signal;

use crate::world::{Internet, Layer, REGISTRY, TestImage, World, each_user, wait_until};

const STORE: &str = "~/.cache/cofferdam/system";
/// `dev:s3cret` in base64.
const LOGIN: &str = "ZGV2OnMzY3JldA==";

/// An image with one file, `/marker`.
fn marked(text: &str) -> TestImage {
    TestImage::empty().layer(Layer::new().file("marker", format!("{text}\n")))
}

/// An image whose second layer is large enough to be stopped halfway.
fn large() -> TestImage {
    marked("small").layer(Layer::new().file("first", "").file("large", vec![b'x'; 3 << 20]))
}

/// Returns the text of each `/marker` in the store.
fn markers(w: &World) -> String {
    w.sh(&format!("find {STORE} -path '*/layers/*' -name marker | xargs -r cat | sort")).ok()
}

/// Counts the entries of a folder of the store.
fn count(w: &World, folder: &str) -> String {
    w.sh(&format!("ls {STORE}/{folder} 2>/dev/null | wc -l")).ok()
}

fn log_in(w: &World, entry: &str) {
    w.write("../.docker/config.json", format!(r#"{{"auths":{{"{REGISTRY}":{entry}}}}}"#));
}

#[test]
fn each_kind_of_login_works_and_follows_no_redirect() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    let digest = w.push_image("private/app:1", &large());
    w.push_image("basic/app:1", &marked("basic"));
    let pull = |name: &str| w.sh(&format!("cofferdam pull -q {REGISTRY}/{name}"));
    pull("private/app:1").refuses("wants a login", "docker login");
    log_in(w, r#"{"username":"dev","password":"wrong"}"#);
    pull("basic/app:1").refuses("refuses your login", "docker login");

    log_in(w, &format!(r#"{{"auth":"{LOGIN}"}}"#));
    internet.heard();
    assert_eq!(pull("private/app:1").ok(), digest);
    let heard = internet.heard();
    let from_store: Vec<_> = heard.lines().filter(|line| line.contains("/store/")).collect();
    assert_eq!(from_store.len(), 3, "{heard}");
    assert!(from_store.iter().all(|line| line.contains("anonymous")), "{heard}");
    pull("basic/app:1").ok();
    pull("basic/app:2").refuses("does not have", "check the image's name");
    assert_eq!(markers(w), "basic\nsmall");

    log_in(w, r#"{"identitytoken":"refresh-me"}"#);
    assert_eq!(pull(&format!("private/app@{digest}")).ok(), digest);
    w.sh("grep -rE 's3cret|refresh-me|token-' ~/.cache ~/.local").exits(1);
}

#[test]
fn a_credential_helper_is_never_taken_from_the_project() {
    let w = &World::ordinary();
    let _internet = Internet::start(w).with_images(w);
    w.push_image("basic/app:1", &marked("basic"));
    w.push_image("public/app:1", &marked("public"));
    w.write("../.docker/config.json", r#"{"credsStore":"vault"}"#);
    let helper = r#"#!/bin/sh
        echo "$1 $(cat)" >~/asked; echo '{"Username":"dev","Secret":"s3cret"}'"#;
    w.write("bin/docker-credential-vault", helper);
    let pull = |name: &str| {
        w.sh(&format!("PATH=$PWD/bin:~/bin:$PATH cofferdam pull -q {REGISTRY}/{name}"))
    };
    w.sh("chmod +x bin/*").ok();
    pull("basic/app:1").refuses("docker-credential-vault was found outside the project", "install");
    pull("public/app:1").ok();
    assert!(!w.has("../asked"));

    w.sh("mv bin ~").ok();
    pull("basic/app:1").ok();
    assert_eq!(w.read("../asked"), format!("get {REGISTRY}\n"));
}

#[test]
fn a_reply_leads_to_no_server_that_the_user_did_not_name() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    let mut local =
        w.spawn_as_root("cd $SCRATCH; exec python3 image_registry.py 127.0.0.1 5001 plain");
    local.expect_line("serving");
    w.push_image("moved/app:1", &marked("moved"));
    log_in(w, &format!(r#"{{"auth":"{LOGIN}"}}"#));
    let pull_from = |location: &str| {
        fs::write(w.scratch().join("images/location"), location).unwrap();
        w.sh(&format!("cofferdam pull -q {REGISTRY}/moved/app:1"))
    };
    pull_from("http://localhost:5001/store").refuses("localhost:5001 is refused", "[[registry]]");
    pull_from("http://docs.test").refuses("does not use TLS", "insecure = true");
    pull_from("https://store.registry.test:5000/challenge").exits(125);
    let heard = internet.heard();
    for never in ["localhost:5001", "http docs.test", "/token", LOGIN] {
        assert!(!heard.contains(never), "{never} in {heard}");
    }
    assert_eq!(markers(w), "");

    w.write("../.config/containers/registries.conf", "[[registry]]\nlocation = 'localhost:5001'");
    pull_from("http://localhost:5001/store").ok();
    assert_eq!(markers(w), "moved");
}

#[test]
fn the_hosts_configuration_gives_short_names_mirrors_plain_http_and_cas() {
    let w = &World::ordinary();
    let mut internet = Internet::start(w).with_images(w);
    internet.serve("python3 image_registry.py 203.0.113.30 5001 plain").expect_line("serving");
    let digest = w.push_image("library/app:latest", &marked("app"));
    w.administer(
        "test ! -d /etc/containers || mount -t tmpfs none /etc/containers
        test ! -d /etc/docker || mount -t tmpfs none /etc/docker",
    );
    let pull = |name: &str| w.sh(&format!("cofferdam pull -q {name}"));
    pull("app").refuses("no default registry", "unqualified-search-registries");
    pull("plain.registry.test:5001/library/app").refuses("cannot be reached", "insecure = true");

    w.write(
        "../.docker/daemon.json",
        r#"{"registry-mirrors":["http://plain.registry.test:5001"]}"#,
    );
    assert_eq!(pull("app").ok(), digest);
    w.sh("rm ~/.docker/daemon.json").ok();
    let registries = format!(
        "unqualified-search-registries = ['{REGISTRY}']
        [[registry]]\nprefix = 'old.test'\nlocation = '{REGISTRY}/library'
        mirror = [{{ location = '{REGISTRY}/lacking' }}]"
    );
    w.write("../.config/containers/registries.conf", registries);
    assert_eq!(pull("app").ok(), digest);
    internet.heard();
    assert_eq!(pull("old.test/app").ok(), digest);
    assert!(internet.heard().contains("/v2/lacking/app/manifests/latest"));

    // The proxy's own web server is all that lies beyond it.
    w.sh("HTTPS_PROXY=http://staff:s3cret@docs.test:3128 cofferdam pull -q docs.test/app")
        .refuses("does not answer as a registry does", "location");
    assert!(internet.heard().contains("proxy CONNECT docs.test:443"));

    w.administer("umount /etc/ssl/certs/ca-certificates.crt");
    pull("app").refuses("is not trusted", &format!("certs.d/{REGISTRY}/ca.crt"));
    w.write(&format!("../.config/containers/certs.d/{REGISTRY}/ca.crt"), w.read("../ca.pem"));
    assert_eq!(pull("app").ok(), digest);
}

#[test]
fn a_download_that_breaks_off_goes_on_and_one_that_was_changed_is_refused() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    w.push_image("flaky/app:1", &marked("flaky"));
    w.sh(&format!("cofferdam pull {REGISTRY}/flaky/app:1"))
        .says("pulling images.registry.test")
        .ok();
    assert!(internet.heard().contains("bytes=1024-"));

    let digest = w.push_image("app:1", &marked("genuine"));
    w.administer("sed -i s/genuine/changed/ $SCRATCH/images/blobs/sha256/*");
    w.sh(&format!("cofferdam pull -q {REGISTRY}/app:1"))
        .refuses("layer 1: the content of", "tampered");
    w.administer(&format!("echo >>$SCRATCH/images/blobs/{}", digest.replace(':', "/")));
    w.sh(&format!("cofferdam pull -q {REGISTRY}/app@{digest}"))
        .refuses(&format!("content of {digest}"), "tampered");
    assert_eq!(markers(w), "flaky");
    assert_eq!(count(w, "drafts"), "0");
}

#[test]
fn links_and_paths_that_point_outside_write_nothing_outside() {
    each_user(|w| {
        w.write("../outside/victim", "untouched");
        let outside = w.home.join("outside").display().to_string();
        let before = w.fingerprint("~/outside");
        let pull = |image: TestImage| {
            image.write_layout(&w.scratch().join("layout"));
            w.sh("cofferdam pull -q oci:$SCRATCH/layout")
        };
        let links = Layer::new()
            .symlink("absolute", &outside)
            .symlink("relative", "../../../../../outside")
            .symlink("direct", &format!("{outside}/victim"));
        let writes = |layer: Layer| {
            layer
                .file("absolute/victim", "x")
                .file("relative/new", "x")
                .file("relative/.wh.victim", "")
                .file("absolute/.wh..wh..opq", "")
                .file("direct", "x")
                .file(&format!("{outside}/rooted"), "x")
        };
        pull(TestImage::empty().layer(writes(links.clone()))).ok();
        pull(TestImage::empty().layer(links.clone()).layer(writes(Layer::new()))).ok();
        for (layer, cause) in [
            (Layer::new().file("../../../../../outside/new", "x"), "leads out of it"),
            (Layer::new().hard_link("stolen", "../../../../../outside/victim"), "leads out of it"),
            (
                Layer::new().hard_link("stolen", &format!("{outside}/victim")),
                "no file of the image",
            ),
            (links.hard_link("stolen", "absolute/victim"), "no file of the image"),
        ] {
            pull(TestImage::empty().layer(layer)).refuses(cause, "tampered");
        }
        assert_eq!(w.fingerprint("~/outside"), before);
        assert_eq!(w.sh(&format!("find {STORE} -path '*/outside/new' | wc -l")).ok(), "2");
    });
}

#[test]
fn a_killed_pull_leaves_only_whole_layers_and_another_takes_its_place() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    let digest = w.push_image("stalled/app:1", &large());
    let pull = format!("exec cofferdam pull {REGISTRY}/stalled/app:1");
    let killed = w.spawn(&pull);
    wait_until("one layer is whole, and half of the other has come", || {
        count(w, "layers") == "1" && w.sh(&format!("test -s {STORE}/drafts/*/large")).status == 0
    });
    let mut waiting = w.spawn(&pull);
    assert!(waiting.error_line().contains("waiting for another cofferdam"));
    w.sh("cofferdam gc").ok();
    assert_eq!([count(w, "layers"), count(w, "drafts"), count(w, "names")], ["1", "1", "0"]);

    internet.heard();
    killed.signal(Signal::KILL);
    killed.finish();
    fs::write(w.scratch().join("images/go"), "").unwrap();
    assert_eq!(waiting.finish().ok(), digest);
    // The configuration, and the layer that was not whole.
    assert_eq!(internet.heard().matches("/blobs/").count(), 2);
    assert_eq!([count(w, "layers"), count(w, "drafts")], ["2", "0"]);
    assert_eq!(w.sh(&format!("cat {STORE}/layers/*/large | wc -c")).ok(), (3 << 20).to_string());
}

#[test]
fn a_full_disk_leaves_nothing_that_a_later_pull_would_trust() {
    let w = &World::ordinary();
    large().write_layout(&w.scratch().join("layout"));
    w.administer(&format!("mkdir ~/.cache; mount -t tmpfs -o size=2M,uid={} none ~/.cache", w.uid));
    let pull = "cofferdam pull -q oci:$SCRATCH/layout";
    w.sh(pull).refuses("No space left on device", "cofferdam gc");
    assert_eq!(w.sh(&format!("find {STORE} -name first -o -name '*.json'")).ok(), "");

    w.administer("mount -o remount,size=8M ~/.cache");
    w.sh(pull).ok();
    assert_eq!(w.sh(&format!("cat {STORE}/layers/*/large | wc -c")).ok(), (3 << 20).to_string());
}

#[test]
fn a_stored_tag_needs_no_network_and_gc_keeps_what_a_sandbox_or_an_undo_needs() {
    let w = &World::ordinary();
    let internet = Internet::start(w).with_images(w);
    let push = |text: &str| {
        w.push_image("app:1", &TestImage::shell().layer(Layer::new().file("marker", text)))
    };
    let run = |flags: &str| {
        w.run(&format!("--image {REGISTRY}/app:1 {flags}"), "cp /marker seen; cat seen")
    };
    push("old\n");
    assert_eq!(run("--name kept").says("pulling").ok(), "old");
    push("new\n");
    internet.heard();
    assert_eq!(run("--rm").ok(), "old");
    assert_eq!(internet.heard(), "");

    w.configure(&format!("system.image = '{REGISTRY}/app:1'"));
    w.sh("cofferdam pull").ok();
    // The configuration, and the one layer that differs.
    assert_eq!(internet.heard().matches("/blobs/").count(), 2);
    assert_eq!(run("--rm").ok(), "new");

    // Another state folder shares the cache, and knows nothing of the kept sandbox.
    w.sh("XDG_STATE_HOME=~/other cofferdam gc").says("removed 1 unused system layer").ok();
    assert_eq!(w.sh("cofferdam exec -s kept -- cat /marker").ok(), "old");
    w.sh("cofferdam stop; cofferdam apply; cofferdam gc").ok();
    assert_eq!(markers(w), "old");
    w.sh("cofferdam gc --older-than 0s").says("removed 2 unused system layers").ok();
    assert_eq!([count(w, "layers"), count(w, "names")], ["0", "0"]);
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_image_with_more_layers_than_can_be_mounted_runs() {
    let w = &World::ordinary();
    let mut image = TestImage::shell();
    for number in 1..250 {
        let earlier = number - 1;
        let layer = Layer::new().file(&format!("bin/step-{number}"), "");
        image = image.layer(layer.file(&format!("bin/.wh.step-{earlier}"), ""));
    }
    image.write_layout(&w.scratch().join("layout"));
    let script = "readlink /bin; ls /usr/bin | grep step-";
    assert_eq!(w.run("-q --image oci:$SCRATCH/layout", script).ok(), "usr/bin\nstep-249");
}
