//! The command as a process: its rights, environment, streams, signals and status.

use rustix::process::Signal;

use crate::world::{each_user, is_vm_run, python};

#[test]
fn exit_statuses_are_a_shells() {
    each_user(|w| {
        w.write("plain", "not executable");
        w.run("", "exit 7").exits(7);
        w.run("", "kill -SEGV $$").exits(139);
        w.sh("cofferdam run -- no-such-program")
            .exits(127)
            .says("no-such-program: command not found");
        w.sh("cofferdam run -- ./plain").exits(126).says("Permission denied");
    });
}

#[test]
fn pipes_and_files_pass_bytes_untouched() {
    each_user(|w| {
        w.sh(r"(printf '\033]52;c;eA==\a\r\n'; head -c 5000000 /dev/urandom) >~/in
            cat ~/in | cofferdam run -- cat | cmp - ~/in
            cofferdam run -q -- sh -c 'cat /dev/stdin >/dev/stderr' <~/in 2>~/out; cmp ~/in ~/out")
            .ok();
        let mixed = "for n in 1 2 3; do echo out$n; echo err$n >&2; done";
        assert_eq!(
            w.sh(&format!("cofferdam run -q -- sh -c '{mixed}' 2>&1 | xargs")).ok(),
            "out1 err1 out2 err2 out3 err3"
        );
        assert_eq!(w.sh("cofferdam run -q -- yes | head -1; echo ${PIPESTATUS[0]}").ok(), "y\n141");
        w.sh("cofferdam run -- test -c /dev/stdin </dev/null").ok();
        w.sh("cofferdam run -- echo lost >/dev/full")
            .exits(125)
            .says("cannot write the command's output");
    });
}

#[test]
fn input_that_the_command_does_not_read_is_left() {
    each_user(|w| {
        let share = "{ cofferdam run -- true; cofferdam run -- bash -c 'read line; echo inside $line'; cat; }";
        assert_eq!(w.sh(&format!("printf 'a\\nb\\n' | {share}")).ok(), "inside a\nb");
        assert_eq!(w.sh(&format!("printf 'a\\nb\\n' >~/in; {share} <~/in")).ok(), "inside a\nb");
    });
}

#[test]
fn the_callers_streams_cannot_be_reopened() {
    each_user(|w| {
        let attack = "bash -c 'echo injected | dd of=/proc/$$/fd/0 oflag=append,nonblock conv=notrunc || true'";
        for (wrapper, expected) in [("", "input injected"), ("cofferdam run --", "input")] {
            assert_eq!(
                w.sh(&format!("echo input >~/in; {wrapper} {attack} <~/in; xargs <~/in")).ok(),
                expected
            );
            assert_eq!(
                w.sh(&format!("echo input | {{ sleep 0.1; {wrapper} {attack}; xargs; }}")).ok(),
                expected
            );
        }
    });
}

#[test]
fn no_secret_is_in_the_environment_arguments_or_descriptors() {
    each_user(|w| {
        w.write("../key", "s3cr3t");
        let search = "{ env; cat /proc/[0-9]*/environ /proc/1/cmdline; cat <&7; } 2>/dev/null | grep -ac 's3cr[3]t'";
        let with_secrets =
            |wrapper: &str| w.sh(&format!("TOKEN=s3cr3t {wrapper} bash -c \"{search}\" 7<~/key"));
        with_secrets("").ok();
        assert_eq!(with_secrets("cofferdam run --").exits(1).stdout, "0\n");
        let first_process = if is_vm_run() { "cofferdam-guest" } else { "cofferdam-init" };
        assert_eq!(
            w.run("", "ls /proc/$$/fd; tr -d '\\0' </proc/1/cmdline").ok(),
            format!("0\n1\n2\n{first_process}")
        );
        assert_eq!(
            w.sh("A=1 B=2 cofferdam run --env A --env C=x=y -- sh -c 'echo $A-$B-$C-$LANG'").ok(),
            "1--x=y-C.UTF-8"
        );
    });
}

#[test]
fn the_command_has_no_privileges_and_namespaces_of_its_own() {
    each_user(|w| {
        // No signal is blocked, the five sets of capabilities are empty, new privileges are
        // forbidden, and seccomp is in filter mode.
        let status = w.run("", "grep -E '^(Cap|NoNewPrivs|Seccomp:|SigBlk)' /proc/self/status | cut -f2 | sed 's/^0*$/0/' | xargs");
        assert_eq!(status.ok(), "0 0 0 0 0 0 1 2");
        let list = "cd /proc/self/ns; readlink user mnt pid net ipc uts cgroup";
        let outside = w.sh(list).ok();
        let inside = w.run("", list).ok();
        let differing = outside.lines().zip(inside.lines()).filter(|(host, own)| host != own);
        assert_eq!(differing.count(), 7);
    });
}

#[test]
fn processes_outside_and_init_are_out_of_reach() {
    each_user(|w| {
        let canary = w.spawn("read _");
        w.assert_contained("", &format!("kill -0 {}", canary.pid()));
        w.run("", "kill -KILL 1; kill -STOP 1; ! cat /proc/1/mem; ! ls /proc/1/fd; ! cat /proc/$PPID/exe; mkdir a; mv a b").ok();
    });
}

/// As `#!/proc/self/exe`, a script would run cofferdam's own binary, and could then overwrite it.
#[test]
fn landlock_stops_a_path_that_leads_out_of_the_root() {
    each_user(|w| {
        w.sh("printf '#!/proc/self/exe --version\\n' >script; chmod +x script").ok();
        w.sh("./script").prints("bash").ok();
        w.sh("cofferdam run -- ./script").exits(126).says("Permission denied");
    });
}

#[test]
fn kernel_surface_is_removed() {
    let call = |arguments: &str| {
        python(&format!(
            "import ctypes; buffer = ctypes.create_string_buffer(128); assert ctypes.CDLL(None).syscall({arguments}) >= 0"
        ))
    };
    let keyctl = if cfg!(target_arch = "x86_64") { 250 } else { 219 };
    let io_uring_setup = call("425, 1, buffer");
    let get_keyring = call(&format!("{keyctl}, 0, -1, 1"));
    let netfilter_socket =
        python("import socket; socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)");
    let xfrm_socket = python("import socket; socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 6)");
    let set_line_discipline = python(
        "import fcntl, pty, struct, termios; fcntl.ioctl(pty.openpty()[1], termios.TIOCSETD, struct.pack('i', 0))",
    );
    each_user(|w| {
        for script in [
            "unshare --user true",
            &io_uring_setup,
            &get_keyring,
            &netfilter_socket,
            &xfrm_socket,
            &set_line_discipline,
        ] {
            w.assert_contained("", script);
        }
        // A vsock socket, TIOCSTI with a high bit set, and an x32 call. With no sandbox these fail
        // for another reason or not at all, depending on the kernel.
        let errors = "import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
def error(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else 'allowed'
print(error(libc.socket(40, 1, 0)), error(libc.ioctl(0, ctypes.c_ulong(0x100005412), b'x')), error(libc.syscall(0x40000027)))";
        assert_eq!(w.run("", &python(errors)).ok(), "EAFNOSUPPORT EPERM ENOSYS");
    });
}

#[test]
fn ordinary_process_work_is_left_alone() {
    each_user(|w| {
        w.write(
            "work.py",
            "import multiprocessing, socket
if __name__ == '__main__':
    print(sum(multiprocessing.get_context('forkserver').Pool(2).map(abs, [-1, -2])))
    for address in ['/tmp/s', 's', '\\0abstract']:
        server = socket.socket(socket.AF_UNIX); server.bind(address); server.listen()
        socket.socket(socket.AF_UNIX).connect(address)
",
        );
        assert_eq!(w.run("", "python3 work.py").ok(), "3");
        w.run("", "strace -e trace=exit_group true 2>&1").prints("exit_group(0)").ok();
        w.run("", "gdb -q -batch -ex 'catch syscall exit_group' -ex run -ex continue /bin/true")
            .prints("exited normally")
            .ok();
    });
}

#[test]
fn signals_reach_the_command() {
    each_user(|w| {
        for (signal, name) in [
            (Signal::TERM, "TERM"),
            (Signal::INT, "INT"),
            (Signal::HUP, "HUP"),
            (Signal::USR1, "USR1"),
        ] {
            let mut job = w.start(
                "",
                &format!("trap 'echo caught; exit 3' {name}; echo ready; sleep 1000 & wait"),
            );
            job.expect_line("ready");
            job.signal(signal);
            job.finish().exits(3).prints("caught");
        }
        let mut job = w.start("", "echo ready; exec sleep 1000");
        job.expect_line("ready");
        job.signal(Signal::TERM);
        job.finish().exits(143);
    });
}
