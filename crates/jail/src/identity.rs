//! Which user a command is, inside the jail and on the host.

use std::{fs, io};

use common::{Context, Result};
use rustix::{
    process::{Gid, Pid, Uid, getegid, geteuid},
    thread::{self, CapabilitySets},
};
use serde::{Deserialize, Serialize};

/// The host's user and group `nobody`.
pub(crate) const NOBODY: u32 = 65534;
/// The user and group that commands see themselves as when root starts the jail.
const ID_INSIDE_FOR_ROOT: u32 = 1000;

/// The user that commands run as.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Identity {
    /// The user id inside the jail.
    pub uid: u32,
    /// The group id inside the jail.
    pub gid: u32,
    /// Whether root started the jail. Commands are then `nobody` on the host: as the host's uid 0
    /// they would own the system's files and sysctls, whatever a user namespace called them.
    pub started_by_root: bool,
}

/// An id inside a user namespace, and the id that it stands for outside.
#[derive(Clone, Copy)]
pub(crate) struct IdMapping {
    pub inside: u32,
    pub outside: u32,
}

impl Identity {
    /// Returns the identity that a jail has if this process starts it.
    pub fn current() -> Self {
        match geteuid().as_raw() {
            0 => Self { uid: ID_INSIDE_FOR_ROOT, gid: ID_INSIDE_FOR_ROOT, started_by_root: true },
            uid => Self { uid, gid: getegid().as_raw(), started_by_root: false },
        }
    }

    /// Maps this identity, and no other, in the new user namespace of the process `pid`.
    pub(crate) fn map_in_namespace(self, pid: Pid) -> io::Result<()> {
        if self.started_by_root {
            let user = IdMapping { inside: self.uid, outside: NOBODY };
            let group = IdMapping { inside: self.gid, outside: NOBODY };
            return write_id_maps(pid, user, group);
        }
        // Without privilege, the kernel accepts a group map only once groups cannot be dropped.
        fs::write(format!("/proc/{pid}/setgroups"), "deny")?;
        let user = IdMapping { inside: self.uid, outside: self.uid };
        let group = IdMapping { inside: self.gid, outside: self.gid };
        write_id_maps(pid, user, group)
    }
}

/// Gives the user namespace of the process `pid` one user and one group.
pub(crate) fn write_id_maps(pid: Pid, user: IdMapping, group: IdMapping) -> io::Result<()> {
    fs::write(format!("/proc/{pid}/uid_map"), format!("{} {} 1", user.inside, user.outside))?;
    fs::write(format!("/proc/{pid}/gid_map"), format!("{} {} 1", group.inside, group.outside))
}

/// Changes the user of this process, which must be root. The calls cover only one thread, so it
/// must have no other.
pub(crate) fn become_user(uid: u32, gid: u32, groups: &[u32]) -> io::Result<()> {
    let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
    let groups: Vec<_> = groups.iter().copied().map(Gid::from_raw).collect();
    thread::set_thread_groups(&groups)?;
    thread::set_thread_res_gid(gid, gid, gid)?;
    Ok(thread::set_thread_res_uid(uid, uid, uid)?)
}

/// Runs `write` so that the files that this thread creates belong to the sandbox's user.
///
/// This matters only for root. The jail's file systems have no id for root, and refuse its files.
pub fn as_sandbox_user<T>(write: impl FnOnce() -> Result<T>) -> Result<T> {
    if !Identity::current().started_by_root {
        return write();
    }
    let capabilities = thread::capabilities(None).cannot("read root's capabilities")?;
    let group = getegid();
    switch_user(Uid::from_raw(NOBODY), Gid::from_raw(NOBODY), capabilities)
        .cannot("act as the sandbox's user")?;
    let result = write();
    switch_user(Uid::ROOT, group, capabilities).cannot("become root again")?;
    result
}

/// Changes this thread's effective user and group, and keeps its capabilities.
fn switch_user(uid: Uid, gid: Gid, capabilities: CapabilitySets) -> rustix::io::Result<()> {
    thread::set_thread_res_gid(None, gid, None)?;
    thread::set_thread_res_uid(None, uid, None)?;
    // The change of user has turned the capabilities off, but they are still permitted.
    thread::set_capabilities(None, capabilities)
}
