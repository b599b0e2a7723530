//! Opens the listeners for `publish` and `reach`.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
};

use common::{Context, Error, Result};
use jail::Jail;
use policy::Policy;

/// Listeners on the host's loopback, each with the port inside that it leads to.
pub(super) fn publish(policy: &Policy) -> Result<Vec<(TcpListener, u16)>> {
    let open = |publish: &policy::Publish| {
        if policy.reach.contains(&publish.inside) {
            return Err(Error::new(format!(
                "port {} is both published and reached",
                publish.inside
            ))
            .hint("`publish` is for a server inside and `reach` for one on the host; keep one"));
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, publish.host)).map_err(|error| {
            Error::os(format!("publish on port {} of the host", publish.host), error).hint(format!(
                "choose another port, or any free one with `--publish 0:{}`",
                publish.inside
            ))
        })?;
        Ok((listener, publish.inside.get()))
    };
    policy.publish.iter().map(open).collect()
}

/// Listeners on the sandbox's loopback.
pub(super) fn reach(policy: &Policy, jail: &Jail) -> Result<Vec<TcpListener>> {
    let listen = |address: IpAddr, port: u16| -> Result<TcpListener> {
        let socket = jail.socket(address.is_ipv6())?;
        let bind = || -> io::Result<()> {
            rustix::net::bind(&socket, &SocketAddr::new(address, port))?;
            Ok(rustix::net::listen(&socket, 1024)?)
        };
        bind().cannot_with(|| format!("listen on port {port} in the sandbox"))?;
        Ok(socket.into())
    };
    let mut listeners = Vec::new();
    for port in &policy.reach {
        listeners.push(listen(Ipv4Addr::LOCALHOST.into(), port.get())?);
        // The kernel may have no IPv6.
        listeners.extend(listen(Ipv6Addr::LOCALHOST.into(), port.get()));
    }
    Ok(listeners)
}
