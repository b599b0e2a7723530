//! The three stages of a place where commands run: not yet begun, starting, and running.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    os::fd::{BorrowedFd, OwnedFd},
    path::Path,
    time::Duration,
};

use audit::{Limit, Obstacle};
use common::{Context, Error, Result, env::Environment};
use jail::{Command, Listeners};
use policy::Limits;
use workspace::{LayerStore, Masking, SearchRules, SecretFiles};

use crate::rootfs::{LayerStack, OtherProject, RootSource, RootSpec, Surroundings, VisiblePath};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Something that the walls have denied to a command.
pub enum Denial {
    /// More of a resource than its limit.
    Limit(Limit),
    /// Anything else, such as a system call.
    Other(Obstacle),
}

/// Called, from any thread, with each denial.
pub type OnDenial = Box<dyn Fn(Denial) + Send + Sync>;

/// A way to isolate commands.
pub trait Runtime {
    /// Begins to build a sandbox. The work goes on in the background while the caller scans the project.
    fn begin(&self, limits: &Limits, root: RootSource) -> Result<Box<dyn Starting>>;
}

/// A sandbox that is being built. Call its methods in the order in which they are listed. Dropping
/// it takes down what has been built.
pub trait Starting {
    /// Returns which limits the kernel enforces.
    fn enforcement(&self) -> Enforcement;

    /// Mounts everything but the project, which is not ready until the scan ends.
    fn mount_surroundings(&mut self, spec: &RootSpec<'_>) -> Result<Surroundings>;

    /// Finds the secrets in the visible folders of the user, including copies of the `project`'s.
    fn search_shared(
        &self,
        store: &LayerStore,
        rules: &SearchRules,
        project: &SecretFiles,
    ) -> Result<SecretFiles>;

    /// Puts a masked copy, or an empty file, over each of those files that holds secrets.
    fn cover_shared(&mut self, masking: &Masking, secrets: &SecretFiles) -> Result<()>;

    /// Returns whether the host's content at this path is visible inside.
    fn shows(&self, path: &Path) -> bool;

    /// Lists the host's files and folders that are visible inside, apart from the projects.
    fn visible_paths(&self) -> Vec<VisiblePath>;

    /// Adds a further project. It is mounted together with the first.
    fn add_other_project(&mut self, other: &OtherProject<'_>) -> Result<()>;

    /// Mounts the project and starts to close the walls, without waiting for either.
    fn mount_project(&mut self, stack: LayerStack<'_>) -> Result<()>;

    /// Makes the variables that suit the host's system suit this sandbox's.
    fn adapt_environment(&self, environment: &mut Environment);

    /// Waits until the walls are closed, and starts watching the limits. The caller must serve the
    /// listeners, which are the only ways out.
    fn finish(self: Box<Self>, on_denial: OnDenial) -> Result<(Box<dyn Instance>, Listeners)>;
}

/// A sandbox that is ready to run commands. Dropping it ends every process inside.
pub trait Instance: Send + Sync {
    /// Returns what does not work in this sandbox, with the cure as the hint.
    fn limitation(&self) -> Option<Error>;

    /// Prepares a command. It starts when a client attaches to the other end of `console`.
    fn exec(&self, command: Command, console: BorrowedFd<'_>) -> Result<()>;

    /// Tells the watchdog how many commands are running.
    fn set_command_count(&self, count: usize);

    /// Reports any limit that explains why a command has just failed.
    fn explain_failure(&self);

    /// Pauses every process, until the result is dropped.
    fn freeze(&self) -> Frozen<'_>;

    /// Returns the root folder as commands see it. All beneath it is untrusted.
    fn root(&self) -> Option<BorrowedFd<'_>>;

    /// Makes a TCP socket of the sandbox's network, to bind from outside.
    fn socket(&self, ipv6: bool) -> Result<OwnedFd>;

    /// Makes sure that commands reach the [`socket`](Self::socket) that listens on this port of loopback.
    fn expose(&self, _port: u16) -> Result<()> {
        Ok(())
    }

    /// Connects to the server on this port of the commands' loopback.
    fn connect(&self, port: u16) -> Result<TcpStream> {
        let connect = |address: IpAddr| {
            let socket = TcpStream::from(self.socket(address.is_ipv6())?);
            // A server that accepts nothing would otherwise keep the caller for minutes.
            let _ = socket.set_write_timeout(Some(CONNECT_TIMEOUT));
            let connected = rustix::net::connect(&socket, &SocketAddr::new(address, port));
            connected.cannot_with(|| format!("connect to port {port} in the sandbox"))?;
            let _ = socket.set_write_timeout(None);
            let _ = socket.set_nodelay(true);
            Ok(socket)
        };
        connect(Ipv4Addr::LOCALHOST.into())
            .or_else(|error: Error| connect(Ipv6Addr::LOCALHOST.into()).map_err(|_| error))
    }

    /// Describes the process with a `tcp` or `udp` socket on this port. The text is untrusted.
    fn process_at(&self, protocol: &str, port: u16) -> Option<String>;

    /// Returns a descriptor that becomes readable once everything inside has ended.
    fn ended(&self) -> BorrowedFd<'_>;

    /// Asks every process to end.
    fn terminate(&self);

    /// Kills every process, and returns once none of them can write another byte.
    fn kill(&self);
}

/// Keeps a sandbox's processes paused until it is dropped.
pub struct Frozen<'a> {
    _guard: Box<dyn Guard + 'a>,
}

/// Any value at all. It is kept only to be dropped.
trait Guard {}

impl<T> Guard for T {}

impl<'a> Frozen<'a> {
    /// Wraps a value that resumes the processes when it is dropped.
    pub fn new(guard: impl Sized + 'a) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

/// Which limits the kernel enforces exactly.
#[derive(Clone, Copy, Debug)]
pub struct Enforcement {
    /// Whether memory is limited by the kernel. Otherwise it is only watched.
    pub memory: bool,
    /// Whether the CPU limit is exact. Otherwise it is rounded up to whole CPUs.
    pub cpus: bool,
}

impl Enforcement {
    /// Says how each limit is kept, in the words of the log and of `explain`.
    pub fn describe(self) -> BTreeMap<Limit, String> {
        let each = [
            (Limit::Memory, if self.memory { "enforced" } else { "watched" }),
            (Limit::Cpus, if self.cpus { "enforced" } else { "rounded up" }),
            (Limit::Processes, "enforced"),
            (Limit::Disk, "watched"),
            (Limit::Time, "enforced"),
        ];
        each.into_iter().map(|(limit, how)| (limit, how.to_owned())).collect()
    }
}
