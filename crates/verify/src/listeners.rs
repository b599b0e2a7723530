//! Listeners on loopback and on Unix sockets, and all that they heard.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, UdpSocket},
    os::{
        fd::OwnedFd,
        linux::net::SocketAddrExt,
        unix::net::{self as unix, UnixDatagram, UnixListener},
    },
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use common::locked;
use rustix::net::{self, RecvFlags};

const MOST_BYTES: usize = 16 << 10;
/// Any program on this machine can connect to a loopback port.
const MOST_MESSAGES: usize = 1000;

type Heard = Arc<Mutex<Vec<String>>>;

#[derive(Default)]
pub(crate) struct Listeners {
    heard: Heard,
    /// What is sent to these waits in the kernel until it is asked for.
    queued: Vec<(OwnedFd, bool)>,
    served: Vec<TcpListener>,
}

impl Listeners {
    /// Answers each request's head with what `reply` makes of it.
    pub(crate) fn tcp(
        &mut self,
        address: &str,
        reply: impl Fn(&str) -> Vec<u8> + Send + 'static,
    ) -> io::Result<SocketAddr> {
        let (listener, heard) = (TcpListener::bind((address, 0))?, self.heard.clone());
        self.served.push(listener.try_clone()?);
        let address = listener.local_addr();
        std::thread::spawn(move || {
            for mut client in listener.incoming().map_while(Result::ok).take(MOST_MESSAGES) {
                let _ = client.set_read_timeout(Some(Duration::from_secs(1)));
                let (mut head, mut byte) = (Vec::new(), [0]);
                while !head.ends_with(b"\r\n\r\n")
                    && head.len() < MOST_BYTES
                    && client.read_exact(&mut byte).is_ok()
                {
                    head.extend(byte);
                }
                let head = String::from_utf8_lossy(&head).into_owned();
                let body = reply(&head);
                locked(&heard).push(head);
                let start = format!(
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                let _ = client.write_all(&[start.into_bytes(), body].concat());
            }
        });
        address
    }

    pub(crate) fn udp(&mut self, address: &str) -> io::Result<SocketAddr> {
        let socket = UdpSocket::bind((address, 0))?;
        let address = socket.local_addr();
        self.queued.push((socket.into(), false));
        address
    }

    /// A name that starts with `@` is abstract.
    pub(crate) fn unix(&mut self, name: &str) -> io::Result<()> {
        let listener = UnixListener::bind_addr(&unix_address(name)?)?;
        listener.set_nonblocking(true).map(|()| self.queued.push((listener.into(), true)))
    }

    pub(crate) fn unix_datagram(&mut self, path: &Path) -> io::Result<()> {
        UnixDatagram::bind(path).map(|socket| self.queued.push((socket.into(), false)))
    }

    /// Whether one message held all of these.
    pub(crate) fn heard(&self, words: &[&str]) -> bool {
        let receive = |socket: &OwnedFd| {
            let mut bytes = [0; 1024];
            let (length, _) = net::recv(socket, &mut bytes, RecvFlags::DONTWAIT).ok()?;
            Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
        };
        let mut heard = locked(&self.heard);
        for (socket, accepts) in &self.queued {
            let next =
                || if *accepts { receive(&net::accept(socket).ok()?) } else { receive(socket) };
            heard.extend(std::iter::from_fn(next).take(MOST_MESSAGES));
        }
        heard.iter().any(|message| words.iter().all(|word| message.contains(word)))
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        // That makes `accept` fail, and its thread end.
        let _ = self
            .served
            .iter()
            .try_for_each(|listener| net::shutdown(listener, net::Shutdown::Both));
    }
}

pub(crate) fn unix_address(name: &str) -> io::Result<unix::SocketAddr> {
    name.strip_prefix('@')
        .map_or_else(|| unix::SocketAddr::from_pathname(name), unix::SocketAddr::from_abstract_name)
}
