//! The socket at which a keeper is found, in a folder that it holds locked while it lives.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
};

use common::{Context, Result, record};
use jail::Channel;
use serde::{Deserialize, Serialize};

/// What a visitor wants of a keeper.
#[derive(Serialize, Deserialize)]
pub(super) enum Visit {
    /// The link's input and output come with it. The keeper hangs up once it is done with them.
    Wire,
    /// The keeper is to kill every process, and exit.
    Stop,
}

/// The keeper's side. Its folder stays locked until this is dropped.
pub(super) struct Door {
    pub listener: UnixListener,
    _lock: File,
}

impl Door {
    /// Makes the folder, locks it, and listens in it.
    pub(super) fn open(folder: &Path) -> Result<Self> {
        record::private_folder(folder)?;
        let lock = File::open(folder).cannot_at("open", folder)?;
        lock.lock().cannot_at("lock", folder)?;
        let listener = UnixListener::bind(short_path(&lock)).cannot_at("listen in", folder)?;
        Ok(Self { listener, _lock: lock })
    }
}

/// Connects to the keeper in a folder. Fails if there is none.
pub(super) fn knock(folder: &Path) -> io::Result<Channel<Visit, ()>> {
    let folder = File::open(folder)?;
    Ok(OwnedFd::from(UnixStream::connect(short_path(&folder))?).into())
}

/// Stops the keeper in a folder, if there is one, and waits until its jail has gone.
pub(super) fn stop_keeper(folder: &Path) -> Result<()> {
    if let Ok(keeper) = knock(folder) {
        let _ = keeper.send(&Visit::Stop);
    }
    match File::open(folder) {
        Ok(lock) => lock.lock().cannot_at("lock", folder),
        Err(_) => Ok(()),
    }
}

/// A socket's path must be short, and the state folder's may not be.
fn short_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/door", folder.as_raw_fd()).into()
}
