//! The system calls that rustix lacks, each behind a safe function.

use std::{
    io, mem,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
    ptr,
};

use rustix::process::{Pid, Signal};

pub(crate) fn check(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

pub(crate) fn unshare(namespaces: libc::c_int) -> io::Result<()> {
    assert_eq!(namespaces & libc::CLONE_FILES, 0);
    // SAFETY: only CLONE_FILES could take descriptors away from other threads.
    check(unsafe { libc::unshare(namespaces) }).map(drop)
}

/// Sets `MOUNT_ATTR_*` flags on a mount, and with `recursive` on all beneath it.
pub(crate) fn set_mount_attributes(
    mount: BorrowedFd<'_>,
    flags: u64,
    recursive: bool,
    id_map: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: flags | id_map.map_or(0, |_| libc::MOUNT_ATTR_IDMAP),
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: id_map.map_or(0, |namespace| namespace.as_raw_fd() as u64),
    };
    let at = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (mount.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the kernel reads a C string and `size` bytes of `attributes`; both outlive the call.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), at, &attributes, size)
    })
    .map(drop)
}

/// Closes every descriptor from 3 up, but for `keep`.
///
/// # Safety
/// No other open descriptor may be used or dropped afterwards.
pub(crate) unsafe fn close_all_but(keep: RawFd) {
    for (first, last) in [(3, keep - 1), (keep.max(2) + 1, RawFd::MAX)] {
        if first <= last {
            // SAFETY: the caller has given these descriptors up.
            unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) };
        }
    }
}

/// `None` in the child. Refused in a process with threads, whose locks the child would inherit.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // A process's `task` folder has two links, and one for each thread.
    if rustix::fs::stat("/proc/self/task")?.st_nlink != 3 {
        return Err(io::Error::other("this process has more than one thread"));
    }
    // SAFETY: this is the only thread, so the child's copy of every lock and allocator is whole.
    check(unsafe { libc::fork() }).map(|pid| Pid::from_raw(pid as i32))
}

/// Ends a forked child without running what its parent registered for exit.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` touches no memory.
    unsafe { libc::_exit(status) }
}

#[derive(Clone, Copy)]
pub(crate) struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub(crate) fn all() -> Self {
        let mut set = Self::of(&[]);
        // SAFETY: the set is initialised and ours.
        unsafe { libc::sigfillset(&mut set.0) };
        set
    }

    pub(crate) fn of(signals: &[Signal]) -> Self {
        // SAFETY: on Linux a zeroed `sigset_t` is the empty set.
        let mut set = unsafe { mem::zeroed() };
        for signal in signals {
            // SAFETY: the set is initialised and ours.
            unsafe { libc::sigaddset(&mut set, signal.as_raw()) };
        }
        Self(set)
    }

    /// Blocks exactly these signals in this thread, and returns what was blocked before.
    pub(crate) fn block_only(&self) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both sets are initialised and outlive the call.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, &mut before.0) };
        before
    }

    /// A descriptor that is readable while one of these blocked signals is pending.
    pub(crate) fn descriptor(&self) -> io::Result<OwnedFd> {
        // SAFETY: the set is initialised.
        let fd =
            check(unsafe { libc::signalfd(-1, &self.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
    }
}

fn swap_action(signal: libc::c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    let mut old = default_action();
    // SAFETY: `new` is the default action or one that the kernel gave back for this signal.
    unsafe { libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    old
}

fn default_action() -> libc::sigaction {
    // SAFETY: a zeroed `sigaction` is SIG_DFL with no flags.
    unsafe { mem::zeroed() }
}

pub(crate) fn is_ignored(signal: Signal) -> bool {
    swap_action(signal.as_raw(), None).sa_sigaction == libc::SIG_IGN
}

/// An ignored signal stays ignored across `exec`.
pub(crate) fn reset_signal_actions() {
    for signal in 1..32 {
        swap_action(signal, Some(&default_action()));
    }
}

/// Runs `send` while `signal` has its default effect on this process.
pub(crate) fn with_default_action<T>(signal: Signal, send: impl FnOnce() -> T) -> T {
    let handler = swap_action(signal.as_raw(), Some(&default_action()));
    let result = send();
    swap_action(signal.as_raw(), Some(&handler));
    result
}

/// Signals every process in this PID namespace but init and the caller.
pub(crate) fn signal_everyone(signal: Signal) {
    assert!(rustix::process::getpid().is_init(), "only a jail's init may signal everyone");
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(-1, signal.as_raw()) };
}

/// Reads another process's memory, up to the first unmapped page.
pub(crate) fn read_memory(pid: u32, address: u64, into: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: into.len() };
    // SAFETY: the kernel writes only within `into`; `remote` is not an address of ours.
    let read = unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) };
    check(read as i64).map(|read| read as usize)
}
