//! The parts of a virtual machine are found on the host or fetched through apt, and `doctor` says
//! which.

use crate::world::{SLOW, World, wait_until};

const TOOLS: &str = "PATH=$TOOLS/vm/usr/bin:$PATH";
const EMULATED: &str = "vm.emulate = true";
const FETCHING: &str = "fetching virtiofsd for the virtual machine";

/// Gives the user an apt of their own, with one signed source. `publish VERSION` puts there a
/// virtiofsd that needs a library from a second package, and that would run a script if installed.
const OWN_APT: &str = r#"cd; export APT_CONFIG=~/apt/config
    publish() (
        rm -rf source tree; mkdir -p source tree/{virtiofsd,libpart}/{DEBIAN,usr/{lib,libexec}}; cd tree
        echo 'char *help = "--translate-uid";' | cc -shared -fPIC -xc - -o libpart/usr/lib/libpart.so
        echo 'int puts(const char *); extern char *help; int main() { puts(help); }' |
            cc -xc - -Llibpart/usr/lib -lpart -o virtiofsd/usr/libexec/virtiofsd
        for name in *; do
            printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: test\n' \
                $name $1 >$name/DEBIAN/control
        done
        echo 'Depends: libpart' >>virtiofsd/DEBIAN/control
        printf '#!/bin/sh\ntouch ~/script-ran' >virtiofsd/DEBIAN/preinst; chmod 755 */DEBIAN/preinst
        for name in *; do dpkg-deb --build $name ../source >/dev/null; done
        cd ../source; dpkg-scanpackages . >Packages 2>/dev/null
        printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" \
            $(sha256sum <Packages | cut -c-64) $(stat -c %s Packages) | gpg --clearsign >InRelease
        gpgconf --kill gpg-agent
    )
    if [ ! -d apt ]; then
        mkdir -p apt/{etc/apt/{apt.conf.d,preferences.d},var/lib/{apt/lists/partial,dpkg},var/cache/apt}
        touch apt/var/lib/dpkg/status; echo "Dir \"$HOME/apt\";" >apt/config
        gpg -q --batch --passphrase '' --quick-generate-key source.test ed25519; gpg --export >apt/key.gpg
        echo "deb [signed-by=$HOME/apt/key.gpg] copy:$HOME/source ./" >apt/etc/apt/sources.list
    fi
    start() { (cd ~/project; cofferdam run --vm -- true); }"#;

/// Returns a world whose host has neither QEMU, virtiofsd, a kernel nor a Docker engine.
fn without_parts(w: World) -> World {
    w.administer(
        "for program in /usr/{,local/}{bin,sbin,libexec}/{qemu-system-*,virtiofsd,dockerd}; do
            test ! -e $program || mount --bind /dev/null $program
        done
        for folder in /boot /lib/modules; do test ! -d $folder || mount -t tmpfs none $folder; done",
    );
    w.configure(EMULATED);
    w
}

fn kernel_setting(path: &str) -> String {
    format!("vm.kernel = '{path}'\n{EMULATED}")
}

#[test]
fn doctor_fails_for_a_missing_part_only_if_the_config_asks_for_a_machine() {
    let w = &without_parts(World::ordinary());
    let doctor =
        format!("{OWN_APT}; publish 1.10; apt-get -qq update; cd project; cofferdam doctor");
    w.sh(&doctor).exits(0).prints("limited virtual machine").prints("cargo install virtiofsd");
    w.configure(&format!("vm.enabled = true\n{EMULATED}"));
    w.sh("APT_CONFIG=~/apt/config cofferdam doctor").exits(1).prints("failed  virtual machine");
    w.sh(&format!("{OWN_APT}; publish 1.13; apt-get -qq update; cofferdam doctor"))
        .exits(0)
        .prints("the first --vm fetches through apt: virtiofsd, QEMU");
    w.sh("test -e ~/.cache/cofferdam/machine").exits(1);
}

#[test]
fn an_unpacked_installation_is_found_unless_it_is_in_the_project() {
    let w = &without_parts(World::ordinary());
    w.configure(&kernel_setting(&format!("{}/tools/vm/boot/vmlinuz", w.scratch().display())));
    w.sh(&format!("{TOOLS} cofferdam doctor"))
        .prints("--vm boots Linux")
        .prints("ok      Docker inside\nok      Compose inside");

    w.sh("ln -s $TOOLS/vm linked; PATH=$PWD/linked/usr/bin:$PATH cofferdam doctor")
        .prints("the first --docker fetches through apt: Docker");
    w.write("../text", "no kernel");
    for (kernel, cause) in [
        ("~/project/linked/boot/vmlinuz", "it is in the project"),
        ("~/absent", "it does not exist"),
        ("~/text", "it is not a Linux kernel"),
    ] {
        w.configure(&kernel_setting(kernel));
        w.sh(&format!("{TOOLS} cofferdam run --vm -- true")).refuses(cause, "set vm.kernel");
    }

    w.sh("mkdir -p ~/own/boot; cp $TOOLS/vm/boot/vmlinuz ~/own/boot").ok();
    w.configure(&kernel_setting("~/own/boot/vmlinuz"));
    w.run("--vm", "true").refuses("the modules of its release", "PREFIX/lib/modules");
    w.sh(r#"cd $(dirname $(find $TOOLS/vm -name modules.dep)); copy=~/own/lib/modules/${PWD##*/}
        mkdir -p $copy; cp modules.builtin $copy; grep -v virtiofs modules.dep >$copy/modules.dep"#)
        .ok();
    w.run("--vm", "true").refuses("it lacks virtiofs", "a distribution's kernel");
}

/// The source has no QEMU, so each start ends there.
#[test]
fn a_part_is_fetched_once_with_its_dependencies_and_only_if_apt_can_verify_it() {
    let w = &without_parts(World::ordinary());
    let sh = |script: &str| w.sh(&format!("{OWN_APT}; {script}"));
    let fetched = || w.sh("ls ~/.cache/cofferdam/machine/packages").ok();

    sh("publish 1.13; sed -i 's/^Date: /Date:  /' source/InRelease; start").exits(125).says("sign");
    sh("publish 1.13; sed -i 's/debian-binary/debian-binarx/' source/libpart*; start")
        .exits(125)
        .says("cannot download virtiofsd")
        .says("cargo install");
    assert_eq!(fetched(), "");

    // The host's lists now name a version that the source has dropped.
    let ran = sh("publish 1.13; apt-get -qq update; publish 1.14; start & start & start & wait");
    assert_eq!(ran.stderr.matches(FETCHING).count(), 1, "{}", ran.stderr);
    assert_eq!(ran.stderr.matches("needs qemu-system-").count(), 3, "{}", ran.stderr);
    assert_eq!(fetched(), "virtiofsd");
    sh("test ! -e script-ran; apt-cache madison virtiofsd").exits(0).prints("1.13");

    w.sh("cofferdam gc; test ! -e ~/.cache/cofferdam/machine/packages").ok();
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn an_ordinary_user_fetches_qemu_a_kernel_and_docker_and_boots_them() {
    let (w, variables) = World::online();
    let w = without_parts(w);
    w.sh("mkdir -p ~/.cargo/bin; cp $TOOLS/vm/usr/bin/virtiofsd ~/.cargo/bin").ok();
    let run = |script: &str| {
        let command = format!("{variables} cofferdam run --docker -- {script}");
        w.spawn(&command).finish_within(SLOW)
    };
    let first = run("docker info --format '{{.Driver}} {{.KernelVersion}}'");
    first.exits(0).says("fetching QEMU").says("fetching Docker");
    let release = w.sh("cd ~/.cache/cofferdam/machine/packages/kernel/boot; echo vmlinuz-*").ok();
    assert_eq!(first.ok(), release.replace("vmlinuz-", "overlay2 "));

    let mut second = w.spawn("cofferdam run --vm -- sh -c 'echo up; read _; sudo modprobe dummy'");
    second.expect_line("up");
    w.sh("cofferdam gc").ok();
    second.send_line("");
    let second = second.finish();
    assert!(!second.exits(0).stderr.contains("fetching"), "{}", second.stderr);
    // The supervisor holds the parts until it has exited, which may be after its client.
    wait_until("gc frees the parts", || {
        w.sh("cofferdam gc >&2; ls ~/.cache/cofferdam/machine").ok() == "lock"
    });
}
