//! Ports of this machine that no sandbox may reach, whatever its rules say.
//!
//! A program reserves a port by holding an abstract socket that is named after it. Such a name is
//! shared by exactly those processes that share the port, and it goes when its holder does.

use std::{
    io,
    net::IpAddr,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
};

use policy::Refusal;

/// Keeps every sandbox of this machine from one of its TCP ports, until this is dropped.
pub struct ReservedPort {
    _name: UnixDatagram,
}

impl ReservedPort {
    /// Reserves `port` on all of this machine's addresses. Fails if it is reserved already.
    pub fn new(port: u16) -> io::Result<Self> {
        Ok(Self { _name: UnixDatagram::bind_addr(&name_of(port)?)? })
    }
}

/// Fails if `address` leads to this machine, whose addresses are `own`, and `port` is reserved.
pub(super) fn check(address: IpAddr, port: u16, own: &[IpAddr]) -> Result<(), Refusal> {
    let address = address.to_canonical();
    let is_here = address.is_loopback() || address.is_unspecified() || own.contains(&address);
    if is_here && !is_free(port) {
        return Err(Refusal::new("`cofferdam serve` listens there, and no sandbox may reach it"));
    }
    Ok(())
}

/// Only the kernel's word that nobody holds the name counts as free.
fn is_free(port: u16) -> bool {
    let connect = || UnixDatagram::unbound()?.connect_addr(&name_of(port)?);
    connect().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

fn name_of(port: u16) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("cofferdam/reserved-port/{port}"))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_port_is_refused_on_every_address_of_this_machine_while_it_is_reserved() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let own = ["192.0.2.7".parse().unwrap()];
        let passes = |address: &str| check(address.parse().unwrap(), port, &own).is_ok();

        let reserved = ReservedPort::new(port).unwrap();
        for address in ["127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "::", "::ffff:192.0.2.7"] {
            assert!(!passes(address), "{address}");
        }
        assert!(passes("192.0.2.8"));
        assert!(ReservedPort::new(port).is_err());
        drop(reserved);
        assert!(passes("127.0.0.1"));
    }
}
