//! What programs ask of the kernel: other ids, pings, the size of the machine and counters.

use crate::world::{World, each_user, python};

#[test]
fn another_id_is_refused_for_lack_of_privilege() {
    let attempts = python(
        "import errno, os
file = os.open('/tmp/file', os.O_CREAT); me, mine = os.getuid(), os.getgid()
def attempt(call, *arguments):
    try: call(*arguments); print('ok', end=' ')
    except OSError as error: print(errno.errorcode[error.errno], end=' ')
attempt(os.chown, '/tmp/file', me, mine); attempt(os.fchown, file, -1, -1); attempt(os.setresuid, me, -1, me)
for call in os.chown, os.lchown: attempt(call, '/tmp/file', 0, -1); attempt(call, '/tmp/file', me, 7)
attempt(os.fchown, file, 7, 7); attempt(lambda: os.chown('file', 7, -1, dir_fd=os.open('/tmp', 0)))
attempt(os.setuid, 0); attempt(os.setegid, 7); attempt(os.setreuid, me, 7); attempt(os.setresgid, mine, mine, 0)
attempt(os.setgroups, [7])",
    );
    let expected = format!("ok ok ok{}", " EPERM".repeat(11));
    each_user(|w| {
        assert_eq!(w.run("", &attempts).ok(), expected);
        if !w.is_root() {
            assert_eq!(w.sh(&attempts).ok(), expected);
        }
    });
}

#[test]
fn loopback_answers_a_ping_and_no_other_address_seems_to() {
    // An answer from the far address would arrive first.
    let pings = python(
        "from socket import *
for family, protocol, kind, addresses in [(AF_INET, 1, 8, ['203.0.113.9', '127.0.0.1']), (AF_INET6, 58, 128, ['2001:db8::9', '::1'])]:
    ping = socket(family, SOCK_DGRAM, protocol)
    for address in addresses:
        try: ping.sendto(bytes([kind]) + bytes(7) + address.encode(), (address, 0))
        except PermissionError: pass
    print(ping.recv(99)[8:].decode())",
    );
    each_user(|w| assert_eq!(w.run("", &pings).ok(), "127.0.0.1\n::1"));
}

#[test]
fn sysfs_lists_the_sandboxs_own_interfaces_and_no_hardware() {
    each_user(|w| {
        let script = "cat /sys/class/net/*/{address,mtu} | sort -u | tail -1; ls /sys/class; test -e /sys/class/net/lo/statistics";
        assert_eq!(w.run("", script).ok(), "65536\nnet");
        w.run("", "echo 1280 >/sys/class/net/lo/mtu").exits(1).says("Read-only");
    });
}

#[test]
fn a_small_memory_limit_looks_like_the_size_of_the_machine() {
    let sizes = "echo $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) >> 20)) $(free -m | awk '/Mem/ { print $2 }')";
    each_user(|w| {
        let with_cgroup = format!("{sizes} $(($(cat /sys/fs/cgroup/memory.max) >> 20))");
        assert_eq!(w.run("--memory 512MiB", &with_cgroup).ok(), "512 512 512");
        assert_eq!(w.run("", sizes).ok(), w.sh(sizes).ok());
    });
}

#[test]
fn counters_need_a_trusted_setting_and_measure_only_the_sandbox() {
    // It counts the time that a process runs outside the kernel, which needs no hardware.
    let count = |pid: i32| {
        python(&format!(
            "import ctypes, errno, platform, struct
libc = ctypes.CDLL(None, use_errno=True); number = {{'x86_64': 298, 'aarch64': 241}}[platform.machine()]
event = struct.pack('IIQQQQQ', 1, 64, 1, 0, 0, 0, 0x60) + bytes(16)
print('ok' if libc.syscall(number, event, {pid}, 0, -1, 0) >= 0 else errno.errorcode[ctypes.get_errno()])"
        ))
    };
    let w = World::ordinary();
    w.write("cofferdam.toml", "system.perf = true");
    assert_eq!(w.run("", &count(0)).says("system.perf").ok(), "EPERM");
    w.configure("system.perf = true");
    let script = [count(0), count(1), count(-1)].join("; ");
    assert_eq!(w.run("", &script).ok(), format!("{}\nEACCES\nEACCES", w.sh(&count(0)).ok()));
    w.run("", "cat /sys/bus/event_source/devices/software/type").prints("1").ok();
}
