//! What a command finds in an image.

use super::{IMAGE, install};
use crate::world::{Internet, Layer, TestImage, World, each_user};

#[test]
fn the_image_is_the_system_and_the_project_and_home_are_as_ever() {
    each_user(|w| {
        let files = Layer::new()
            .file("etc/passwd", "root:x:0:0::/root:/bin/sh\npostgres:x:70:70::/db:/bin/sh\n")
            .folder("run/server")
            .folder("go/pkg")
            .program("opt/app/bin/tool", "#!/bin/sh\necho the image has $FLAVOUR");
        let image = TestImage::shell().layer(files).with("User", "postgres");
        install(
            w,
            &image.env("PATH=/opt/app/bin:/usr/bin:/bin").env("FLAVOUR=mint").env("GOPATH=/go"),
        );
        w.write("../.cargo/bin/mine", "");

        let script = "tool; echo $USER $(id -un) $HOME $PATH; id -u postgres; test -w /run/server
            echo new >new.txt; touch ~/a /tmp/a /var/tmp/b /go/pkg/a; ! touch /a /etc/a /dev/a /sys/a
            test ! -e /a -a ! -e /etc/a -a ! -e /dev/a -a ! -e /sys/a -a ! -e /usr/bin/git -a ! -e ~/.cargo";
        let name = if w.is_root() { "sandbox" } else { "tester" };
        w.run(IMAGE, script)
            .exits(0)
            .prints("the image has mint\n")
            .prints(&format!("{name} {name} {} /opt/app/bin:/usr/bin:/bin", w.home.display()))
            .prints("\n70\n");
        assert!(!w.has("new.txt"));
        w.sh("cofferdam apply").ok();
        assert_eq!(w.read("new.txt"), "new\n");
        w.run(IMAGE, "test ! -e /go/pkg/a").ok();
    });
}

#[test]
fn shell_opens_one_that_the_image_has() {
    let w = &World::ordinary();
    install(w, &TestImage::shell());
    let ran = w.sh(&format!("echo 'echo $SHELL' | SHELL=/usr/bin/fish cofferdam shell {IMAGE}"));
    assert!(ran.ok().ends_with("/bash"), "{ran:?}");
}

/// The host's curl stands for a client of the image. It is told which of the image's bundles to trust.
#[test]
fn each_distributions_bundle_has_the_gateways_ca_and_other_hosts_stay_out_of_reach() {
    let w = &World::ordinary();
    let _internet = Internet::start(w);
    w.configure("system.programs = ['curl']");
    let red_hat = Layer::new()
        .file("etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "# theirs\n")
        .symlink(
            "etc/pki/tls/certs/ca-bundle.crt",
            "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        );
    let alpine = Layer::new()
        .file("etc/ssl/certs/ca-certificates.crt", "# theirs\n")
        .symlink("etc/ssl/cert.pem", "certs/ca-certificates.crt");
    for (layer, bundle) in [
        (red_hat, "/etc/pki/tls/certs/ca-bundle.crt"),
        (alpine, "/etc/ssl/cert.pem"),
        (Layer::new().folder("etc"), "/etc/ssl/certs/ca-certificates.crt"),
    ] {
        install(w, &TestImage::empty().layer(layer));
        let curl = format!(
            "cofferdam run {IMAGE} --allow 'GET docs.test/**' -- curl -sSf --cacert {bundle}"
        );
        w.sh(&format!("{curl} https://docs.test/")).exits(0);
        w.sh(&format!("{curl} https://api.test/")).says("refused");
    }
}

#[test]
fn javas_store_is_replaced_wherever_the_image_has_it() {
    let w = &World::ordinary();
    let files = Layer::new()
        .file("sdk/lib/security/cacerts", "theirs")
        .file("etc/ssl/certs/java/cacerts", "theirs")
        .symlink("usr/lib/jvm/17/lib/security/cacerts", "/etc/ssl/certs/java/cacerts");
    install(w, &TestImage::shell().layer(files).env("JAVA_HOME=/sdk"));
    // The first name in our store is `ca0`.
    let script = "for home in /sdk /usr/lib/jvm/17; do head -c 21 $home/lib/security/cacerts >/tmp/start; [[ $(cat -v /tmp/start) = *ca0 ]]; done";
    w.run(IMAGE, script).ok();
}

#[test]
fn a_lent_program_runs_itself_again_and_leaves_no_trace_in_its_children() {
    each_user(|w| {
        install(w, &TestImage::shell());
        w.sh("/usr/bin/python3 -m venv --without-pip ~/tool").ok();
        let program = format!(
            "#!{}/tool/bin/python\nimport os, ssl, subprocess, sys\n\
             subprocess.run(['/proc/self/exe', '-V'], check=True)\n\
             subprocess.run([sys.executable, '-c', 'import sqlite3, sys; print(sys.prefix)'], check=True)\n\
             os.system('cat /proc/self/maps; env; command -v python3 || echo no python')\n",
            w.home.display()
        );
        w.write("../tool/bin/tool", program);
        w.sh("chmod +x ~/tool/bin/tool").ok();
        w.configure("system.programs = ['~/tool/bin/tool']");

        let ran = w.sh(&format!("cofferdam run {IMAGE} -- tool"));
        ran.exits(0).prints("Python 3.").prints("/home/tool\n").prints("no python");
        let is_trace = |line: &&str| line.contains("/.host") && !line.starts_with("PATH=");
        assert_eq!(ran.stdout.lines().find(is_trace), None);
    });
}

#[test]
fn a_program_that_cannot_be_lent_is_named() {
    let w = &World::ordinary();
    install(w, &TestImage::empty().layer(Layer::new().folder("etc")));
    let run = || w.sh(&format!("cofferdam run {IMAGE} -- true"));
    run().exits(127).says("true: command not found");
    w.configure("system.programs = ['absent']");
    run().refuses("system.programs names absent", "remove it from the list");
    w.write("../script", "#!/no/such/interpreter\n");
    w.sh("chmod +x ~/script").ok();
    w.configure("system.programs = ['~/script']");
    run().refuses("its interpreter /no/such/interpreter was not found", "put the real program");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn verify_holds_in_an_image_that_has_nothing() {
    each_user(|w| {
        install(w, &TestImage::empty().layer(Layer::new().folder("etc")));
        w.sh(&format!("cofferdam verify --json {IMAGE}")).exits(0).prints(r#""class": "hardened""#);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn packages_are_vetted_in_an_image() {
    let w = &World::ordinary();
    let _registries = crate::packages::set_up(w);
    w.configure("system.programs = ['npm']\npackages.advisories = ['~/osv']");
    w.write("package.json", "{}");
    let npm = "cofferdam run --packages --image oci:$TOOLS/other-systems/musl -- npm";
    w.sh(&format!("{npm} add lib")).exits(0).prints("added 1 package");
    w.sh(&format!("{npm} add evil")).exits(1).says("MAL-1");
}

#[test]
fn secrets_beside_a_lent_program_in_a_system_folder_are_masked() {
    let w = &World::ordinary();
    install(w, &TestImage::shell());
    let secret = "q7Rk2xVb9LmZ4tWc8NpY3sHd6JfA1gUe";
    w.administer(&format!(
        "mount -t tmpfs -o mode=755 none /usr/src; mkdir -p /usr/src/node_modules/a; cd /usr/src/node_modules/a
        echo API_TOKEN={secret} >../.env; printf '#!/bin/sh\\ncat /.host/usr/src/node_modules/.env' >a
        chmod +x a; chown -R {} ..",
        w.uid
    ));
    w.configure("system.programs = ['/usr/src/node_modules/a/a']");
    let shown = w.sh(&format!("cofferdam run {IMAGE} -- a")).ok();
    assert!(shown.starts_with("API_TOKEN=") && !shown.contains(secret), "{shown}");
}

#[test]
fn what_an_image_has_at_the_homes_path_lies_beneath_the_home() {
    each_user(|w| {
        let in_home = |name: &str| format!("{}/{name}", &w.home.to_str().unwrap()[1..]);
        let files =
            Layer::new().file(&in_home(".cargo/env"), "theirs").file(&in_home(".gitconfig"), "");
        install(w, &TestImage::shell().layer(files));
        let script = "echo ', changed' >>~/.cargo/env; cat ~/.cargo/env ~/.gitconfig";
        for _ in 0..2 {
            w.run(&format!("--rm {IMAGE}"), script)
                .prints("theirs, changed\n[")
                .prints("Test User");
        }
    });
}
