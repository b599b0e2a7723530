//! Who the command is, inside and on the host.

use std::{
    fs, io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use common::{Context, Result};
use rustix::{
    fs::CWD,
    mount::{OpenTreeFlags, open_tree},
    process::{Gid, Pid, Uid, getegid, geteuid},
    thread,
};
use serde::{Deserialize, Serialize};

use crate::{spawn, sys};

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    /// Then the command is `nobody` on the host. As the host's uid 0 it would own the system's
    /// files and sysctls, whatever a user namespace called it.
    pub started_by_root: bool,
}

impl Identity {
    pub fn current() -> Self {
        match geteuid().as_raw() {
            0 => Self { uid: 1000, gid: 1000, started_by_root: true },
            uid => Self { uid, gid: getegid().as_raw(), started_by_root: false },
        }
    }

    /// Fills in the maps of a new user namespace.
    pub(crate) fn map(self, pid: Pid) -> io::Result<()> {
        if self.started_by_root {
            return write_maps(pid, (self.uid, NOBODY), (self.gid, NOBODY));
        }
        // Without privilege, a group map is accepted only once groups can no longer be dropped.
        fs::write(format!("/proc/{pid}/setgroups"), "deny")?;
        write_maps(pid, (self.uid, self.uid), (self.gid, self.gid))
    }
}

fn write_maps(pid: Pid, uid: (u32, u32), gid: (u32, u32)) -> io::Result<()> {
    fs::write(format!("/proc/{pid}/uid_map"), format!("{} {} 1", uid.0, uid.1))?;
    fs::write(format!("/proc/{pid}/gid_map"), format!("{} {} 1", gid.0, gid.1))
}

/// Makes mounts on which root's files belong to `nobody`.
pub(crate) struct RootAsNobody(OwnedFd);

impl RootAsNobody {
    pub(crate) fn new() -> io::Result<Self> {
        spawn::with_empty_user_namespace(|pid| {
            write_maps(pid, (0, NOBODY), (getegid().as_raw(), NOBODY))?;
            Ok(Self(fs::File::open(format!("/proc/{pid}/ns/user"))?.into()))
        })
    }

    /// A detached mount of `path`, and whether its owner could be changed.
    pub(crate) fn mount(&self, path: &Path) -> io::Result<(OwnedFd, io::Result<()>)> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let mount = open_tree(CWD, path, flags)?;
        let mapped = sys::set_mount_attributes(mount.as_fd(), 0, false, Some(self.0.as_fd()));
        if mapped.is_err() {
            // Still private, or what init mounts on it would show on the host.
            sys::set_mount_attributes(mount.as_fd(), 0, false, None)?;
        }
        Ok((mount, mapped))
    }
}

/// Runs `write` so that the files that this thread makes belong to the sandbox's user. The jail's
/// file systems have no name for root, and refuse its files.
pub fn as_sandbox_user<T>(write: impl FnOnce() -> Result<T>) -> Result<T> {
    if !Identity::current().started_by_root {
        return write();
    }
    let (rights, group) = (thread::capabilities(None).cannot("read root's rights")?, getegid());
    let switch = |uid: Uid, gid: Gid| {
        thread::set_thread_res_gid(None, gid, None)?;
        thread::set_thread_res_uid(None, uid, None)?;
        // The change of user has turned them off, but they are still permitted.
        thread::set_capabilities(None, rights)
    };
    switch(Uid::from_raw(NOBODY), Gid::from_raw(NOBODY)).cannot("act as the sandbox's user")?;
    let written = write();
    switch(Uid::ROOT, group).cannot("become root again").and(written)
}
