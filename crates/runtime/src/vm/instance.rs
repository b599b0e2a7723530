//! A guest that has booted, and the jail that holds it.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
};

use audit::{Obstacle, ObstacleKind};
use common::{Context, Error, Result};
use jail::{Command, Guest};
use rustix::net;

use super::{plan::VmParts, scripts};
use crate::{
    interface::{Denial, Frozen, Instance},
    native::{RunningJail, add_to_path, logged_limit},
};

/// A virtual machine that is ready to run commands.
pub(super) struct RunningVm {
    pub guest: Guest,
    pub jail: RunningJail,
    pub on_denial: Arc<dyn Fn(Denial) + Send + Sync>,
    pub _parts: Arc<VmParts>,
}

impl RunningVm {
    /// Returns two TCP sockets of the jail's network that are connected to each other.
    fn socket_pair(&self) -> Result<(TcpStream, TcpStream)> {
        let listener = TcpListener::from(self.jail.socket(false)?);
        let client = TcpStream::from(self.jail.socket(false)?);
        let connect = || -> io::Result<TcpStream> {
            net::bind(&listener, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
            net::listen(&listener, 1)?;
            net::connect(&client, &listener.local_addr()?)?;
            let (server, peer) = listener.accept()?;
            // The guest can reach this port too, and may have come first.
            if peer != client.local_addr()? {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            Ok(server)
        };
        let server = connect().cannot("create a connection")?;
        Ok((client, server))
    }
}

impl Instance for RunningVm {
    fn limitation(&self) -> Option<Error> {
        self.jail.limitation()
    }

    fn exec(&self, mut command: Command, console: BorrowedFd<'_>) -> Result<()> {
        self.jail.adapt_command(&mut command);
        add_to_path(&mut command, &scripts::folder_inside());
        self.guest.start_command(command, console)
    }

    fn set_command_count(&self, count: usize) {
        self.jail.set_command_count(count);
    }

    fn explain_failure(&self) {
        self.jail.explain_failure();
        let Some(limits) = self.guest.exceeded_limits() else {
            let reason = "it has crashed, been shut down or stopped answering";
            let obstacle = Obstacle::new(ObstacleKind::SystemCall, "the virtual machine", reason);
            return (self.on_denial)(Denial::Other(obstacle));
        };
        for limit in limits {
            (self.on_denial)(Denial::Limit(logged_limit(limit)));
        }
    }

    fn freeze(&self) -> Frozen<'_> {
        // A guest that does not stop its processes is stopped whole, from outside.
        self.guest.freeze().map_or_else(|| self.jail.freeze(), Frozen::new)
    }

    fn root(&self) -> Option<BorrowedFd<'_>> {
        self.jail.root()
    }

    fn socket(&self, ipv6: bool) -> Result<OwnedFd> {
        self.jail.socket(ipv6)
    }

    fn expose(&self, port: u16) -> Result<()> {
        self.guest.expose(port)
    }

    fn connect(&self, port: u16) -> Result<TcpStream> {
        let (ours, guests) = self.socket_pair()?;
        let connected = self.guest.connect(port, guests.as_fd());
        connected.cannot_with(|| format!("connect to port {port} in the sandbox"))?;
        Ok(ours)
    }

    fn process_at(&self, _: &str, _: u16) -> Option<String> {
        // Every connection is QEMU's.
        None
    }

    fn ended(&self) -> BorrowedFd<'_> {
        self.jail.ended()
    }

    fn terminate(&self) {
        self.guest.terminate();
    }

    fn kill(&self) {
        self.guest.stop();
        self.jail.kill();
    }
}
