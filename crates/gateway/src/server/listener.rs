//! The kinds of socket that the gateway serves, and the loop that accepts connections on them.

use std::{
    io,
    net::{self, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use rustix::net::sockopt;
use tokio::{
    net::{TcpListener, TcpStream, UdpSocket},
    sync::Semaphore,
};

use super::{
    carried::{self, Arrival, Arrivals},
    connection, dns, forward,
    state::Server,
};

/// The most connections that one listener serves at once. Further ones wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 1024;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(20);

/// A socket for the gateway to serve. All but `Publish` are in the sandbox's network.
pub enum Listener {
    /// The sandbox's name server.
    Dns(net::UdpSocket),
    /// The socket to which nftables redirects every outgoing connection.
    Redirected(net::TcpListener),
    /// One port of every address, for a kernel without nftables.
    Port(net::TcpListener),
    /// A loopback port that leads, unchecked, to the same port of the host's loopback.
    Reach(net::TcpListener),
    /// A loopback port that leads to the same port of the host's, and whose requests are judged.
    Local(net::TcpListener),
    /// A port on the host that leads to the given port in the sandbox.
    Publish(net::TcpListener, u16),
    /// What is carried here from a socket of a sandbox on another machine.
    Carried(Arrivals, Purpose),
}

/// What a socket in the sandbox's network is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Name look-ups.
    Dns,
    /// Connections to other machines.
    Outgoing,
    /// The same as [`Listener::Reach`], on this port.
    Reach(u16),
    /// The same as [`Listener::Local`], on this port.
    Local(u16),
}

impl Listener {
    /// Spawns the task that serves the socket. The gateway's runtime must have been entered.
    pub(super) fn start(self, server: Arc<Server>) -> io::Result<()> {
        match self {
            Self::Dns(socket) => {
                socket.set_nonblocking(true)?;
                tokio::spawn(dns::serve(UdpSocket::from_std(socket)?, server));
                Ok(())
            }
            Self::Redirected(listener) => accept(listener, move |client| {
                let destination = original_destination(&client);
                let client_port = port_of_peer(&client);
                serve_unless_loopback(client, client_port, destination, server.clone())
            }),
            Self::Port(listener) => accept(listener, move |client| {
                let destination = client.local_addr();
                let client_port = port_of_peer(&client);
                serve_unless_loopback(client, client_port, destination, server.clone())
            }),
            Self::Reach(listener) => {
                let port = listener.local_addr()?.port();
                accept(listener, move |client| forward::to_host(client, port, server.clone()))
            }
            Self::Local(listener) => {
                let destination = (Ipv4Addr::LOCALHOST, listener.local_addr()?.port()).into();
                accept(listener, move |client| {
                    let client_port = port_of_peer(&client);
                    connection::serve(client, client_port, destination, server.clone())
                })
            }
            Self::Publish(listener, port) => accept(listener, move |visitor| {
                forward::to_sandbox(visitor, port, server.context.clone())
            }),
            Self::Carried(mut arrivals, purpose) => {
                let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
                tokio::spawn(async move {
                    while let Ok(permit) = connections.clone().acquire_owned().await
                        && let Some(arrival) = arrivals.next().await
                    {
                        let serving = serve_carried(arrival, purpose, server.clone());
                        tokio::spawn(async move {
                            serving.await;
                            drop(permit);
                        });
                    }
                });
                Ok(())
            }
        }
    }
}

/// Only the `purpose` can lead to the host's loopback, and never what the other machine states.
async fn serve_carried(arrival: Arrival, purpose: Purpose, server: Arc<Server>) {
    let Arrival { stream, client_port, destination } = arrival;
    let Ok(client) = carried::as_tcp(stream) else { return };
    match purpose {
        Purpose::Dns => dns::serve_carried(client, client_port, &server).await,
        Purpose::Outgoing => {
            serve_unless_loopback(client, client_port, Ok(destination), server).await
        }
        Purpose::Reach(port) => forward::to_host(client, port, server).await,
        Purpose::Local(port) => {
            connection::serve(client, client_port, (Ipv4Addr::LOCALHOST, port).into(), server).await
        }
    }
}

fn port_of_peer(client: &TcpStream) -> u16 {
    client.peer_addr().map_or(0, |address| address.port())
}

/// Spawns a task that accepts connections, and runs `serve` for each in a task of its own.
fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: net::TcpListener,
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    tokio::spawn(async move {
        while let Ok(permit) = connections.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely there are no descriptors left, so wait for some to close.
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let serving = serve(stream);
            tokio::spawn(async move {
                serving.await;
                drop(permit);
            });
        }
    });
    Ok(())
}

/// Returns where a client meant to go, before nftables redirected it.
fn original_destination(client: &TcpStream) -> io::Result<SocketAddr> {
    Ok(match client.local_addr()? {
        SocketAddr::V4(_) => sockopt::ip_original_dst(client)?.into(),
        SocketAddr::V6(_) => sockopt::ipv6_original_dst(client)?.into(),
    })
}

/// A client that dials the sandbox's own loopback does not mean to leave, and is hung up on.
async fn serve_unless_loopback(
    client: TcpStream,
    client_port: u16,
    destination: io::Result<SocketAddr>,
    server: Arc<Server>,
) {
    if let Ok(destination) = destination
        && !destination.ip().to_canonical().is_loopback()
    {
        connection::serve(client, client_port, destination, server).await;
    }
}
