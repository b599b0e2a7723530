//! An image's own sources are served only where the user's config or a rule opens their host.

use super::{apt::configure_apt, listed, serve};
use crate::world::{Layer, TestImage, World};

/// Defines `get HOST PATH`, for an image that has only a shell.
const GET: &str = r#"get() {
    exec 3<>/dev/tcp/$1/80; printf 'GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n' $2 $1 >&3
    echo "$1: $(cat <&3 | grep -ao -e '^HTTP/1.1 ...' -e 'cofferdam .*')"
}"#;

#[test]
fn an_image_opens_no_host_and_what_a_rule_opens_is_vetted() {
    let w = &World::ordinary();
    let internet = serve(w);
    configure_apt(w, &[("sources.list", "deb http://own.registry.test/debian stable main")]);
    let sources = "deb http://own.registry.test/debian next main\n\
        deb http://theirs.registry.test/debian stable main\n";
    let image = TestImage::shell().layer(Layer::new().file("etc/apt/sources.list", sources));
    image.write_layout(&w.scratch().join("image"));
    let flags = "--rm --packages --image oci:$SCRATCH/image";
    let script = format!(
        "{GET}; get own.registry.test /debian/pool/main/later_1.0-1_all.deb
        get theirs.registry.test /debian/pool/main/lib++_1.0-1_all.deb"
    );

    w.run(flags, &script)
        .prints("own.registry.test: HTTP/1.1 200")
        .prints("theirs.registry.test: HTTP/1.1 403")
        .says("--allow theirs.registry.test");
    assert!(!internet.heard().contains("theirs"));

    let with_rule = format!("{flags} --allow theirs.registry.test");
    w.run(&with_rule, &script).prints("theirs.registry.test: HTTP/1.1 200").says("2 fetched");
    assert_eq!(listed(w, "lib++")["version"], "1:1.0-1");
    w.configure("packages.deny = ['apt:lib++']");
    w.run(&with_rule, &script).prints("is denied by `apt:lib++`");
}
