//! A system call that waits for init's answer, and what init can do for its caller.

use std::{
    io, mem,
    os::fd::{AsRawFd, BorrowedFd},
};

use rustix::io::{Errno, Result};

use super::calls::Abi;
use crate::sys;

/// What becomes of a trapped call that does not fail.
pub(super) enum Answer {
    /// The kernel carries it out. Nothing that was read from the caller's memory may justify this,
    /// because another thread can have changed it since.
    GoOn,
    /// Init has carried it out, with this result.
    Return(i64),
}

/// A call that the filter has trapped.
pub(super) struct TrappedCall<'a> {
    listener: BorrowedFd<'a>,
    id: u64,
    /// The thread that made the call.
    pub pid: u32,
    pub abi: Abi,
    /// The call's number under that ABI.
    pub number: u32,
    /// Its arguments, as the kernel will read them.
    pub arguments: [u64; 6],
}

impl<'a> TrappedCall<'a> {
    /// Takes the call that has waited longest. Returns `None` if its caller has died meanwhile.
    pub(super) fn receive(listener: BorrowedFd<'a>) -> Option<Self> {
        // SAFETY: the structure holds only integers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request writes one `seccomp_notif`, which `call` is.
        let result =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) };
        if result != 0 {
            return None;
        }
        let abi = Abi::from_audit_value(call.data.arch)?;
        let arguments = match abi {
            Abi::Native => call.data.args,
            // A 64-bit program can make such a call too, with anything in its registers' high halves.
            Abi::I386 => call.data.args.map(|argument| argument & u64::from(u32::MAX)),
        };
        let number = call.data.nr as u32;
        Some(Self { listener, id: call.id, pid: call.pid, abi, number, arguments })
    }

    /// Fills `buffer` from the caller's memory.
    pub(super) fn read(&self, address: u64, buffer: &mut [u8]) -> Result<()> {
        let length = sys::read_memory(self.pid, address, buffer).map_err(to_errno)?;
        if length == buffer.len() { Ok(()) } else { Err(Errno::FAULT) }
    }

    /// Writes `bytes` into the caller's memory.
    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // If the caller has died, its id may be another process's by now.
        // SAFETY: the request reads one `u64`, which the id is.
        let result = unsafe {
            libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id)
        };
        sys::check(result).map_err(to_errno)?;
        let length = sys::write_memory(self.pid, address, bytes).map_err(to_errno)?;
        if length == bytes.len() { Ok(()) } else { Err(Errno::FAULT) }
    }

    /// Gives the caller a copy of a descriptor, and returns its number there. `flags` is `O_CLOEXEC`
    /// or 0.
    pub(super) fn give(&self, descriptor: BorrowedFd<'_>, flags: u32) -> Result<i32> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: 0,
            srcfd: descriptor.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: flags,
        };
        // SAFETY: the request reads one `seccomp_notif_addfd`, which `request` is.
        let number = unsafe {
            libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request)
        };
        sys::check(number).map_err(to_errno)?;
        Ok(number)
    }

    /// Ends the caller's wait. An error is returned to it in place of the call's result.
    pub(super) fn answer(self, answer: Result<Answer>) {
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error: 0, flags: 0 };
        match answer {
            Ok(Answer::GoOn) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Answer::Return(value)) => response.val = value,
            Err(errno) => response.error = -errno.raw_os_error(),
        }
        let listener = self.listener.as_raw_fd();
        // SAFETY: the request reads one `seccomp_notif_resp`, which `response` is.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }
}

fn to_errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
