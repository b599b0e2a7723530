//! Makes sockets for 32-bit programs, which ask for them through `socketcall`.
//!
//! That call has its arguments in memory, where a filter cannot read them, and where another thread
//! could change them after any check. So it never goes on: init makes the socket from its own copy
//! of the arguments, under the same filter, and hands it over.

use std::{ffi::c_int, num::NonZero, os::fd::AsFd};

use rustix::{
    io::{Errno, Result},
    net::{self, AddressFamily, Protocol, SocketFlags, SocketType},
};

use super::{
    seccomp::{INTERNET_PROTOCOLS, NETLINK_PROTOCOLS, SOCKETCALL_SOCKETPAIR},
    trapped_call::{Answer, TrappedCall},
};

/// Carries out a `socketcall` that stands for `socket` or `socketpair`.
pub(super) fn make_sockets(call: &TrappedCall<'_>) -> Result<Answer> {
    let family = read_argument(call, 0)?;
    let type_and_flags = read_argument(call, 1)?;
    let protocol = read_argument(call, 2)?;
    check_kind(family as c_int, protocol as c_int)?;

    let family = AddressFamily::from_raw(family as _);
    let protocol = NonZero::new(protocol).map(Protocol::from_raw);
    // The kernel takes the flags out of the type. Closing on `exec` is a flag of each descriptor.
    let kind = SocketType::from_raw(type_and_flags);
    let descriptor_flags = type_and_flags & libc::SOCK_CLOEXEC as u32;
    if call.arguments[0] != u64::from(SOCKETCALL_SOCKETPAIR) {
        let socket = net::socket_with(family, kind, SocketFlags::CLOEXEC, protocol)?;
        return Ok(Answer::Return(call.give(socket.as_fd(), descriptor_flags)?.into()));
    }

    let result_address = read_argument(call, 3)?.into();
    // A descriptor cannot be taken back, so a bad address must show first.
    call.write(result_address, &[0; 8])?;
    let (first, second) = net::socketpair(family, kind, SocketFlags::CLOEXEC, protocol)?;
    let first = call.give(first.as_fd(), descriptor_flags)?;
    let second = call.give(second.as_fd(), descriptor_flags)?;
    call.write(result_address, &[first.to_ne_bytes(), second.to_ne_bytes()].concat())?;
    Ok(Answer::Return(0))
}

/// Reads one argument of the call that `socketcall` stands for.
fn read_argument(call: &TrappedCall<'_>, index: u64) -> Result<u32> {
    let mut bytes = [0; 4];
    call.read(call.arguments[1] + 4 * index, &mut bytes)?;
    Ok(u32::from_ne_bytes(bytes))
}

/// Refuses what the filter would, with the same errors, so that init makes no call that it refuses.
fn check_kind(family: c_int, protocol: c_int) -> Result<()> {
    let is_allowed = match family {
        libc::AF_UNIX => true,
        libc::AF_INET | libc::AF_INET6 => INTERNET_PROTOCOLS.contains(&protocol),
        libc::AF_NETLINK => NETLINK_PROTOCOLS.contains(&protocol),
        _ => return Err(Errno::AFNOSUPPORT),
    };
    if is_allowed { Ok(()) } else { Err(Errno::PROTONOSUPPORT) }
}
