//! The system calls of the pretence that rustix lacks, each behind a safe function.

use std::{
    io, mem,
    os::fd::{AsRawFd, BorrowedFd},
    ptr, slice,
};

use rustix::{
    fs::{Stat, Statx},
    io::{Errno, Result},
};

use crate::sys;

/// With this as its count, `setgroups` adds the one group that stands in its pointer's place. A session
/// needs it, because init cannot read a session's memory.
pub(super) const ADD_ONE_GROUP: u32 = 0xc0ff_e4db;

/// Gives this process another user, group and list of groups.
pub(super) type ChangeUser = fn(u32, u32, &[u32]) -> io::Result<()>;

/// Has init give this process, which must be pretended to be root, another user and other groups.
pub(super) fn pretend_to_be(uid: u32, gid: u32, groups: &[u32]) -> io::Result<()> {
    for group in groups {
        // SAFETY: the call is trapped, and neither init nor the kernel takes its argument as a pointer.
        sys::check(unsafe { libc::syscall(libc::SYS_setgroups, ADD_ONE_GROUP, *group) })?;
    }
    for (call, id) in [(libc::SYS_setresgid, gid), (libc::SYS_setresuid, uid)] {
        // SAFETY: the call touches no memory.
        sys::check(unsafe { libc::syscall(call, id, id, id) })?;
    }
    Ok(())
}

/// Returns another process's soft limit on file locks.
pub(super) fn lock_limit(pid: u32) -> Result<u64> {
    let mut limits = [0_u64; 2];
    let no_change = ptr::null::<u64>();
    // SAFETY: the kernel writes a soft and a hard limit, which `limits` has room for.
    check(unsafe {
        libc::syscall(libc::SYS_prlimit64, pid, libc::RLIMIT_LOCKS, no_change, &mut limits)
    })?;
    Ok(limits[0])
}

/// Returns the process at the other end of a Unix socket, or 0 if there is none in this jail.
pub(super) fn peer_pid(socket: BorrowedFd<'_>) -> Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    let value = ptr::from_mut(&mut peer).cast();
    // SAFETY: the kernel writes at most `length` bytes of `peer`.
    check(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            value,
            &mut length,
        )
    })?;
    Ok(peer.pid as u32)
}

/// Returns a `stat` as the kernel writes it.
pub(super) fn stat_bytes(stat: &Stat) -> &[u8] {
    const { assert!(size_of::<Stat>() == size_of::<libc::stat>()) };
    // SAFETY: it is the kernel's structure, whose padding is spelled out as fields that the kernel fills.
    unsafe { slice::from_raw_parts(ptr::from_ref(stat).cast(), mem::size_of_val(stat)) }
}

/// Returns a `statx` as the kernel writes it.
pub(super) fn statx_bytes(statx: &Statx) -> &[u8] {
    const { assert!(size_of::<Statx>() == 256) };
    // SAFETY: as for `stat`.
    unsafe { slice::from_raw_parts(ptr::from_ref(statx).cast(), mem::size_of_val(statx)) }
}

fn check(result: impl Into<i64>) -> Result<i64> {
    sys::check(result).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
}
