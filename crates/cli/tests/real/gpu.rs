//! Tests `--gpu` with stand-ins: a `/dev`, a `/sys` and a driver that exist only in the test world.

use crate::world::{TestImage, World, each_user};

/// Gives the world a `/dev` with no GPU, whatever this machine has.
const OWN_DEVICES: &str = "cd $SCRATCH; mkdir dev; mount -t tmpfs -o mode=755 none dev
    cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev; mount --move dev /dev";

/// Each GPU is really `/dev/zero`, and has the entries in `/sys` of a card on the PCI bus.
const STAND_INS: &str = "cd /dev; mkdir dri
    for name in nvidia0 nvidiactl nvidia-uvm kfd dri/renderD128 dri/card0 sda; do mknod -m 666 $name c 1 5; done
    mount -t tmpfs -o mode=755 none /sys; cd /sys; card=devices/pci0/0000:01:00.0
    mkdir -p $card/drm/renderD128 devices/pci0/0000:02:00.0 dev/char class/drm bus/pci/devices module/nvidia
    echo 0x10de >$card/vendor; echo live >module/nvidia/initstate; ln -s ../../../bus/pci $card/subsystem
    ln -s ../.. $card/drm/renderD128/device; ln -s ../../$card/drm/renderD128 dev/char/1:5
    ln -s ../../../$card bus/pci/devices; ln -s ../../../devices/pci0/0000:02:00.0 bus/pci/devices";

/// The driver's library is really zlib.
const DRIVER: &str = r"cd $SCRATCH; mkdir -p driver/{bin,lib}; cp /usr/lib/*/libz.so.1 driver/lib/libcuda.so.550.1
    ln -s libcuda.so.550.1 driver/lib/libcuda.so.1; cp driver/lib/libcuda.so.550.1 driver/lib/libcudart.so.12
    printf '#!/bin/sh\necho one GPU' >driver/bin/nvidia-smi; chmod +x driver/bin/nvidia-smi
    mount -t overlay -o lowerdir=driver:/usr none /usr";

const READS_A_GPU: &str = "head -c 3 /dev/nvidia0 /dev/dri/renderD128 >/dev/null";

fn add_gpus(w: &World) {
    w.administer(OWN_DEVICES);
    w.administer(STAND_INS);
}

#[test]
fn only_the_option_gives_the_devices_and_their_part_of_sys() {
    each_user(|w| {
        add_gpus(w);
        w.assert_contained("", READS_A_GPU);
        w.write("cofferdam.toml", "system.gpu = true");
        w.assert_contained("", READS_A_GPU).says("system.gpu");

        let script = format!(
            "{READS_A_GPU}; echo x >/dev/nvidiactl; echo /dev/nvidia* /dev/kfd /dev/dri/* /dev/sd*
            cat /sys/dev/char/1:5/device/vendor /sys/module/nvidia/initstate; ls /sys/bus/pci/devices/ /sys/devices/pci0
            ! chmod 600 /dev/nvidia0 && ! echo x >/sys/module/nvidia/initstate"
        );
        assert_eq!(
            w.run("--gpu", &script).ok(),
            "/dev/nvidia-uvm /dev/nvidia0 /dev/nvidiactl /dev/kfd /dev/dri/renderD128 /dev/sd*\n0x10de\nlive\n\
             /sys/bus/pci/devices/:\n0000:01:00.0\n\n/sys/devices/pci0:\n0000:01:00.0"
        );
    });
}

#[test]
fn a_gpu_that_belongs_to_a_group_works_for_its_members_and_for_root() {
    each_user(|w| {
        add_gpus(w);
        w.administer("chgrp 4242 /dev/nvidia0 /dev/dri/*; chmod 660 /dev/nvidia0 /dev/dri/*");
        if w.is_root() {
            w.run("--gpu", READS_A_GPU).ok();
            return;
        }
        w.run("--gpu", "true").refuses("you may not open /dev/dri/renderD128", "join the group");
        let as_member = format!("setpriv --groups 4242 --reuid {0} --regid {0}", w.uid);
        w.administer(&format!("{as_member} cofferdam run --gpu -- sh -c '{READS_A_GPU}'"));
    });
}

#[test]
fn an_image_gets_the_devices_and_the_hosts_driver_but_not_its_toolkit() {
    each_user(|w| {
        TestImage::shell().write_layout(&w.scratch().join("image"));
        add_gpus(w);
        w.administer(DRIVER);
        let script = format!(
            "{READS_A_GPU}; nvidia-smi; LD_PRELOAD=libcuda.so.1 cat /proc/self/maps; echo /usr/lib*/{{,*/}}libcudart*"
        );
        let ran = w.run("--gpu --image oci:$SCRATCH/image", &script);
        ran.exits(0).prints("one GPU").prints("/libcuda.so.");
        assert!(!ran.stdout.contains("libcudart.so"), "{ran:?}");
        w.run("--image oci:$SCRATCH/image", "nvidia-smi").exits(127);
    });
}

#[test]
fn a_machine_with_no_gpu_says_so_and_doctor_and_explain_list_one() {
    let w = &World::ordinary();
    w.administer(OWN_DEVICES);
    w.run("--gpu", "true").refuses("this machine has none", "leave out --gpu");
    assert!(!w.sh("cofferdam doctor").stdout.contains("GPU"));

    w.administer(STAND_INS);
    w.sh("cofferdam explain --gpu").prints("uses the host's GPUs").prints("system.gpu");
    w.administer("rm /dev/nvidia-uvm");
    w.sh("cofferdam doctor").prints("limited GPU").prints("nvidia-modprobe");
}
