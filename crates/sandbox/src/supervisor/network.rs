//! The gateway of a sandbox that is up, and the part of its policy that can change meanwhile.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use common::{Context, Error, Result};
use gateway::{Entrance, Gateway, Settings};
use jail::Jail;
use policy::{Config, NetworkConfig, Policy, Publish};

pub(super) struct Network {
    pub gateway: Gateway,
    policy: Policy,
}

pub(super) fn settings_of(policy: &Policy) -> Settings {
    Settings {
        rules: policy.rules(),
        git: policy.git.clone(),
        packages: policy.packages.clone(),
        ask_timeout: policy.ask_timeout(),
    }
}

impl Network {
    /// Also returns the published ports: the host's, and the one inside.
    pub(super) fn open(
        gateway: Gateway,
        policy: Policy,
        jail: &Jail,
    ) -> Result<(Self, Vec<(u16, u16)>)> {
        let network = Self { gateway, policy };
        let published = network.serve(listen(None, &network.policy, jail)?)?;
        Ok((network, published))
    }

    /// By the same steps as at the start. If it fails, nothing has changed.
    pub(super) fn widen(
        &mut self,
        layer: Config,
        jail: &Jail,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<(u16, u16)>> {
        let mut policy = self.policy.clone();
        policy.add("allow", layer);
        let entrances = listen(Some(&self.policy), &policy, jail)?;
        record()?;
        self.gateway.change(settings_of(&policy));
        self.policy = policy;
        self.serve(entrances)
    }

    fn serve(&self, entrances: Vec<Entrance>) -> Result<Vec<(u16, u16)>> {
        let mut published = Vec::new();
        for entrance in entrances {
            if let Entrance::Publish(listener, inside) = &entrance {
                published.push((
                    listener.local_addr().cannot("find the published port")?.port(),
                    *inside,
                ));
            }
            self.gateway.serve(entrance)?;
        }
        Ok(published)
    }
}

fn listen(earlier: Option<&Policy>, policy: &Policy, jail: &Jail) -> Result<Vec<Entrance>> {
    let (nothing, now) = (NetworkConfig::default(), &policy.network);
    let before = earlier.map_or(&nothing, |policy| &policy.network);
    if let Some(both) = now.publish.iter().find(|publish| now.reach.contains(&publish.inside)) {
        return Err(Error::new(format!("port {} is both published and reached", both.inside))
            .hint("`publish` is for a server inside and `reach` for one on the host; keep one"));
    }
    let mut entrances = now
        .publish
        .iter()
        .filter(|publish| !before.publish.contains(publish))
        .map(publish)
        .collect::<Result<Vec<_>>>()?;
    let (was_local, local) = (
        earlier.map(|policy| policy.rules().local_ports()).unwrap_or_default(),
        policy.rules().local_ports(),
    );
    // A port that is judged stays so, whatever `reach` says.
    let reached = now
        .reach
        .iter()
        .filter(|port| !before.reach.contains(port))
        .map(|port| port.get())
        .filter(|port| !local.contains(port));
    for port in reached.chain(local.difference(&was_local).copied()) {
        let entrance = if local.contains(&port) { Entrance::Local } else { Entrance::Reach };
        entrances.push(entrance(listen_inside(Ipv4Addr::LOCALHOST.into(), port, jail)?));
        // The kernel may have no IPv6.
        entrances.extend(listen_inside(Ipv6Addr::LOCALHOST.into(), port, jail).map(entrance));
    }
    Ok(entrances)
}

fn publish(Publish { host, inside }: &Publish) -> Result<Entrance> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *host)).map_err(|error| {
        Error::os(format!("publish on port {host} of the host"), error)
            .hint(format!("choose another port, or any free one with `--publish 0:{inside}`"))
    })?;
    Ok(Entrance::Publish(listener, inside.get()))
}

fn listen_inside(address: IpAddr, port: u16, jail: &Jail) -> Result<TcpListener> {
    let socket = jail.socket(address.is_ipv6())?;
    let bound = rustix::net::bind(&socket, &SocketAddr::new(address, port))
        .and_then(|()| rustix::net::listen(&socket, 1024));
    bound.cannot_with(|| format!("listen on port {port} in the sandbox"))?;
    Ok(socket.into())
}
