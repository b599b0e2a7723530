//! Starts the guest's Docker engine as the guest boots, and again for the next client if it ends.
//!
//! The engine's programs are the host's, and the sandbox's system may be any image. So the engine
//! gets a root of its own: the sandbox's, with the guest's programs and libraries in place of the
//! system's. Every other path is the same there, so that a bind mount finds what its client meant.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File, Permissions},
    io::{self, Write},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{PermissionsExt, chown},
            net::{UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    path::Path,
    process::Command,
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    mount::{self, MountPropagationFlags},
};

use super::{
    files::DISK_FOLDER,
    limits::{self, SANDBOX_CGROUP},
    mounting::{bind_entries, enter, mount_new},
};
use crate::{
    identity::Identity,
    spawn::reap,
    sys::{self, SignalSet},
    vm::places::GUEST_PROGRAMS_FOLDER,
};

const SOCKET: &str = "/run/docker.sock";
const LOG_FILE: &str = "/run/docker.log";
/// Where the engine's root is built.
const STAGE: &str = "/dev/.docker-root";
/// The descriptor at which a program that systemd starts finds its socket.
const SOCKET_FD: i32 = 3;

/// Listens where Docker's clients look for their engine.
pub(super) fn listen(user: Identity) -> Result<UnixListener> {
    let listen = || -> io::Result<_> {
        let socket = UnixListener::bind(SOCKET)?;
        chown(SOCKET, None, Some(user.gid))?;
        fs::set_permissions(SOCKET, Permissions::from_mode(0o660))?;
        Ok(socket)
    };
    listen().cannot_at("listen at", SOCKET)
}

/// Has the engine started, and waits until it answers. Docker's clients give it only two seconds to
/// say which version of the API it has, and then assume their own.
pub(super) fn wait_until_ready() -> Result<()> {
    let ping = || {
        let mut engine = UnixStream::connect(SOCKET)?;
        engine.write_all(b"GET /_ping HTTP/1.0\r\n\r\n")?;
        io::read_to_string(engine)
    };
    if ping().is_ok_and(|reply| reply.starts_with("HTTP/1.0 200")) {
        return Ok(());
    }
    let log = fs::read_to_string(LOG_FILE).unwrap_or_default();
    let reason = log.lines().next_back().unwrap_or("it said nothing");
    Err(Error::new(format!("the Docker engine did not start: {reason}"))
        .hint("give the sandbox more memory or processes, and run `cofferdam doctor`"))
}

/// Runs the engine whenever a client waits and none is running.
pub(super) fn serve(socket: &UnixListener, variables: &[(OsString, OsString)]) -> io::Result<()> {
    let mut log = File::create(LOG_FILE)?;
    loop {
        poll(&mut [PollFd::new(socket, PollFlags::IN)], None)?;
        let Some(engine) = sys::fork()? else {
            let Err(error) = become_engine(socket, variables, &log);
            let _ = writeln!(log, "{error}");
            sys::exit(1)
        };
        reap(engine);
        // An engine that cannot start would otherwise be started for the same client for ever.
        while poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&Timespec::default())) == Ok(1) {
            let (mut client, _) = socket.accept()?;
            let text = format!("the Docker engine has ended; {LOG_FILE} says why");
            let _ = write!(client, "HTTP/1.0 503 Service Unavailable\r\n\r\n{text}");
        }
    }
}

fn become_engine(
    socket: &UnixListener,
    variables: &[(OsString, OsString)],
    log: &File,
) -> Result<std::convert::Infallible> {
    limits::join().cannot("join the sandbox's cgroup")?;
    enter_own_root()?;
    let mut engine = Command::new("/bin/dockerd");
    engine.args(["--host=fd://", &format!("--data-root={DISK_FOLDER}/docker")]);
    engine.arg(format!("--cgroup-parent={SANDBOX_CGROUP}/containers"));
    engine.env_clear().envs(variables.iter().cloned());
    engine.env("PATH", "/bin:/sbin").env("XTABLES_LIBDIR", "/lib/xtables");
    // The bundle that `variables` name has every CA, so the engine need not read each one again.
    engine.env("SSL_CERT_DIR", "/nonexistent");
    engine.env("LISTEN_FDS", "1").env("LISTEN_PID", std::process::id().to_string());

    rustix::stdio::dup2_stdout(log).cannot("open the engine's log")?;
    rustix::stdio::dup2_stderr(log).cannot("open the engine's log")?;
    // SAFETY: this process is about to be replaced, so no owner of that descriptor uses it again.
    sys::check(unsafe { libc::dup2(socket.as_raw_fd(), SOCKET_FD) }).cannot("pass a socket")?;
    // SAFETY: the call changes only a flag, which `dup2` leaves if both descriptors are the same.
    sys::check(unsafe { libc::fcntl(SOCKET_FD, libc::F_SETFD, 0) }).cannot("pass a socket")?;
    SignalSet::empty().set_as_mask();
    Err(Error::os("start dockerd", engine.exec()))
}

fn enter_own_root() -> Result<()> {
    sys::unshare(libc::CLONE_NEWNS).cannot("create a mount namespace")?;
    // The sandbox's mounts still reach the engine, but not the other way round.
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .cannot("detach the engine's mounts")?;
    let root = Path::new(STAGE);
    mount_new("tmpfs", root, "mode=755")?;
    mount::mount_change(root, MountPropagationFlags::UNBINDABLE)
        .cannot("detach the engine's root")?;

    let programs = Path::new(GUEST_PROGRAMS_FOLDER);
    bind_entries(programs, root, holds_programs)?;
    bind_entries(&programs.join("usr"), &root.join("usr"), holds_programs)?;
    let is_shown = |name: &OsStr| !holds_programs(name) && name != "usr" && name != "etc";
    bind_entries("/".as_ref(), root, is_shown)?;
    if Path::new("/usr").is_dir() {
        bind_entries("/usr".as_ref(), &root.join("usr"), |name| !holds_programs(name))?;
    }
    // The engine writes to `/etc/docker`, and must follow neither the host's settings for its own
    // engine nor the system's list of libraries.
    let is_harmless =
        |name: &OsStr| name != "docker" && !name.to_string_lossy().starts_with("ld.so");
    bind_entries("/etc".as_ref(), &root.join("etc"), is_harmless)?;

    mount::mount_change(root, MountPropagationFlags::PRIVATE).cannot("detach the engine's root")?;
    enter(root)?;
    let _ = fs::remove_dir(STAGE);
    Ok(())
}

/// Says whether a folder with this name, in `/` or in `/usr`, holds programs or libraries.
fn holds_programs(name: &OsStr) -> bool {
    ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "libx32"].iter().any(|own| name == *own)
}
