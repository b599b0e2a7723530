//! The same holds in an image.

use crate::world::{Layer, TestImage, World};

#[test]
fn an_image_keeps_its_path_and_knows_the_terminal_and_the_limit() {
    let w = World::ordinary();
    let profile = "PATH=/usr/bin:/bin; for script in /etc/profile.d/*.sh; do . $script; done";
    let files = Layer::new().file("etc/profile", profile).file("etc/hostname", "builder\n");
    TestImage::shell()
        .layer(files)
        .env("PATH=/opt/tool:/usr/bin:/bin")
        .write_layout(&w.home.join("image"));
    let script = "bash -lc 'echo $PATH' | sed 's,:.*,,'; ls /etc/terminfo/x; cat /etc/hostname /sys/fs/cgroup/memory.max /sys/class/net/lo/mtu";
    assert_eq!(
        w.run("--image oci:$HOME/image --memory 512MiB", script).ok(),
        "/opt/tool\nxterm\ncofferdam\n536870912\n65536"
    );
}
