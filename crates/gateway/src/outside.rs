//! What the gateway needs of whoever runs it.

use std::{fs::File, os::fd::OwnedFd, process::Command};

use audit::Event;
use common::Result;
use policy::{Host, Secret};

use crate::Known;

/// A socket inside, by its own port.
#[derive(Clone, Copy, Debug)]
pub enum Socket {
    Tcp(u16),
    Udp(u16),
}

/// One of the project's git remotes, as git inside addresses it: always over HTTP.
#[derive(Clone, Debug)]
pub struct Remote {
    /// As the host would fetch it, with no login.
    pub url: String,
    pub host: Host,
    pub port: u16,
    /// With no slash at its end.
    pub path: String,
    /// Set if the host reaches it by ssh.
    pub ssh_port: Option<u16>,
    pub takes_pushes: bool,
}

/// All but the first two may block.
pub trait Outside: Send + Sync {
    /// What cannot be recorded does not happen.
    fn record(&self, event: Event) -> Result<()>;

    fn process_at(&self, socket: Socket) -> Option<String>;

    /// An unconnected TCP socket of the sandbox's network.
    fn inside_socket(&self, ipv6: bool) -> Result<OwnedFd>;

    /// A file with no name.
    fn scratch_file(&self) -> Result<File>;

    /// The host's `user:password` for an HTTPS remote, and the secret half of it.
    fn git_login(&self, remote: &Remote) -> Option<(Secret, Known)>;

    /// Runs `service` on an ssh remote.
    fn git_over_ssh(&self, remote: &Remote, service: &str, version_2: bool) -> Result<Command>;

    /// For each old and new commit, whether the old is an ancestor. `pack` is read from where it stands.
    fn git_advances(
        &self,
        remote: &Remote,
        pack: File,
        moves: &[(String, String)],
    ) -> Result<Vec<bool>>;
}
