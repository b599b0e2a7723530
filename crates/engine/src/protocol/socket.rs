//! The control socket, in a running sandbox's folder. Only the user can enter the state folder, and
//! no sandbox can see it.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::AsRawFd,
        unix::net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
};

/// The socket's name. The number changes with the messages, so that a newer client never talks to
/// an older supervisor.
pub(crate) const SOCKET_NAME: &str = "control-4";

/// Listens in a sandbox's folder, in place of any socket that an earlier run left there.
pub(crate) fn listen(sandbox_folder: &Path) -> io::Result<UnixListener> {
    let folder = File::open(sandbox_folder)?;
    let _ = fs::remove_file(short_path(&folder));
    UnixListener::bind(short_path(&folder))
}

pub(crate) fn connect(sandbox_folder: &Path) -> io::Result<UnixStream> {
    let folder = File::open(sandbox_folder)?;
    UnixStream::connect(short_path(&folder))
}

pub(crate) fn remove_socket(sandbox_folder: &Path) {
    let _ = fs::remove_file(sandbox_folder.join(SOCKET_NAME));
}

/// A socket's path must be short, and the state folder's may not be.
fn short_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET_NAME}", folder.as_raw_fd()).into()
}
