//! Starts QEMU, and the two virtiofsd processes that serve the guest's files.

use std::{
    io,
    os::{
        fd::OwnedFd,
        unix::{
            net::{UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    process::{Command, Stdio},
};

use common::{Context, Result};
use rustix::process::{Pid, getegid, geteuid};

use crate::{
    identity::NOBODY,
    messages::Hardware,
    sys::SignalSet,
    vm::places::{
        CHANGING_TAG, DISK_FILE, IPV6_NETWORK, IPV6_PREFIX_LENGTH, IPV6_ROUTER, NETWORK,
        PREFIX_LENGTH, ROUTER, SHARED_FOLDER, SYSTEM_TAG,
    },
};

/// What differs between architectures.
struct Board {
    machine: &'static str,
    /// The kernel's name for the first serial port.
    console: &'static str,
    /// A processor with every feature but those that are slow to emulate.
    emulated_cpu: &'static str,
}

#[cfg(target_arch = "x86_64")]
const BOARD: Board = Board {
    machine: "q35,sata=off,smbus=off,usb=off,vmport=off",
    console: "ttyS0",
    emulated_cpu: "max,la57=off,erms=off",
};
#[cfg(target_arch = "aarch64")]
const BOARD: Board =
    Board { machine: "virt,gic-version=max", console: "ttyAMA0", emulated_cpu: "max,pauth=off" };

/// With `panic=-1` and QEMU's `-no-reboot`, a guest that panics ends the machine. The guest is all one
/// domain of trust, so it needs no mitigations of its own. The rest only saves time.
const KERNEL_OPTIONS: &str = "quiet panic=-1 mitigations=off random.trust_cpu=on no_timer_check \
    cryptomgr.notests rcupdate.rcu_expedited=1 i8042.nokbd i8042.noaux";

/// The running programs.
pub(super) struct Hypervisor {
    /// QEMU is the last.
    pub processes: Vec<Pid>,
    /// Our end of the guest's serial port.
    pub link: OwnedFd,
}

/// Starts the programs. They and the guest's console write to `log`.
pub(super) fn start(hardware: Hardware, log: &OwnedFd) -> Result<Hypervisor> {
    let system_tag = SYSTEM_TAG.to_str().unwrap_or_default();
    let mut qemu = qemu_command(hardware);
    let mut processes = Vec::new();
    // Programs start several times faster if the guest may keep what it has read of the system.
    for (tag, options) in [(system_tag, "--cache=always"), (CHANGING_TAG, "--cache=auto --xattr")] {
        let path = format!("/run/{tag}.socket");
        let listener = UnixListener::bind(&path).cannot_at("listen at", &path)?;
        let server = file_server_command(options);
        processes.push(spawn(server, listener.into(), log).cannot("start virtiofsd")?);
        qemu.args(["-chardev", &format!("socket,id={tag},path={path}")]);
        qemu.args(["-device", &format!("vhost-user-fs-pci,chardev={tag},tag={tag}")]);
    }
    let (link, qemus_end) = UnixStream::pair().cannot("create a socket")?;
    processes.push(spawn(qemu, qemus_end.into(), log).cannot("start QEMU")?);
    Ok(Hypervisor { processes, link: link.into() })
}

fn file_server_command(options: &str) -> Command {
    let mut server = Command::new("/bin/virtiofsd");
    server.args(["--fd=0", "--shared-dir", SHARED_FOLDER, "--log-level=error"]);
    // The jail is its sandbox already, and it has no privilege with which to build another.
    server.args(["--sandbox=none", "--seccomp=none", "--inode-file-handles=never"]);
    server.args(["--rlimit-nofile=0", "--no-announce-submounts"]);
    server.args(options.split(' '));
    for (option, own_id) in [("uid", geteuid().as_raw()), ("gid", getegid().as_raw())] {
        // The jail has one id, so every guest's user acts as that. It has none for the host's root,
        // whose files the guest then takes for its own root's.
        server.arg(format!("--translate-{option}=squash-guest:0:{own_id}:{}", u32::MAX));
        if own_id != NOBODY {
            server.arg(format!("--translate-{option}=host:{NOBODY}:0:1"));
        }
    }
    server
}

fn qemu_command(hardware: Hardware) -> Command {
    let Board { machine, console, emulated_cpu } = BOARD;
    let mut kernel_options = format!("console={console} {KERNEL_OPTIONS}");
    let mebibytes = hardware.memory >> 20;
    let mut qemu = Command::new("/bin/qemu");
    qemu.env("QEMU_MODULE_DIR", "/qemu/modules").args(["-L", "/qemu/firmware"]);
    qemu.args(["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]);
    qemu.args(["-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny"]);
    qemu.args(["-machine", &format!("{machine},memory-backend=memory")]);
    if hardware.is_emulated {
        qemu.args(["-accel", "tcg,tb-size=256", "-cpu", emulated_cpu]);
        // QEMU translates code anew for each address at which it is run.
        kernel_options += " norandmaps";
    } else {
        qemu.args(["-accel", "kvm", "-cpu", "host"]);
    }
    qemu.args(["-smp", &hardware.cpus.to_string(), "-m", &format!("{mebibytes}M")]);
    // virtiofsd works in the guest's memory, so that must be shared.
    qemu.args(["-object", &format!("memory-backend-memfd,id=memory,size={mebibytes}M,share=on")]);
    qemu.args(["-device", "virtio-balloon-pci,free-page-reporting=on"]);

    qemu.args(["-kernel", "/boot/kernel", "-initrd", "/boot/initrd"]);
    qemu.args(["-append", &kernel_options]);
    qemu.args(["-chardev", "file,id=console,path=/dev/stdout", "-serial", "chardev:console"]);
    qemu.args(["-device", "virtio-serial-pci,max_ports=2"]);
    qemu.args(["-chardev", "socket,id=link,fd=0", "-device", "virtserialport,chardev=link"]);

    // QEMU makes the guest's connections its own, so they meet the gateway as any command's would.
    let ipv4 = format!("net={NETWORK}/{PREFIX_LENGTH},host={ROUTER}");
    let ipv6 = format!("ipv6-net={IPV6_NETWORK}/{IPV6_PREFIX_LENGTH},ipv6-host={IPV6_ROUTER}");
    qemu.args(["-netdev", &format!("user,id=network,{ipv4},{ipv6}")]);
    qemu.args(["-device", "virtio-net-pci,netdev=network,romfile="]);
    if hardware.has_disk {
        // Like the overlays, the disk is synced only when the sandbox stops.
        let options = "format=raw,if=none,cache=unsafe,discard=unmap,werror=report";
        qemu.args(["-drive", &format!("id=disk,file={DISK_FILE},{options}")]);
        qemu.args(["-device", "virtio-blk-pci,drive=disk"]);
    }
    qemu
}

/// Starts a program with `socket` as its standard input.
fn spawn(mut command: Command, socket: OwnedFd, log: &OwnedFd) -> io::Result<Pid> {
    command.env("LD_LIBRARY_PATH", "/lib");
    command.stdin(Stdio::from(socket)).stdout(log.try_clone()?).stderr(log.try_clone()?);
    // SAFETY: the closure makes only one system call.
    unsafe {
        command.pre_exec(|| {
            SignalSet::empty().set_as_mask();
            Ok(())
        })
    };
    Ok(Pid::from_child(&command.spawn()?))
}
