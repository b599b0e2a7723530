//! The process from which every command of a pretended user descends.
//!
//! A process can have only one filter that traps calls. So the launcher is forked before init installs
//! its own, and other commands pay nothing for the further calls that the launcher's traps.

use std::{
    fs, io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixListener,
    },
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags},
    fs::Mode,
    process::{self, DumpableBehavior, Pid, Signal, WaitOptions, getegid, geteuid},
    thread,
};

use super::{
    credentials,
    kernel::{self, ChangeUser},
    protocol::SOCKET_PATH,
    session,
};
use crate::{
    channel::Channel,
    diagnosis,
    heap::poll_and_trim_heap,
    identity::become_user,
    init::confine,
    sys::{self, SignalSet},
};

/// Init's handle to a launcher that is setting itself up.
pub(in crate::init) struct Launcher {
    pub pid: Pid,
    channel: Channel<(), Result<()>>,
}

impl Launcher {
    /// Forks the launcher. Every wall but the system-call filter must stand. `install_filter` installs
    /// and checks that one, with the traps of the pretence, and returns its listener.
    pub(in crate::init) fn start(
        install_filter: impl FnOnce() -> Result<Option<OwnedFd>>,
    ) -> Result<Self> {
        let (channel, launchers_end) = Channel::pair().cannot("create a socket")?;
        if let Some(pid) = sys::fork().cannot("start the process that serves sudo")? {
            return Ok(Self { pid, channel });
        }
        // SAFETY: this child never returns to the owners of init's descriptors.
        unsafe { sys::close_all_but(launchers_end.as_fd().as_raw_fd()) };
        match set_up(install_filter) {
            Ok((socket, listener)) => {
                let _ = launchers_end.send_with(&Ok(()), &[listener.as_fd()]);
                drop((launchers_end, listener));
                let _ = serve(&socket, kernel::pretend_to_be);
            }
            Err(error) => {
                let _ = launchers_end.send(&Err(error));
            }
        }
        sys::exit(1)
    }

    /// Waits until the launcher is behind its filter, and returns that filter's listener.
    pub(in crate::init) fn wait_for_listener(self) -> Result<OwnedFd> {
        let has_ended = || Error::new("the process that serves sudo has ended");
        let received = self.channel.receive().cannot("start the process that serves sudo")?;
        let (result, mut descriptors) = received.ok_or_else(has_ended)?;
        result?;
        descriptors.pop().ok_or_else(has_ended)
    }
}

fn set_up(
    install_filter: impl FnOnce() -> Result<Option<OwnedFd>>,
) -> Result<(UnixListener, OwnedFd)> {
    let _ = thread::set_name(c"cofferdam-sudo");
    let socket = UnixListener::bind(SOCKET_PATH).cannot_at("listen at", SOCKET_PATH)?;
    become_root_in_name()?;
    credentials::mark_as_root().cannot("set a limit")?;
    let listener = install_filter()?.ok_or_else(diagnosis::no_listener_for_sudo)?;
    Ok((socket, listener))
}

/// Moves this process to a user namespace in which its user is called 0, with no capability there.
pub(in crate::init) fn become_root_in_name() -> Result<()> {
    enter_namespace().map_err(diagnosis::no_namespace_for_sudo)?;
    // With an empty bounding set, running a program as user 0 brings no capability back.
    confine::drop_capabilities()
}

fn enter_namespace() -> io::Result<()> {
    let uid = geteuid().as_raw();
    let gid = getegid().as_raw();
    sys::unshare(libc::CLONE_NEWUSER)?;
    // A protected process cannot write its own maps. No command runs yet that could look into it.
    process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("0 {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("0 {gid} 1"))?;
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Listens for the shims of a guest, in which commands may run as any user.
pub(crate) fn listen_for_every_user() -> Result<UnixListener> {
    let socket = UnixListener::bind(SOCKET_PATH).cannot_at("listen at", SOCKET_PATH)?;
    rustix::fs::chmod(SOCKET_PATH, Mode::from_raw_mode(0o666)).cannot_at("share", SOCKET_PATH)?;
    Ok(socket)
}

/// Makes this process, which must be a guest's root, that guest's launcher.
pub(crate) fn serve_as_real_root(socket: &UnixListener) -> io::Result<()> {
    let _ = thread::set_name(c"cofferdam-sudo");
    serve(socket, become_user)
}

/// Forks a session for each shim that connects. Like init it blocks every signal.
fn serve(socket: &UnixListener, change_user: ChangeUser) -> io::Result<()> {
    let child_signals = SignalSet::only(Signal::CHILD).open_signalfd()?;
    loop {
        let mut polled =
            [PollFd::new(socket, PollFlags::IN), PollFd::new(&child_signals, PollFlags::IN)];
        let _ = poll_and_trim_heap(&mut polled, None);
        sys::discard_signal(&child_signals);
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
        if polled[0].revents().is_empty() {
            continue;
        }
        // If either step fails, the shim finds its connection closed, and says so.
        if let Ok((shim, _)) = socket.accept()
            && let Ok(None) = sys::fork()
        {
            // SAFETY: this child never returns to the owners of the launcher's descriptors.
            unsafe { sys::close_all_but(shim.as_raw_fd()) };
            session::run(shim, change_user);
        }
    }
}
