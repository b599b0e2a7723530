//! Sets up the guest's network, and joins ports of its loopback to the host's side.

use std::{
    fs,
    io::{self, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    os::{fd::OwnedFd, unix::net::UnixStream},
    thread,
};

use crate::{
    init::{
        netlink::{Batch, CREATE},
        network::{LOOPBACK_INDEX, SANDBOX_ADDRESS, add_address, family_and_octets, set_link_up},
    },
    vm::{
        copying::join_sockets,
        places::{IPV6_ADDRESS, IPV6_PREFIX_LENGTH, IPV6_ROUTER, PREFIX_LENGTH, ROUTER},
        protocol::DONE,
    },
};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Brings both interfaces up, and routes everything to QEMU.
pub(super) fn set_up() -> io::Result<()> {
    let index = fs::read_to_string("/sys/class/net/eth0/ifindex")?;
    let index = index.trim().parse::<u32>().map_err(io::Error::other)?.to_ne_bytes();
    let mut batch = Batch::default();
    set_link_up(&mut batch, LOOPBACK_INDEX);
    set_link_up(&mut batch, index);
    add_address(&mut batch, index, SANDBOX_ADDRESS.into(), PREFIX_LENGTH);
    add_default_route(&mut batch, ROUTER.into());
    batch.send(None)?;

    let mut batch = Batch::default();
    add_address(&mut batch, index, IPV6_ADDRESS.into(), IPV6_PREFIX_LENGTH);
    add_default_route(&mut batch, IPV6_ROUTER.into());
    // A kernel may have no IPv6.
    let _ = batch.send(None);

    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    fs::write("/proc/sys/net/ipv4/ping_group_range", format!("0 {}", i32::MAX))
}

/// Does what `ip route add default via ROUTER` does.
fn add_default_route(batch: &mut Batch, router: IpAddr) {
    let (family, octets) = family_and_octets(router);
    // These are the parts of an `rtmsg`.
    let any_address = [family, 0, 0, 0];
    let kind = [libc::RT_TABLE_MAIN, libc::RTPROT_BOOT, libc::RT_SCOPE_UNIVERSE, libc::RTN_UNICAST];
    let route = [any_address, kind, [0; 4]].concat();
    batch.message(libc::RTM_NEWROUTE, CREATE, &route, |attributes| {
        attributes.bytes(libc::RTA_GATEWAY, &octets);
    });
}

/// Joins `visitor` to the server on a port of loopback, and says so on `answer` if there is one.
pub(super) fn connect(port: u16, mut answer: &UnixStream, visitor: &UnixStream) -> io::Result<()> {
    let server = TcpStream::connect(&LOOPBACK.map(|address| SocketAddr::new(address, port))[..])?;
    answer.write_all(&[DONE])?;
    join_sockets(visitor, &as_plain_socket(server));
    Ok(())
}

/// Leads each connection to a port of loopback to the same port of the jail, for ever.
pub(super) fn expose(port: u16, mut answer: UnixStream) -> io::Result<()> {
    let [ipv4, ipv6] = LOOPBACK.map(|address| TcpListener::bind((address, port)));
    let ipv4 = ipv4?;
    answer.write_all(&[DONE])?;
    drop(answer);
    if let Ok(ipv6) = ipv6 {
        thread::Builder::new().spawn(move || lead_to_jail(&ipv6, port))?;
    }
    lead_to_jail(&ipv4, port);
    Ok(())
}

fn lead_to_jail(listener: &TcpListener, port: u16) {
    for client in listener.incoming().flatten() {
        let _ = thread::Builder::new().spawn(move || {
            if let Ok(server) = TcpStream::connect((ROUTER, port)) {
                join_sockets(&as_plain_socket(client), &as_plain_socket(server));
            }
        });
    }
}

/// Reading, writing and shutting down are the same calls for every kind of stream socket.
fn as_plain_socket(socket: TcpStream) -> UnixStream {
    let _ = socket.set_nodelay(true);
    OwnedFd::from(socket).into()
}
