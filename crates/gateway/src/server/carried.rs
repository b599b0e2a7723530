//! Connections that a sandbox on another machine has made, and that were carried here.

use std::{
    io,
    net::SocketAddr,
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use tokio::{net::TcpStream, sync::mpsc};

/// This many connections may wait to be served. Further ones are closed.
const BACKLOG: usize = 1024;

/// One carried connection, or one name look-up. The other machine has stated all of this.
pub struct Arrival {
    /// The client's bytes. A look-up's stream ends after its one packet, and takes the reply.
    pub stream: UnixStream,
    /// The client's own port, in the sandbox.
    pub client_port: u16,
    /// Where the client meant to go.
    pub destination: SocketAddr,
}

/// Hands connections to the gateway, in place of one listening socket.
#[derive(Clone)]
pub struct Carrier(mpsc::Sender<Arrival>);

/// The gateway's end of a [`Carrier`].
pub struct Arrivals(mpsc::Receiver<Arrival>);

impl Carrier {
    /// Makes both ends.
    pub fn pair() -> (Self, Arrivals) {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        (Self(sender), Arrivals(receiver))
    }

    /// Hands over a connection, without waiting. It is closed if nobody serves the other end.
    pub fn deliver(&self, arrival: Arrival) {
        let _ = self.0.try_send(arrival);
    }
}

impl Arrivals {
    /// Waits for a connection. Returns `None` once the carrier has gone.
    pub(super) async fn next(&mut self) -> Option<Arrival> {
        self.0.recv().await
    }
}

/// Lets a Unix socket stand in for a TCP connection. Both are read, written and shut down by the same
/// calls. It has no addresses or TCP options, so nothing may depend on those.
pub(super) fn as_tcp(stream: UnixStream) -> io::Result<TcpStream> {
    stream.set_nonblocking(true)?;
    TcpStream::from_std(OwnedFd::from(stream).into())
}
