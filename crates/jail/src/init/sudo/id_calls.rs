//! Answers the calls by which a process learns or changes its users and groups.

use std::{fs, os::fd::AsFd};

use rustix::{
    io::{Errno, Result},
    process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open},
};

use super::{
    calls::{IdCall, Kind},
    credentials::{Change, CredentialTable, Credentials, Ids, MAX_GROUPS, or_else},
    kernel::{self, ADD_ONE_GROUP},
};
use crate::init::trapped_call::{Answer, TrappedCall};

pub(super) fn answer(
    call: &TrappedCall<'_>,
    kind: IdCall,
    table: &mut CredentialTable,
) -> Result<Answer> {
    let before = table.of(call.pid);
    let mut after = before.clone();
    let [first, second, third, ..] = call.arguments.map(|argument| argument as u32);
    let mut result = 0;
    match kind {
        IdCall::GetReal(kind) => result = ids(&mut after, kind).real,
        IdCall::GetEffective(kind) => result = ids(&mut after, kind).effective,
        IdCall::GetAll(kind) => write_ids(call, *ids(&mut after, kind))?,
        IdCall::GetGroups => result = write_groups(call, &after.groups)?,
        IdCall::GetPeer => return Ok(write_peer(call, table).unwrap_or(Answer::GoOn)),
        IdCall::SetOne(kind) => change(&mut after, kind, Change::One(first))?,
        IdCall::SetRealAndEffective(kind) => {
            change(&mut after, kind, Change::RealAndEffective(first, second))?;
        }
        IdCall::SetAll(kind) => change(&mut after, kind, Change::All([first, second, third]))?,
        IdCall::SetFileSystem(kind) => {
            let ids = ids(&mut after, kind);
            result = ids.file_system;
            ids.file_system = or_else(first, ids.file_system);
        }
        IdCall::SetGroups if first == ADD_ONE_GROUP => after.groups.push(second),
        IdCall::SetGroups => after.groups = read_groups(call)?,
    }
    if after.groups.len() > MAX_GROUPS {
        return Err(Errno::INVAL);
    }
    if after != *before {
        table.assign(call.pid, after)?;
    }
    Ok(Answer::Return(result.into()))
}

fn ids(credentials: &mut Credentials, kind: Kind) -> &mut Ids {
    match kind {
        Kind::User => &mut credentials.user,
        Kind::Group => &mut credentials.group,
    }
}

fn change(credentials: &mut Credentials, kind: Kind, change: Change) -> Result<()> {
    // Programs check that they cannot become root again. `setpriv` changes its group after its user,
    // with a capability that it believes it has kept, so only root's own group is refused.
    let is_root = credentials.user.effective == 0;
    let ids = ids(credentials, kind);
    let if_privileged = ids.changed(change, true)?;
    let is_harmless = kind == Kind::Group && if_privileged.effective != 0;
    *ids = ids.changed(change, is_root || is_harmless)?;
    Ok(())
}

fn write_ids(call: &TrappedCall<'_>, ids: Ids) -> Result<()> {
    for (address, id) in call.arguments.into_iter().zip([ids.real, ids.effective, ids.saved]) {
        call.write(address, &id.to_ne_bytes())?;
    }
    Ok(())
}

/// Returns the number of groups. If the caller has given no room, that is all that it wants.
fn write_groups(call: &TrappedCall<'_>, groups: &[u32]) -> Result<u32> {
    let room = call.arguments[0] as u32 as usize;
    if room > 0 && !groups.is_empty() {
        if room < groups.len() {
            return Err(Errno::INVAL);
        }
        write_numbers(call, call.arguments[1], groups)?;
    }
    Ok(groups.len() as u32)
}

fn read_groups(call: &TrappedCall<'_>) -> Result<Vec<u32>> {
    let count = call.arguments[0] as u32 as usize;
    if count > MAX_GROUPS {
        return Err(Errno::INVAL);
    }
    let mut groups = vec![[0; 4]; count];
    if count > 0 {
        call.read(call.arguments[1], groups.as_flattened_mut())?;
    }
    Ok(groups.into_iter().map(u32::from_ne_bytes).collect())
}

/// Tells a server which user its client is pretended to be. Databases let local users in by that.
fn write_peer(call: &TrappedCall<'_>, table: &CredentialTable) -> Result<Answer> {
    let [descriptor, _, _, value_address, length_address, _] = call.arguments;
    let process = pidfd_open(process_of_thread(call.pid).ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    let socket = pidfd_getfd(process, descriptor as i32, PidfdGetfdFlags::empty())?;
    let pid = kernel::peer_pid(socket.as_fd())?;
    let owner = table.effective_owner(pid);
    // This is the kernel's `ucred`.
    let peer = [pid, owner.uid, owner.gid];
    let length = size_of_val(&peer) as u32;
    let mut room = [0; 4];
    call.read(length_address, &mut room)?;
    if pid == 0 || u32::from_ne_bytes(room) < length {
        return Ok(Answer::GoOn);
    }
    write_numbers(call, value_address, &peer)?;
    write_numbers(call, length_address, &[length])?;
    Ok(Answer::Return(0))
}

fn process_of_thread(thread: u32) -> Option<Pid> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let pid = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
    Pid::from_raw(pid.trim().parse().ok()?)
}

fn write_numbers(call: &TrappedCall<'_>, address: u64, numbers: &[u32]) -> Result<()> {
    let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_ne_bytes()).collect();
    call.write(address, &bytes)
}
