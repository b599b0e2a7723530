//! Answers the system calls that the filter *traps*, such as `rename` and `fallocate`.
//!
//! The kernel suspends a process that makes a trapped call, and notifies init through the filter's
//! listener. Init then lets the call go on, makes it fail, or carries it out itself.

use std::{
    cell::RefCell,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
};

use rustix::io::{Errno, Result};

use super::{
    calls::{Abi, Call, Rule},
    memory_report,
    refusals::ReportedCalls,
    rename, socketcall,
    sudo::pretence::Pretence,
    trapped_call::{Answer, TrappedCall},
};
use crate::{
    channel::Channel,
    messages::{Settings, WatchdogRequest},
};

/// This request came with Linux 6.6, and the libc crate lacks it.
const SECCOMP_IOCTL_NOTIF_SET_FLAGS: libc::Ioctl = 0x4008_2104;
/// With this flag the kernel switches between the caller and init on one CPU, which is faster.
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: u64 = 1;

/// What init needs to answer trapped calls.
pub(super) struct Traps {
    /// This is `None` where the filter could have no listener, and so traps nothing.
    listener: Option<OwnedFd>,
    /// The listener of the launcher's filter, in a jail with `sudo`.
    sudo_listener: Option<OwnedFd>,
    pretence: RefCell<Pretence>,
    reported_calls: RefCell<ReportedCalls>,
    watchdog: Channel<WatchdogRequest, bool>,
    /// The jail's memory limit, in bytes.
    memory_limit: u64,
    /// Whether the calls are those of a virtual machine's file server.
    holds_vm: bool,
}

impl Traps {
    pub(super) fn new(
        listener: Option<OwnedFd>,
        sudo_listener: Option<OwnedFd>,
        watchdog: Channel<WatchdogRequest, bool>,
        settings: &Settings,
    ) -> Self {
        for listener in listener.iter().chain(&sudo_listener) {
            let flags = SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP;
            // Older kernels refuse the request, which does no harm.
            // SAFETY: this request takes its argument by value, and touches no memory.
            unsafe { libc::ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags) };
        }
        Self {
            listener,
            sudo_listener,
            pretence: RefCell::new(Pretence::new()),
            reported_calls: RefCell::default(),
            watchdog,
            memory_limit: settings.memory,
            holds_vm: settings.holds_vm,
        }
    }

    /// Returns a descriptor that is readable while a call waits for an answer.
    pub(super) fn listener(&self) -> Option<BorrowedFd<'_>> {
        self.listener.as_ref().map(AsFd::as_fd)
    }

    /// Answers the call that has waited longest.
    pub(super) fn answer_one(&self) {
        let Some(listener) = self.listener() else { return };
        let Some(call) = TrappedCall::receive(listener) else { return };
        let answer = self.handle(&call);
        call.answer(answer);
    }

    /// Returns the same for the commands that run through `sudo`. It hangs up once the launcher and all
    /// of those have ended.
    pub(super) fn sudo_listener(&self) -> Option<BorrowedFd<'_>> {
        self.sudo_listener.as_ref().map(AsFd::as_fd)
    }

    /// Answers the call of such a command that has waited longest.
    pub(super) fn answer_one_for_sudo(&self) {
        let Some(call) = self.sudo_listener().and_then(TrappedCall::receive) else { return };
        let pretended = self.pretence.borrow_mut().answer(&call).transpose();
        let answer = pretended.unwrap_or_else(|| self.handle(&call));
        call.answer(answer);
    }

    /// Closes a [`sudo_listener`](Self::sudo_listener) that has hung up.
    pub(super) fn end_sudo(&mut self) {
        self.sudo_listener = None;
    }

    /// Notes that another command is being started.
    pub(super) fn begin_command(&self) {
        self.reported_calls.borrow_mut().clear();
    }

    fn handle(&self, call: &TrappedCall<'_>) -> Result<Answer> {
        let known = Call::find(call.abi, call.number).ok_or(Errno::NOSYS)?;
        let rule = known.rule;
        match rule {
            Rule::Rename | Rule::RenameAt | Rule::RenameWithFlags => {
                let is_rebuilt = rename::prepare(call.pid, rule, call.arguments)?;
                // A guest still knows the old folder. With this error its kernel looks the folder up
                // afresh, and tries again.
                if is_rebuilt && self.holds_vm { Err(Errno::STALE) } else { Ok(Answer::GoOn) }
            }
            Rule::Allocate => {
                self.reserve_disk(allocation_length(call))?;
                Ok(Answer::GoOn)
            }
            Rule::SocketCall => socketcall::make_sockets(call),
            Rule::SystemInfo => Ok(memory_report::answer_sysinfo(call, self.memory_limit)),
            // These are trapped only when they are to fail.
            Rule::Forbidden | Rule::Namespaces | Rule::PerfEvent => self.refuse(known),
            _ => Err(Errno::NOSYS),
        }
    }

    /// The caller waits for the report, so the command's end is never seen before its cause.
    fn refuse(&self, call: &Call) -> Result<Answer> {
        if let Some(refused) = self.reported_calls.borrow_mut().note(call) {
            self.ask_watchdog(&WatchdogRequest::Report(refused));
        }
        Err(Errno::PERM)
    }

    /// Asks the watchdog whether there is room for `bytes` more. With no answer, there is none.
    fn reserve_disk(&self, bytes: u64) -> Result<()> {
        let fits = self.ask_watchdog(&WatchdogRequest::Reserve(bytes));
        if fits { Ok(()) } else { Err(Errno::NOSPC) }
    }

    fn ask_watchdog(&self, request: &WatchdogRequest) -> bool {
        self.watchdog.send(request).is_ok() && self.watchdog.receive_message() == Some(true)
    }
}

/// Returns the length that `fallocate` was given. It is in registers, so the caller cannot change it
/// after the decision.
fn allocation_length(call: &TrappedCall<'_>) -> u64 {
    match call.abi {
        Abi::Native => call.arguments[3],
        // The offset and the length each take two registers, with the low half first.
        Abi::I386 => call.arguments[5] << 32 | call.arguments[4],
    }
}
