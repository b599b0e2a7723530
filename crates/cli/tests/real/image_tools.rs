//! Images that real tools have made and served: umoci, skopeo and Debian's docker-registry.

use crate::world::{Internet, REAL_REGISTRY as REGISTRY, World, each_user};

const TOOLS: &str = "PATH=$PATH:$TOOLS/images/bin";
/// Lists a root with busybox alone, apart from the folders that a sandbox mounts over or adds its CA to.
const LIST: &str =
    "busybox find bin data usr/bin | busybox sort | busybox xargs busybox stat -c '%N %F %a'
    busybox find data -type f | busybox sort | busybox xargs busybox md5sum";

/// Has umoci build `~/layout:1`: busybox, and a second layer that changes and deletes files.
/// Returns the listing of the root that umoci itself unpacks from it.
fn build_image(w: &World) -> String {
    w.sh(&format!(
        "{TOOLS}; cd; umoci init --layout layout; umoci new --image layout:1
        change() {{
            umoci unpack --rootless --image layout:1 bundle; (cd bundle/rootfs; eval \"$1\")
            umoci repack --image layout:1 bundle; rm -rf bundle
        }}
        change 'mkdir -p usr/bin data/old; cp -L $TOOLS/images/bin/busybox usr/bin; ln -s usr/bin bin
            ln usr/bin/busybox usr/bin/sh; echo 1 | tee data/kept data/gone data/old/file'
        change 'rm -r data/gone data/old; mkdir -m 750 data/old; echo 2 >data/old/new; echo 2 >>data/kept
            mkdir -p data/$(printf %0200d 0); ln -s /$(printf %0200d 1) data/long-link'
        mkdir extra; echo 3 >extra/inserted; umoci insert --rootless --image layout:1 extra /data/extra
        umoci config --image layout:1 --config.env PATH=/bin --config.env MADE_BY=umoci
        umoci unpack --rootless --image layout:1 bundle"
    ))
    .ok();
    w.sh(&format!("{TOOLS}; cd ~/bundle/rootfs; {LIST}")).ok()
}

fn list_inside(w: &World, image: &str) -> String {
    let script = crate::world::quote(&format!("test $MADE_BY = umoci && cd / && {LIST}"));
    w.sh(&format!("cofferdam run -q --image {image} -- sh -c {script}")).ok()
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_image_from_a_real_registry_that_needs_a_login_runs() {
    each_user(|w| {
        let expected = build_image(w);
        let internet = Internet::start(w).with_real_registry(w);
        let push = format!("{TOOLS}; cd; skopeo copy -q --dest-creds dev:s3cret");
        w.sh(&format!("{push} --format v2s2 oci:layout:1 docker://{REGISTRY}/team/app:1")).ok();
        let image = format!("{REGISTRY}/team/app:1");
        w.sh(&format!("cofferdam run -q --image {image} -- sh"))
            .refuses("wants a login", "docker login");

        w.sh(&format!(
            "{TOOLS}; skopeo login --authfile ~/.docker/config.json -u dev -p s3cret {REGISTRY}"
        ))
        .ok();
        assert_eq!(list_inside(w, &image), expected);
        let inspect =
            format!("{TOOLS}; skopeo inspect --authfile ~/.docker/config.json docker://{image}");
        assert_eq!(w.json(&inspect)["Digest"], w.sh(&format!("cofferdam pull {image}")).ok());
        drop(internet);
        assert_eq!(list_inside(w, &image), expected);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn every_local_form_of_an_image_shows_what_umoci_unpacks() {
    let w = &World::ordinary();
    let expected = build_image(w);
    w.sh(&format!(
        "{TOOLS}; cd; skopeo copy -q oci:layout:1 docker-archive:saved.tar:images.test/app:1; gzip -k saved.tar
        skopeo copy -q --dest-compress-format zstd docker-archive:saved.tar oci:zstd:1
        grep -rq tar+zstd zstd/blobs; skopeo copy -q oci:layout:1 oci-archive:layout.tar:1"
    ))
    .ok();
    for image in [
        "oci:../layout:1",
        "oci:~/zstd",
        "oci:../layout.tar",
        "docker-archive:../layout.tar",
        "docker-archive:../saved.tar:images.test/app:1",
        "docker-archive:../saved.tar.gz",
    ] {
        assert_eq!(list_inside(w, image), expected, "{image}");
        w.sh("cofferdam gc").ok();
    }
}
