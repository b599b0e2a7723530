//! Carries the sandbox's connections and look-ups to the near side, which judges them. Nothing leaves
//! from this machine.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket},
    os::unix::net::UnixStream,
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    net::sockopt,
};
use std::os::fd::AsFd;

use crate::remote::{
    copy::{Flag, copy_until},
    link::{Link, Patience},
    messages::{Arrival, Socket},
};

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_PACKET_BYTES: usize = 4096;
/// Beyond this many unanswered look-ups, the oldest is forgotten.
const MAX_WAITING_QUERIES: usize = 256;

/// Opens a stream for each connection to a listener, until `stop` is raised.
pub(super) fn carry_connections(listener: &TcpListener, socket: Socket, link: &Link, stop: &Flag) {
    let _ = listener.set_nonblocking(true);
    while stop.wait_for(listener, PollFlags::IN) {
        let Ok((client, origin)) = listener.accept() else {
            // Most likely there are no descriptors left, so wait for some to close.
            thread::sleep(ACCEPT_RETRY_DELAY);
            continue;
        };
        let _ = client.set_nodelay(true);
        if let Ok(destination) = destination_of(&client, socket) {
            let arrival = Arrival { socket, client_port: origin.port(), destination };
            let _ = link.carry(client.into(), &arrival, Patience::Unlimited);
        }
    }
}

fn destination_of(client: &TcpStream, socket: Socket) -> io::Result<SocketAddr> {
    Ok(match (socket, client.local_addr()?) {
        (Socket::Redirected, SocketAddr::V4(_)) => sockopt::ip_original_dst(client)?.into(),
        (Socket::Redirected, SocketAddr::V6(_)) => sockopt::ipv6_original_dst(client)?.into(),
        (_, address) => address,
    })
}

/// Opens a stream for each query, and sends back its answer, until `stop` is raised.
pub(super) fn carry_queries(socket: &UdpSocket, link: &Link, stop: &Flag) {
    let _ = socket.set_nonblocking(true);
    let mut waiting = Vec::<(UnixStream, SocketAddr)>::new();
    let mut packet = [0; MAX_PACKET_BYTES];
    loop {
        let sources = [stop.as_fd(), socket.as_fd()].into_iter();
        let sources = sources.chain(waiting.iter().map(|(stream, _)| stream.as_fd()));
        let mut polled: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let _ = poll(&mut polled, None);

        // Answers come before new queries, so that a flood of those starves none.
        let is_ready = |fd: &PollFd<'_>| !fd.revents().is_empty();
        if is_ready(&polled[0]) {
            return;
        } else if let Some(position) = polled[2..].iter().position(is_ready) {
            let (mut stream, client) = waiting.remove(position);
            if let Ok(length @ 1..) = stream.read(&mut packet) {
                let _ = socket.send_to(&packet[..length], client);
            }
        } else if let Ok((length, client)) = socket.recv_from(&mut packet)
            // A resolver asks again, so queries need not pile up while there is no wire.
            && link.is_up()
            && let Ok(stream) = send_query(&packet[..length], client, link)
        {
            waiting.push((stream, client));
            waiting.drain(..waiting.len().saturating_sub(MAX_WAITING_QUERIES));
        }
    }
}

fn send_query(query: &[u8], client: SocketAddr, link: &Link) -> io::Result<UnixStream> {
    let arrival = Arrival { socket: Socket::Dns, client_port: client.port(), destination: client };
    let mut stream = link.open(&arrival, Patience::Limited)?;
    stream.write_all(query)?;
    stream.shutdown(Shutdown::Write)?;
    Ok(stream)
}

/// Joins a stream to a connection inside, until both directions have ended or `stop` is raised.
pub(super) fn join(stream: &UnixStream, inside: &TcpStream, stop: &Flag) {
    thread::scope(|scope| {
        scope.spawn(|| copy_until(stop, stream, inside));
        copy_until(stop, inside, stream);
    });
}
