//! What the gateway needs from the program that runs it.

use std::{fs::File, net::TcpStream, process::Command};

use audit::Event;
use common::{Error, Result};
use ecosystems::dependencies::Dependencies;
use policy::Host;
use secrets::{KnownSecret, Secret};

use crate::upstream::registry_auth::Login;

/// A client's socket inside the sandbox, identified by its own port.
#[derive(Clone, Copy, Debug)]
pub enum ClientSocket {
    /// A TCP socket with this local port.
    Tcp(u16),
    /// A UDP socket with this local port.
    Udp(u16),
}

/// One of the project's git remotes. git in the sandbox addresses every remote over HTTP or HTTPS,
/// even one that the host reaches by ssh.
#[derive(Clone, Debug)]
pub struct GitRemote {
    /// The URL that the host would fetch, without any login.
    pub url: String,
    /// The host that git in the sandbox connects to.
    pub host: Host,
    /// The port that git in the sandbox connects to.
    pub port: u16,
    /// The path of the repository, with no slash at its end.
    pub path: String,
    /// The port of the ssh server, if the host reaches the remote by ssh.
    pub ssh_port: Option<u16>,
    /// Whether pushes go to this URL. A remote may have one URL for fetches and another for pushes.
    pub takes_pushes: bool,
}

/// The services that the supervisor gives the gateway.
///
/// `record`, `process_at`, `scratch_file`, the two for CAs and the two for `--web` are called on
/// the thread that serves every connection, so they must be quick. The others may block. If a service
/// is not implemented, the requests that need it fail.
pub trait HostServices: Send + Sync {
    /// Writes an event to the log. If that fails, the gateway does not do what the event describes.
    fn record(&self, event: Event) -> Result<()>;

    /// Describes the process that owns a socket, for the log.
    fn process_at(&self, _socket: ClientSocket) -> Option<String> {
        None
    }

    /// Returns the CAs, in PEM, that the user trusts for this host beyond those that count for every
    /// host. With `serves_packages`, the CAs of the user's package managers count too.
    fn extra_authorities(&self, _host: &Host, _serves_packages: bool) -> Vec<u8> {
        Vec::new()
    }

    /// Returns the CAs, in PEM, that the user's Docker trusts for one image registry.
    fn registry_authorities(&self, _host: &Host, _port: u16) -> Vec<u8> {
        Vec::new()
    }

    /// Returns the user's login for a repository of an image registry.
    fn registry_login(&self, _host: &Host, _port: u16, _repository: &str) -> Result<Option<Login>> {
        not_provided()
    }

    /// Connects to the server on this port of the sandbox's loopback. It may block.
    fn connect_inside(&self, _port: u16) -> Result<TcpStream> {
        not_provided()
    }

    /// Makes a temporary file that has no name.
    fn scratch_file(&self) -> Result<File> {
        not_provided()
    }

    /// Returns how many bytes `--web` has carried out in the sandbox's whole life.
    fn web_bytes_sent(&self) -> Result<u64> {
        not_provided()
    }

    /// Stores a new total for [`Self::web_bytes_sent`].
    fn save_web_bytes_sent(&self, _total: u64) -> Result<()> {
        not_provided()
    }

    /// Returns the host's `user:password` for an HTTPS remote, and the half of it that is secret.
    fn git_login(&self, _remote: &GitRemote) -> Option<(Secret, KnownSecret)> {
        None
    }

    /// Returns the ssh command that runs `service`, such as `git-upload-pack`, on a remote.
    /// `version_2` asks for version 2 of git's protocol.
    fn git_over_ssh(
        &self,
        _remote: &GitRemote,
        _service: &str,
        _version_2: bool,
    ) -> Result<Command> {
        not_provided()
    }

    /// Says, for each pair of an old and a new commit, whether the old is an ancestor of the new.
    /// `pack` has the pushed objects, and is read from its present position. `fallback_login` is a
    /// `user:password` for the remote, in case the host's git has none.
    fn git_advances(
        &self,
        _remote: &GitRemote,
        _fallback_login: Option<Secret>,
        _pack: File,
        _moves: &[(String, String)],
    ) -> Result<Vec<bool>> {
        not_provided()
    }

    /// Returns the project's dependencies, from the user's own files and not from what the sandbox
    /// has written.
    fn dependencies(&self) -> Result<Dependencies> {
        not_provided()
    }

    /// Answers a `cofferdam why` from inside. The query is untrusted.
    fn answer_why(&self, _query: &[u8]) -> Result<Vec<u8>> {
        not_provided()
    }
}

fn not_provided<T>() -> Result<T> {
    Err(Error::new("the program that runs the gateway does not provide this service"))
}
