//! The gateway of a running sandbox, the ports that it listens on, and the part of the policy that
//! can change meanwhile.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
};

use common::{Context, Error, Result};
use gateway::{Gateway, Listener, Purpose, Settings};
use policy::{Config, Policy, PublishedPort as PortToPublish};
use runtime::Instance;

use crate::{host::mounted::bind_inside, protocol::PublishedPort, remote::Remote};

const LOOPBACK: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST);
const EVERY_ADDRESS: (Ipv4Addr, Ipv6Addr) = (Ipv4Addr::UNSPECIFIED, Ipv6Addr::UNSPECIFIED);

/// A sandbox's network, as the supervisor runs it.
pub(super) struct Network {
    pub gateway: Gateway,
    policy: Policy,
    fixed: FixedPorts,
    open_ports: OpenPorts,
    /// Set if the sandbox's sockets are on another machine.
    remote: Option<Arc<Remote>>,
}

/// The ports of registries and git remotes, which no rule changes.
pub(super) struct FixedPorts {
    /// Whether nftables leads every port of other machines to the gateway. If not, each such port
    /// needs a listener of its own.
    pub is_redirected: bool,
    /// The ports on the host's loopback.
    pub on_loopback: Vec<u16>,
    /// The ports on other machines.
    pub elsewhere: Vec<u16>,
}

/// The ports that the gateway listens on inside.
#[derive(Clone, Default)]
struct OpenPorts {
    on_loopback: BTreeSet<u16>,
    on_every_address: BTreeSet<u16>,
}

/// Returns the part of a policy that the gateway judges by.
pub(super) fn gateway_settings(policy: &Policy) -> Settings {
    Settings {
        rules: policy.rules(),
        git: policy.git.clone(),
        github: policy.github.clone(),
        packages: policy.packages.clone(),
        ask_timeout: policy.ask_timeout(),
    }
}

impl Network {
    /// Listens on every port that the policy needs. Also returns those that it published.
    pub(super) fn open(
        gateway: Gateway,
        policy: Policy,
        fixed: FixedPorts,
        instance: &dyn Instance,
        remote: Option<Arc<Remote>>,
    ) -> Result<(Self, Vec<PublishedPort>)> {
        let mut network = Self { gateway, policy, fixed, open_ports: OpenPorts::default(), remote };
        for listener in network.remote.iter().flat_map(|remote| remote.listeners()) {
            network.gateway.serve(listener)?;
        }
        let (open_ports, listeners) = network.listen(&network.policy, &[], instance)?;
        network.open_ports = open_ports;
        let published = network.serve(listeners)?;
        Ok((network, published))
    }

    /// Adds a layer to the policy, and returns the ports that this published. `log` is called
    /// before anything takes effect. If that fails, or a port cannot be opened, nothing has changed.
    pub(super) fn widen(
        &mut self,
        layer: Config,
        instance: &dyn Instance,
        log: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<PublishedPort>> {
        self.policy.check_bounds(&layer)?;
        let mut policy = self.policy.clone();
        policy.add("allow", layer);
        let (open_ports, listeners) =
            self.listen(&policy, &self.policy.network.publish, instance)?;
        log()?;
        self.gateway.update_settings(gateway_settings(&policy));
        self.policy = policy;
        self.open_ports = open_ports;
        self.serve(listeners)
    }

    /// Hands listeners to the gateway, and returns the ports of those that publish one.
    fn serve(&self, listeners: Vec<Listener>) -> Result<Vec<PublishedPort>> {
        let mut published = Vec::new();
        for listener in listeners {
            if let Listener::Publish(socket, inside) = &listener {
                let host = socket.local_addr().cannot("find the published port")?.port();
                published.push(PublishedPort { host, inside: *inside });
            }
            self.gateway.serve(listener)?;
        }
        Ok(published)
    }

    /// Makes the listeners that `policy` needs and that do not exist yet. Returns them, with all the
    /// ports that will be open once they are served.
    fn listen(
        &self,
        policy: &Policy,
        already_published: &[PortToPublish],
        instance: &dyn Instance,
    ) -> Result<(OpenPorts, Vec<Listener>)> {
        check_published_ports(policy)?;
        let mut listeners = Vec::new();
        for publish in &policy.network.publish {
            if !already_published.contains(publish) {
                listeners.push(listen_on_host(publish)?);
            }
        }

        let rules = policy.rules();
        let mut open = self.open_ports.clone();
        // These come first, so that a port that is judged stays so, whatever `reach` says.
        for port in rules.local_ports().into_iter().chain(self.fixed.on_loopback.iter().copied()) {
            if open.on_loopback.insert(port) {
                listeners.extend(self.listen_on_loopback(port, Purpose::Local(port), instance)?);
            }
        }
        for port in policy.network.reach.iter().map(|port| port.get()) {
            if open.on_loopback.insert(port) {
                listeners.extend(self.listen_on_loopback(port, Purpose::Reach(port), instance)?);
            }
        }
        if !self.fixed.is_redirected {
            for port in rules.ports().into_iter().chain(self.fixed.elsewhere.iter().copied()) {
                if open.on_every_address.insert(port) {
                    listeners.extend(self.listen_inside(
                        EVERY_ADDRESS,
                        port,
                        Purpose::Outgoing,
                        instance,
                    )?);
                }
            }
        }
        Ok((open, listeners))
    }

    fn listen_on_loopback(
        &self,
        port: u16,
        purpose: Purpose,
        instance: &dyn Instance,
    ) -> Result<Vec<Listener>> {
        let listeners = self.listen_inside(LOOPBACK, port, purpose, instance)?;
        instance.expose(port)?;
        Ok(listeners)
    }

    /// Listens on a port inside the sandbox, for IPv4 and, if the kernel has it, for IPv6.
    fn listen_inside(
        &self,
        (ipv4, ipv6): (Ipv4Addr, Ipv6Addr),
        port: u16,
        purpose: Purpose,
        instance: &dyn Instance,
    ) -> Result<Vec<Listener>> {
        if common::walls::is_disabled("network") {
            return Ok(Vec::new());
        }
        let mut listeners = vec![self.listen_at((ipv4, port).into(), purpose, instance)?];
        listeners.extend(self.listen_at((ipv6, port).into(), purpose, instance).ok());
        Ok(listeners)
    }

    fn listen_at(
        &self,
        address: SocketAddr,
        purpose: Purpose,
        instance: &dyn Instance,
    ) -> Result<Listener> {
        // With no redirect, one port may have a listener for every address and one for loopback.
        let shares_port = !self.fixed.is_redirected;
        if let Some(remote) = &self.remote {
            return Ok(Listener::Carried(remote.listen(address, shares_port)?, purpose));
        }
        let socket = bind_inside(instance, address, shares_port)?;
        Ok(match purpose {
            Purpose::Local(_) => Listener::Local(socket),
            Purpose::Reach(_) => Listener::Reach(socket),
            Purpose::Outgoing | Purpose::Dns => Listener::Port(socket),
        })
    }
}

fn check_published_ports(policy: &Policy) -> Result<()> {
    let network = &policy.network;
    match network.publish.iter().find(|publish| network.reach.contains(&publish.inside)) {
        Some(both) => {
            Err(Error::new(format!("port {} is both published and reached", both.inside))
                .hint("`publish` is for a server inside and `reach` for one on the host; keep one"))
        }
        None => Ok(()),
    }
}

fn listen_on_host(PortToPublish { host, inside }: &PortToPublish) -> Result<Listener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *host)).map_err(|error| {
        Error::os(format!("publish on port {host} of the host"), error)
            .hint(format!("choose another port, or any free one with `--publish 0:{inside}`"))
    })?;
    Ok(Listener::Publish(listener, inside.get()))
}
