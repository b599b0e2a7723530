//! Sets up a network that has only loopback, and in which every other address leads to the gateway.
//!
//! None of this is a wall: the namespace has no link out. It makes ordinary clients find the gateway.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket},
    os::fd::OwnedFd,
};

use common::{Context, Result, walls::is_disabled};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::{
    netlink::{Batch, CREATE},
    nftables::{self, DNS_PORT},
};

/// The address at which look-ups are answered. Resolvers also fall back to it with no config.
pub const DNS_ADDRESS: Ipv4Addr = Ipv4Addr::LOCALHOST;
/// The sandbox's own address. With none but 127.0.0.1, `getaddrinfo(AI_ADDRCONFIG)` would take IPv4
/// to be absent.
pub const SANDBOX_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// This is the port of tcpmux, which no server inside will want.
const GATEWAY_PORT: u16 = 1;
const LISTEN_BACKLOG: i32 = 4096;
/// The interface index of `lo`.
pub(crate) const LOOPBACK_INDEX: [u8; 4] = 1_u32.to_ne_bytes();

/// Sets up the namespace. Returns the DNS socket, followed by the gateway's TCP listeners. Without
/// nftables there are no listeners.
pub(super) fn set_up() -> Result<Vec<OwnedFd>> {
    if is_disabled("network") {
        let unused = UdpSocket::bind((DNS_ADDRESS, 0)).cannot("listen")?;
        return Ok(vec![unused.into()]);
    }
    route_ipv4().cannot("set up the sandbox's network")?;
    let has_ipv6 = route_ipv6().is_ok();
    let is_redirected = !is_disabled("nftables") && redirect_to_gateway().is_ok();
    // Servers inside may listen on any port. Where /proc/sys is read-only, only on those from 1024.
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");

    let dns = UdpSocket::bind((DNS_ADDRESS, DNS_PORT)).cannot("listen in the sandbox")?;
    let mut sockets = vec![OwnedFd::from(dns)];
    if is_redirected {
        sockets.extend(bind_gateway_listeners(has_ipv6).cannot("listen in the sandbox")?);
    }
    Ok(sockets)
}

/// Lets the group `gid` use `ping`, whose sockets need no privilege. The group must be mapped.
pub(super) fn allow_ping(gid: u32) {
    // Where /proc/sys is read-only, the sandbox does without.
    let _ = std::fs::write("/proc/sys/net/ipv4/ping_group_range", format!("{gid} {gid}"));
}

fn bind_gateway_listeners(has_ipv6: bool) -> io::Result<Vec<OwnedFd>> {
    let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, GATEWAY_PORT))?.into()];
    if has_ipv6 {
        listeners.push(TcpListener::bind((Ipv6Addr::LOCALHOST, GATEWAY_PORT))?.into());
    }
    for listener in &listeners {
        net::listen(listener, LISTEN_BACKLOG)?;
    }
    Ok(listeners)
}

/// Sends connections and look-ups for other machines to the gateway's sockets.
pub(super) fn redirect_to_gateway() -> io::Result<()> {
    nftables::install_redirects(SANDBOX_ADDRESS, GATEWAY_PORT)
}

/// Creates a TCP socket in this network namespace.
pub(super) fn tcp_socket(ipv6: bool) -> io::Result<OwnedFd> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    Ok(net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

/// Brings loopback up, and makes every IPv4 address a local one.
pub(crate) fn route_ipv4() -> io::Result<()> {
    let mut batch = Batch::default();
    set_link_up(&mut batch, LOOPBACK_INDEX);
    add_address(&mut batch, LOOPBACK_INDEX, SANDBOX_ADDRESS.into(), 32);
    add_local_default_route(&mut batch, libc::AF_INET, &SANDBOX_ADDRESS.octets());
    batch.send(None)
}

/// Makes every IPv6 address a local one. Names inside resolve only to IPv4, so this serves the
/// rules that name an IPv6 address.
fn route_ipv6() -> io::Result<()> {
    let mut batch = Batch::default();
    add_local_default_route(&mut batch, libc::AF_INET6, &Ipv6Addr::LOCALHOST.octets());
    batch.send(None)
}

/// Does what `ip route add local default dev lo src SOURCE` does.
fn add_local_default_route(batch: &mut Batch, family: i32, source: &[u8]) {
    // These are the parts of an `rtmsg`. A prefix length of 0 matches every address.
    let any_address = [family as u8, 0, 0, 0];
    let kind = [libc::RT_TABLE_MAIN, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
    let no_flags = [0; 4];
    let route = [any_address, kind, no_flags].concat();
    batch.message(libc::RTM_NEWROUTE, CREATE, &route, |attributes| {
        attributes.bytes(libc::RTA_OIF, &LOOPBACK_INDEX);
        attributes.bytes(libc::RTA_PREFSRC, source);
    });
}

/// Does what `ip link set INTERFACE up` does.
pub(crate) fn set_link_up(batch: &mut Batch, index: [u8; 4]) {
    // An `ifinfomsg` is a family and type, an index, flags, and their mask.
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    batch.message(libc::RTM_NEWLINK, 0, &[[0; 4], index, up, up].concat(), |_| {});
}

/// Does what `ip address add ADDRESS/PREFIX_LENGTH dev INTERFACE` does.
pub(crate) fn add_address(batch: &mut Batch, index: [u8; 4], address: IpAddr, prefix_length: u8) {
    let (family, octets) = family_and_octets(address);
    // Nothing else is on the link, so there is no need to wait for a duplicate to speak up.
    let flags = libc::IFA_F_NODAD as u8;
    // An `ifaddrmsg` is a family, a prefix length, flags, a scope and an index.
    let header = [[family, prefix_length, flags, libc::RT_SCOPE_UNIVERSE], index].concat();
    batch.message(libc::RTM_NEWADDR, CREATE, &header, |attributes| {
        attributes.bytes(libc::IFA_LOCAL, &octets);
    });
}

/// Returns an address as netlink wants it.
pub(crate) fn family_and_octets(address: IpAddr) -> (u8, Vec<u8>) {
    match address {
        IpAddr::V4(address) => (libc::AF_INET as u8, address.octets().into()),
        IpAddr::V6(address) => (libc::AF_INET6 as u8, address.octets().into()),
    }
}
