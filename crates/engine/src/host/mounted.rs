//! Opens the folders and ports of a running sandbox from outside.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
};

use common::{Context, Result};
use runtime::Instance;
use rustix::{
    fs::{Mode, OFlags, ResolveFlags, openat2},
    net::{self, sockopt},
};

use crate::store::ProjectContext;

const BACKLOG: i32 = 1024;

/// A project's folder inside a sandbox. While it is open, the sandbox's overlay stays mounted.
pub(crate) struct MountedProject(OwnedFd);

impl MountedProject {
    /// Opens the copy of a project in the sandbox whose root folder is `root`.
    pub(crate) fn open(root: BorrowedFd<'_>, context: &ProjectContext) -> Result<Self> {
        open_inside(root, &context.project.root).map(Self).cannot("open the sandbox's project")
    }

    /// Returns a path by which this process can reach the folder.
    pub(crate) fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Opens a folder by its absolute path inside a sandbox, without following any link.
pub(crate) fn open_inside(root: BorrowedFd<'_>, path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    Ok(openat2(root, path, flags, Mode::empty(), resolve)?)
}

/// Listens at an address in a sandbox's network. With `shares_port`, other listeners may have its port.
pub(crate) fn bind_inside(
    instance: &dyn Instance,
    address: SocketAddr,
    shares_port: bool,
) -> Result<TcpListener> {
    let socket = instance.socket(address.is_ipv6())?;
    let listen = || {
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, true)?;
        }
        sockopt::set_socket_reuseport(&socket, shares_port)?;
        net::bind(&socket, &address)?;
        net::listen(&socket, BACKLOG)
    };
    listen().cannot_with(|| format!("listen on port {} in the sandbox", address.port()))?;
    Ok(socket.into())
}
