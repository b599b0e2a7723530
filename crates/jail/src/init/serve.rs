//! Init's main loop in a sealed jail. It answers the supervisor and trapped system calls, and reaps
//! the processes that end.

use std::{
    ops::ControlFlow,
    os::fd::{AsFd, AsRawFd, OwnedFd},
};

use common::{Context, Error, Result, walls::is_disabled};
use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
    process::{self, Pid, Signal, WaitOptions},
};

use super::{
    monitor, network,
    supervisor::{SupervisorChannel, next_request, unexpected_request},
    traps::Traps,
    vm::runner,
};
use crate::{
    heap::poll_and_trim_heap,
    messages::{Command, InitRequest, InitResponse},
    sys::{self, SignalSet},
};

/// Returns when the supervisor has told init to end the jail, or its virtual machine has ended.
pub(super) fn serve(supervisor: &SupervisorChannel, traps: &mut Traps) -> Result<()> {
    let child_signals = SignalSet::only(Signal::CHILD).open_signalfd().cannot("watch for exits")?;
    // The process that runs the virtual machine, if there is one.
    let mut runner = None;
    loop {
        // The supervisor's channel fills the place of a missing listener, for which nothing is answered.
        let listener = traps.listener().unwrap_or(supervisor.as_fd());
        let sudo_listener = traps.sudo_listener().unwrap_or(supervisor.as_fd());
        let sources = [supervisor.as_fd(), listener, sudo_listener, child_signals.as_fd()];
        let mut polled = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        match poll_and_trim_heap(&mut polled, None) {
            Err(Errno::INTR | Errno::NOMEM) => continue,
            result => result.cannot("wait for events")?,
        };
        let has_sudo_ended = polled[2].revents().contains(PollFlags::HUP);
        let [has_request, has_trap, has_sudo_trap, has_exit] =
            polled.map(|source| !source.revents().is_empty());
        if has_sudo_ended {
            traps.end_sudo();
        } else if has_sudo_trap {
            traps.answer_one_for_sudo();
        }
        if has_trap {
            traps.answer_one();
        }
        if has_exit {
            sys::discard_signal(&child_signals);
            // One signal may stand for several children.
            while let Ok(Some((pid, _))) = process::wait(WaitOptions::NOHANG) {
                if runner == Some(pid) {
                    return Ok(());
                }
            }
        }
        if has_request && handle_request(supervisor, traps, &mut runner)?.is_break() {
            return Ok(());
        }
    }
}

/// Handles the next request, and says whether init goes on.
fn handle_request(
    supervisor: &SupervisorChannel,
    traps: &Traps,
    runner: &mut Option<Pid>,
) -> Result<ControlFlow<()>> {
    let (request, mut descriptors) = next_request(supervisor);
    // If a response cannot be sent, the supervisor has gone, and the next read ends init.
    match request {
        InitRequest::Start(command) => {
            traps.begin_command();
            let _ = match start_monitor(command, descriptors.pop()) {
                Ok(()) => supervisor.send(&InitResponse::Done),
                Err(error) => supervisor.send(&InitResponse::Failed(error)),
            };
        }
        InitRequest::StartVm(hardware) => {
            let descriptors = descriptors.try_into().map_err(|_| unexpected_request())?;
            *runner = Some(runner::start(hardware, descriptors)?);
            let _ = supervisor.send(&InitResponse::Done);
        }
        InitRequest::Socket { ipv6 } => {
            let _ = match network::tcp_socket(ipv6).cannot("create a socket") {
                Ok(socket) => supervisor.send_with(&InitResponse::Done, &[socket.as_fd()]),
                Err(error) => supervisor.send(&InitResponse::Failed(error)),
            };
        }
        // With no PID namespace, signalling every process would reach the host's.
        InitRequest::Terminate | InitRequest::KillAll if is_disabled("pid") => {
            return Ok(ControlFlow::Break(()));
        }
        InitRequest::Terminate => {
            sys::signal_all_others(Signal::TERM);
            // A stopped process handles SIGTERM only once it continues.
            sys::signal_all_others(Signal::CONT);
        }
        InitRequest::KillAll => {
            kill_all();
            supervisor.send(&InitResponse::Done).cannot("answer the supervisor")?;
            return Ok(ControlFlow::Break(()));
        }
        InitRequest::Begin(_) | InitRequest::Mount(_) | InitRequest::Seal { .. } => {
            return Err(unexpected_request());
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// Forks the monitor of a command. `session` is the monitor's channel to its console.
fn start_monitor(command: Command, session: Option<OwnedFd>) -> Result<()> {
    let session = session.ok_or_else(unexpected_request)?;
    let child = sys::fork().map_err(|error| {
        Error::os("start the command", error).hint("the sandbox may be at its limit on processes")
    })?;
    if child.is_none() {
        // SAFETY: this child never returns to the owners of init's descriptors.
        unsafe { sys::close_all_but(session.as_raw_fd()) };
        monitor::run(command, session.into());
    }
    Ok(())
}

/// Kills every other process, and waits until all have ended.
pub(crate) fn kill_all() {
    // A fork that races with `kill(-1)` fails, so one signal is enough.
    sys::signal_all_others(Signal::KILL);
    // `__WALL` also waits for children that were cloned with another exit signal.
    let any_child = WaitOptions::from_bits_retain(libc::__WALL as u32);
    while !matches!(process::wait(any_child), Err(Errno::CHILD)) {}
}
