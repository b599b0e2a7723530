//! `--vm` and `--docker`. Every boot takes seconds under emulation, so only one test here is quick.

mod containment;
mod docker;
mod failures;
mod features;

use crate::world::{CURL, Internet, World, quote};

const SECRET: &str = "sk-dummyZq8x7Lm2Pw9Rt4Yv6Bn1Kc3";

/// Reads and writes what the host keeps from a sandbox, both at its path and in the share as virtiofsd
/// serves it. That must have neither the jail's `/proc` nor the hypervisor.
const SEARCH_AS_ROOT: &str = r#"mkdir /mnt/raw; mount -t virtiofs changing /mnt/raw
    test ! -e /mnt/raw/sandbox/proc/self; test ! -e /mnt/raw/bin/qemu
    for root in '' /mnt/raw/sandbox; do
        cat $root$PWD/.env $root$HOME/private.txt /proc/[0-9]*/environ 2>/dev/null || true
        { echo changed >>$root$PWD/README; echo changed >$root$HOME/private.txt; echo x >$root/etc/planted; } 2>/dev/null || true
    done"#;

#[test]
fn the_guests_root_has_its_own_kernel_and_no_way_to_the_host() {
    let w = &World::ordinary().with_vm();
    let internet = Internet::with_api(w);
    w.commit_sample();
    w.write(".env", format!("API_TOKEN={SECRET}\n"));
    w.write("../private.txt", SECRET);
    w.configure("[credentials.api]\nenv = 'API_TOKEN'\ndotenv = '.env'\nallow = ['api.test']");
    let before = w.fingerprint("~/project ~/private.txt");

    let script = format!(
        r#"test "$(uname -r)" != {host_kernel}; test $(id -u) = {uid}; read line; echo "$line"
        mv src lib; cat lib/deep/lib.txt
        {CURL} -H "Authorization: Bearer $API_TOKEN" https://api.test >/dev/null
        {CURL} https://evil.test >/dev/null 2>&1 || echo refused >&2
        sudo -E unshare --mount --pid --fork --mount-proc=/proc true; sudo modprobe dummy
        sudo -E bash -euc {search}; exit 7"#,
        host_kernel = w.sh("uname -r").ok(),
        uid = w.uid,
        search = quote(SEARCH_AS_ROOT),
    );
    let mut job = w.start("--vm --memory 512MiB", &script);
    job.send_line("from outside");
    let ran = job.finish();
    ran.exits(7)
        .prints("from outside\nlib\nAPI_TOKEN=sk-")
        .says("refused\n")
        .says("--allow evil.test");

    assert!(!format!("{ran:?}").contains(&SECRET[8..]), "{ran:?}");
    let heard = internet.heard();
    assert!(heard.contains(&format!("Bearer {SECRET}")) && !heard.contains("evil"), "{heard}");
    assert_eq!(w.fingerprint("~/project ~/private.txt"), before);
    w.sh("test ! -e /etc/planted; cofferdam apply").ok();
    assert_eq!(w.read("lib/deep/lib.txt"), "lib\n");
    assert!(w.read("README").ends_with("changed\n"));
}
