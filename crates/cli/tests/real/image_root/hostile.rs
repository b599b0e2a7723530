//! An image's links and variables reach nothing outside.

use super::{IMAGE, install};
use crate::world::{Layer, TestImage, each_user};

#[test]
fn a_link_at_any_path_that_cofferdam_uses_steers_no_mount_read_or_write() {
    each_user(|w| {
        w.write("../target/passwd", "canary:x:5:5::/:/bin/sh\n");
        w.write("../target/ssl/certs/ca-certificates.crt", "canary\n");
        let target = w.home.join("target").display().to_string();
        let before = w.fingerprint("~/target");
        let within_root = |path: &std::path::Path| path.display().to_string()[1..].to_owned();
        let tops = ["etc", "proc", "sys", "dev", "run", "tmp", "var", ".host", "usr/local", "go"];
        let inner =
            ["etc/passwd", "etc/resolv.conf", "etc/ssl", "var/tmp", "dev/null", "run/cofferdam"];

        for (paths, target) in [
            (tops.map(String::from).to_vec(), target.clone()),
            (tops.map(String::from).to_vec(), format!("../../../../../../..{target}")),
            (inner.map(String::from).to_vec(), target.clone()),
            (vec![within_root(&w.project)], target.clone()),
            (vec![within_root(&w.home), "etc".into()], "/proc/self/root".into()),
        ] {
            let links = paths.iter().fold(Layer::new(), |layer, path| layer.symlink(path, &target));
            install(w, &TestImage::shell().layer(links).env("GOPATH=/go"));
            let script = "cat /etc/passwd /etc/resolv.conf /etc/ssl/certs/ca-certificates.crt /proc/self/comm
                test -c /dev/null -a $(pwd -P) = ~/project; touch ~/a /tmp/a a; ls -A /go/ ~/target || true";
            let ran = w.run(&format!("--rm {IMAGE}"), script);
            ran.exits(0).prints("nameserver").prints("BEGIN CERTIFICATE");
            assert!(!ran.stdout.contains("canary") && !ran.stdout.contains("passwd"), "{ran:?}");
            assert_eq!(w.fingerprint("~/target"), before);
        }
    });
}

#[test]
fn an_images_variables_change_nothing_outside_nor_any_of_ours() {
    each_user(|w| {
        w.write("../private/secret", "canary");
        let private = w.home.join("private").display().to_string();
        let names =
            ["HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "JAVA_HOME", "CARGO_HOME", "XDG_STATE_HOME"];
        let image = TestImage::shell().env(&format!("PATH={private}:/usr/bin:/bin"));
        install(
            w,
            &names.iter().fold(image, |image, name| image.env(&format!("{name}={private}"))),
        );
        let before = w.fingerprint("~/private");
        w.assert_contained(IMAGE, "cat ~/private/secret");
        let ours = format!("{} /run/cofferdam/bundle.pem", w.home.display());
        assert_eq!(w.run(IMAGE, "echo $HOME $SSL_CERT_FILE").ok(), ours);
        assert_eq!(w.fingerprint("~/private"), before);
    });
}

#[test]
fn reading_a_system_folder_shows_an_image_no_file_that_only_root_may_read() {
    each_user(|w| {
        install(w, &TestImage::shell());
        w.administer("mount -t tmpfs -o mode=755 none /usr/src; cd /usr/src; echo open >a; echo canary >b; chmod 600 b");
        let ran = w.run(&format!("{IMAGE} --read /usr/src"), "cat /usr/src/a /usr/src/b");
        assert_eq!(ran.exits(1).stdout, "open\n");
    });
}
