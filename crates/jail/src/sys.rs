//! The system calls that rustix lacks, each behind a safe function where that is possible.

use std::{
    io, mem,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
    ptr,
};

use rustix::process::{Pid, Signal};

/// Turns the result of a C library call into an error if it is -1.
pub(crate) fn check(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Moves this process to new namespaces, given as `CLONE_NEW*` flags.
pub(crate) fn unshare(namespaces: libc::c_int) -> io::Result<()> {
    assert_eq!(namespaces & libc::CLONE_FILES, 0);
    // SAFETY: only CLONE_FILES could take descriptors away from other threads, and it is not set.
    check(unsafe { libc::unshare(namespaces) })?;
    Ok(())
}

/// Says which mounts of a tree a change applies to.
#[derive(Clone, Copy)]
pub(crate) enum MountScope {
    /// Only the mount that is named.
    Top,
    /// That mount and all beneath it.
    Recursive,
}

/// Sets `MOUNT_ATTR_*` flags on a mount, and makes it private. With `id_map`, which is a user
/// namespace, the mount also shows its files' owners as that namespace maps them.
pub(crate) fn set_mount_attributes(
    mount: BorrowedFd<'_>,
    flags: u64,
    scope: MountScope,
    id_map: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let mut attributes = libc::mount_attr {
        attr_set: flags,
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: 0,
    };
    if let Some(namespace) = id_map {
        attributes.attr_set |= libc::MOUNT_ATTR_IDMAP;
        attributes.userns_fd = namespace.as_raw_fd() as u64;
    }
    let at_flags = match scope {
        MountScope::Top => libc::AT_EMPTY_PATH,
        MountScope::Recursive => libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
    };
    let mount = mount.as_raw_fd();
    let size = size_of_val(&attributes);
    // SAFETY: the kernel reads a C string and `size` bytes of `attributes`. Both outlive the call.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), at_flags, &attributes, size)
    })?;
    Ok(())
}

/// Closes every descriptor from 3 up, except `keep`.
///
/// # Safety
/// No other open descriptor may be used or dropped afterwards.
pub(crate) unsafe fn close_all_but(keep: RawFd) {
    // SAFETY: this is the caller's promise.
    unsafe { close_all_except(&mut [keep]) }
}

/// Closes every descriptor from 3 up, except those in `kept`.
///
/// # Safety
/// No other open descriptor may be used or dropped afterwards.
pub(crate) unsafe fn close_all_except(kept: &mut [RawFd]) {
    kept.sort_unstable();
    let mut first = 3;
    for next_kept in kept.iter().chain([&RawFd::MAX]) {
        if first < *next_kept {
            // SAFETY: the caller has given these descriptors up.
            unsafe { libc::syscall(libc::SYS_close_range, first, next_kept - 1, 0) };
        }
        first = first.max(next_kept.saturating_add(1));
    }
}

/// Sets the machine's clock to this time since the epoch, if this process may.
pub(crate) fn set_clock(time: std::time::Duration) {
    let time = libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
    // SAFETY: the kernel only reads `time`.
    unsafe { libc::clock_settime(libc::CLOCK_REALTIME, &time) };
}

/// Forks, and returns the child's id in the parent and `None` in the child. It refuses in a process
/// that has other threads, because the child would inherit the locks that they hold.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // A process's `task` folder has two links, and one more for each thread.
    if rustix::fs::stat("/proc/self/task")?.st_nlink != 3 {
        return Err(io::Error::other("this process has more than one thread"));
    }
    // SAFETY: this is the only thread, so the child's copy of every lock and allocator is whole.
    let pid = check(unsafe { libc::fork() })?;
    Ok(Pid::from_raw(pid as i32))
}

/// Ends a forked child without running what its parent registered for exit.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` touches no memory.
    unsafe { libc::_exit(status) }
}

/// A set of signals.
#[derive(Clone, Copy)]
pub(crate) struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub(crate) fn empty() -> Self {
        // SAFETY: on Linux a zeroed `sigset_t` is the empty set.
        Self(unsafe { mem::zeroed() })
    }

    pub(crate) fn all() -> Self {
        let mut set = Self::empty();
        // SAFETY: the set is initialised, and nothing else refers to it.
        unsafe { libc::sigfillset(&mut set.0) };
        set
    }

    pub(crate) fn only(signal: Signal) -> Self {
        let mut set = Self::empty();
        // SAFETY: the set is initialised, and nothing else refers to it.
        unsafe { libc::sigaddset(&mut set.0, signal.as_raw()) };
        set
    }

    /// Blocks exactly these signals in this thread, and returns those that were blocked before.
    pub(crate) fn set_as_mask(&self) -> Self {
        let mut previous = Self::empty();
        // SAFETY: both sets are initialised and outlive the call.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, &mut previous.0) };
        previous
    }

    /// Opens a descriptor that is readable while one of these signals is blocked and pending.
    pub(crate) fn open_signalfd(&self) -> io::Result<OwnedFd> {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the kernel only reads the set, which is initialised.
        let descriptor = check(unsafe { libc::signalfd(-1, &self.0, flags) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(descriptor as RawFd) })
    }
}

/// Takes one pending signal, if there is any, from a descriptor of [`SignalSet::open_signalfd`].
pub(crate) fn discard_signal(signalfd: &OwnedFd) {
    let _ = rustix::io::read(signalfd, &mut [0; size_of::<libc::signalfd_siginfo>()]);
}

/// Returns the action for `signal`, and replaces it if `new` is given.
fn swap_action(signal: libc::c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    let mut old = default_action();
    // SAFETY: `new` is the default action, or one that the kernel gave back for this signal.
    unsafe { libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    old
}

fn default_action() -> libc::sigaction {
    // SAFETY: a zeroed `sigaction` is SIG_DFL with no flags.
    unsafe { mem::zeroed() }
}

/// Says whether this process ignores `signal`.
pub(crate) fn is_ignored(signal: Signal) -> bool {
    swap_action(signal.as_raw(), None).sa_sigaction == libc::SIG_IGN
}

/// Gives every standard signal its default action. An ignored one stays ignored across `exec`.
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

/// Signals every other process in this PID namespace. The caller must be its init.
pub(crate) fn signal_all_others(signal: Signal) {
    assert!(rustix::process::getpid().is_init(), "only a jail's init may signal everyone");
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(-1, signal.as_raw()) };
}

/// Fills `buffer` from another process's memory, up to the first unmapped page. Returns the length.
pub(crate) fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes only within `buffer`. It reads `remote` in the other process.
    let result = unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) };
    Ok(check(result as i64)? as usize)
}

/// Writes `bytes` into another process's memory, up to the first page that it could not write
/// itself. Returns the length.
pub(crate) fn write_memory(pid: u32, address: u64, bytes: &[u8]) -> io::Result<usize> {
    assert_ne!(pid, std::process::id());
    let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: the kernel only reads `bytes`. It writes `remote` in the other process.
    let result = unsafe { libc::process_vm_writev(pid as i32, &local, 1, &remote, 1, 0) };
    Ok(check(result as i64)? as usize)
}

/// Opens an `io_uring` descriptor, which a jail's filter refuses.
pub fn open_io_uring() -> io::Result<OwnedFd> {
    let mut parameters = [0_u64; 15];
    // SAFETY: the kernel fills an `io_uring_params`, which has the 120 bytes of `parameters`.
    let result = unsafe { libc::syscall(libc::SYS_io_uring_setup, 1, parameters.as_mut_ptr()) };
    let descriptor = check(result)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as RawFd) })
}
