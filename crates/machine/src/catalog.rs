//! The programs that a virtual machine needs, and the packages that have them.

/// A package of Debian or Ubuntu.
pub(crate) struct Package {
    pub name: &'static str,
    /// The lowest version that is of use.
    pub minimum: &'static [u32],
}

const fn any(name: &'static str) -> Package {
    Package { name, minimum: &[] }
}

/// Packages that are fetched and unpacked together.
pub(crate) struct Bundle {
    /// What users call it. It also names the bundle's folder in the cache.
    pub name: &'static str,
    /// The main package is the first of these that the user's package source has.
    pub choices: &'static [Package],
    /// These come too, if it has them.
    pub extras: &'static [Package],
    /// If there are any, only the dependencies whose names start with one of them are fetched.
    pub only: &'static [&'static str],
    /// How to get it where apt cannot.
    pub by_hand: &'static str,
}

/// A program, and where to get it.
pub(crate) struct Tool {
    /// The names that its file may have.
    pub names: &'static [&'static str],
    pub bundle: &'static Bundle,
}

#[cfg(target_arch = "x86_64")]
mod architecture {
    use super::{Package, any};

    pub(super) const QEMU_PROGRAM: &str = "qemu-system-x86_64";
    pub(super) const QEMU_PACKAGE: &str = "qemu-system-x86";
    pub(super) const QEMU_BY_HAND: &str =
        "install qemu-system-x86 (on Fedora, qemu-system-x86-core is enough)";
    pub(super) const KERNELS: &[Package] =
        &[any("linux-image-cloud-amd64"), any("linux-image-virtual")];
    /// What the machine `q35` reads to start a kernel that it is given.
    pub(crate) const FIRMWARE: &[&str] =
        &["bios-256k.bin", "kvmvapic.bin", "linuxboot_dma.bin", "pvh.bin"];
}

#[cfg(target_arch = "aarch64")]
mod architecture {
    use super::{Package, any};

    pub(super) const QEMU_PROGRAM: &str = "qemu-system-aarch64";
    pub(super) const QEMU_PACKAGE: &str = "qemu-system-arm";
    pub(super) const QEMU_BY_HAND: &str =
        "install qemu-system-aarch64 (on Debian and Ubuntu, qemu-system-arm)";
    pub(super) const KERNELS: &[Package] =
        &[any("linux-image-cloud-arm64"), any("linux-image-virtual")];
    /// The machine `virt` starts a kernel with no firmware.
    pub(crate) const FIRMWARE: &[&str] = &[];
}

pub(crate) use architecture::FIRMWARE;

const PLAIN: Bundle = Bundle { name: "", choices: &[], extras: &[], only: &[], by_hand: "" };

pub(crate) const KERNEL: Bundle = Bundle {
    name: "kernel",
    choices: architecture::KERNELS,
    only: &["linux-image-", "linux-modules-", "linux-binary-"],
    by_hand: "set vm.kernel to a kernel that you can read, with its modules (Fedora's packages are \
              kernel-core and kernel-modules-core, and Arch's is linux)",
    ..PLAIN
};

pub(crate) const QEMU: Tool = Tool {
    names: &[architecture::QEMU_PROGRAM],
    bundle: &Bundle {
        name: "QEMU",
        choices: &[any(architecture::QEMU_PACKAGE)],
        by_hand: architecture::QEMU_BY_HAND,
        ..PLAIN
    },
};

pub(crate) const VIRTIOFSD: Tool = Tool {
    names: &["virtiofsd"],
    bundle: &Bundle {
        name: "virtiofsd",
        choices: &[Package { name: "virtiofsd", minimum: &[1, 13] }],
        by_hand: "install the package virtiofsd if it is 1.13 or later, or else run `cargo install \
                  virtiofsd`, which needs the development packages of libcap-ng and libseccomp",
        ..PLAIN
    },
};

pub(crate) const KMOD: Tool = Tool {
    names: &["kmod"],
    bundle: &Bundle { name: "kmod", choices: &[any("kmod")], by_hand: "install kmod", ..PLAIN },
};

pub(crate) const MKE2FS: Tool = Tool {
    names: &["mke2fs"],
    bundle: &Bundle {
        name: "e2fsprogs",
        choices: &[any("e2fsprogs")],
        by_hand: "install e2fsprogs",
        ..PLAIN
    },
};

pub(crate) const IPTABLES: Tool = Tool {
    names: &["xtables-nft-multi"],
    bundle: &Bundle {
        name: "iptables",
        choices: &[any("iptables")],
        by_hand: "install iptables (on Fedora and Arch, iptables-nft)",
        ..PLAIN
    },
};

const DOCKER: Bundle = Bundle {
    name: "Docker",
    choices: &[any("docker.io")],
    extras: &[
        any("docker-cli"),
        any("docker-buildx"),
        any("docker-compose-v2"),
        Package { name: "docker-compose", minimum: &[2] },
    ],
    by_hand: "install Docker's engine and client (Debian's package is docker.io, Fedora's is \
              moby-engine, and Arch's is docker); its service need not run",
    ..PLAIN
};

pub(crate) const DOCKERD: Tool = Tool { names: &["dockerd"], bundle: &DOCKER };

/// The rest of Docker, each with its place in the guest.
pub(crate) const DOCKER_TOOLS: [(&str, Tool); 6] = [
    ("bin/containerd", Tool { names: &["containerd"], bundle: &DOCKER }),
    ("bin/containerd-shim-runc-v2", Tool { names: &["containerd-shim-runc-v2"], bundle: &DOCKER }),
    ("bin/docker-proxy", Tool { names: &["docker-proxy"], bundle: &DOCKER }),
    ("bin/docker-init", Tool { names: &["docker-init", "tini-static"], bundle: &DOCKER }),
    ("libexec/runc", Tool { names: &["runc"], bundle: &DOCKER }),
    ("bin/docker", Tool { names: &["docker"], bundle: &DOCKER }),
];

pub(crate) const COMPOSE: &str = "docker-compose";
/// The plugins of Docker's client that the guest gets, if the host has them.
pub(crate) const DOCKER_PLUGINS: [&str; 2] = [COMPOSE, "docker-buildx"];
