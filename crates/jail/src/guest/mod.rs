//! The programs of cofferdam in the guest of a virtual machine.
//!
//! None of this is a wall: the guest's root can undo all of it. It makes a guest look like any other
//! sandbox to the commands in it.
//!
//! - The *agent* is the guest's process 1. It carries the streams to the host.
//! - The `server` is process 1 of the PID namespace in which commands run, as init is in a jail. It
//!   sets up the `files`, the `network` and the `limits`, and starts `sudo`'s launcher and `docker`.
//! - A `session` is a fork of the server. It is the console of one command's monitor.

mod authorities;
mod docker;
mod files;
mod limits;
mod mounting;
mod network;
mod server;
mod session;

use std::{
    fs::{self, File},
    io,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::Path,
    time::Duration,
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Resource, Rlimit, getpid, setrlimit},
};

use self::mounting::mount_new;
use crate::{
    channel::Channel,
    sys,
    vm::{multiplexer::Multiplexer, places::AGENT_NAME, protocol::Purpose, streams::Side},
};

/// The hard limit on open files that systemd gives too.
const MAX_OPEN_FILES: u64 = 524_288;

/// Becomes a guest's agent if this process was started as one, and then never returns. Otherwise it
/// does nothing.
pub fn run_if_requested() {
    let name = std::env::args_os().next().unwrap_or_default();
    if name.as_encoded_bytes() != AGENT_NAME.to_bytes() || !getpid().is_init() {
        return;
    }
    if let Err(error) = run() {
        eprintln!("cofferdam: {error}");
    }
    // The kernel then panics, which ends the machine.
    sys::exit(1)
}

fn run() -> Result<()> {
    for (kind, path) in
        [("proc", "/proc"), ("sysfs", "/sys"), ("devtmpfs", "/dev"), ("tmpfs", "/run")]
    {
        mount_new(kind, path.as_ref(), "")?;
    }
    // When memory runs out, the kernel must pick a command, and none of our own processes.
    fs::write("/proc/self/oom_score_adj", "-1000").cannot("protect the guest's agent")?;
    let open_files = Rlimit { current: Some(MAX_OPEN_FILES), maximum: Some(MAX_OPEN_FILES) };
    setrlimit(Resource::Nofile, open_files).cannot("raise the limit on open files")?;
    // The kernel runs this whenever it needs a module.
    fs::write("/proc/sys/kernel/modprobe", "/sbin/modprobe").cannot("name modprobe")?;
    let link = open_link().cannot("open the guest's serial port")?;
    let server = start_server()?;

    let mut multiplexer = Multiplexer::new(link, Side::Guest).cannot("reach the host")?;
    loop {
        let turn = multiplexer.turn([server.as_fd()]).cannot("reach the host")?;
        if turn.is_ready == [true] {
            return Err(Error::new("the guest's server has ended"));
        }
        for (purpose, sockets) in turn.opened {
            let sockets: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
            server.send_with(&purpose, &sockets).cannot("reach the guest's server")?;
        }
    }
}

/// Opens the one serial port. It appears shortly after its driver is loaded.
fn open_link() -> io::Result<OwnedFd> {
    loop {
        for port in fs::read_dir("/sys/class/virtio-ports")? {
            let path = Path::new("/dev").join(port?.file_name());
            if let Ok(link) = File::options().read(true).write(true).open(path) {
                wait_for_host(&link)?;
                return Ok(link.into());
            }
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Until the driver has heard that the host is connected, the port reads as if it had closed.
fn wait_for_host(link: &File) -> io::Result<()> {
    loop {
        let mut polled = [PollFd::new(link, PollFlags::IN)];
        poll(&mut polled, None)?;
        if !polled[0].revents().contains(PollFlags::HUP) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn start_server() -> Result<Channel<Purpose, ()>> {
    let (channel, servers_end) = Channel::pair().cannot("create a socket")?;
    sys::unshare(libc::CLONE_NEWPID).cannot("create a PID namespace")?;
    if sys::fork().cannot("start the guest's server")?.is_some() {
        return Ok(channel);
    }
    // SAFETY: this child never returns to the owners of the agent's descriptors.
    unsafe { sys::close_all_but(servers_end.as_fd().as_raw_fd()) };
    if let Err(error) = server::run(&servers_end) {
        eprintln!("cofferdam: {error}");
    }
    sys::exit(1)
}
