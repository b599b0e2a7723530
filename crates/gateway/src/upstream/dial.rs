//! Opens a TCP connection to a granted host: resolves its name, checks each address, and dials only
//! an address that passed.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use audit::Event;
use policy::{Grant, Host, NetworkRules, Refusal, Rule};
use tokio::{net::TcpStream, task::JoinSet, time::timeout};

use super::{
    proxy::{Proxies, Proxy},
    requester::Requester,
    reserved_port,
};
use crate::failure::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The next address is tried this long after the one before, as in RFC 8305.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
/// The addresses on which a server on "localhost" may listen.
pub(crate) const LOOPBACK: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// What a connection will carry. That decides whether and how it goes through a proxy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Traffic {
    /// HTTP without TLS. A proxy is given whole requests.
    PlainHttp,
    /// TLS. A proxy is asked for a tunnel.
    Tls,
    /// Any other protocol. A proxy is asked for a tunnel, but only to a public address.
    Other,
}

/// An open TCP connection that leads to a server.
pub(crate) struct Dialled {
    /// The connection itself.
    pub stream: TcpStream,
    /// The proxy at the other end, if it takes whole HTTP requests. A tunnel does not count.
    pub(super) proxy: Option<Proxy>,
    /// The address that was dialled, for the log.
    address: String,
}

impl Dialled {
    fn direct(stream: TcpStream, address: IpAddr) -> Self {
        Self { stream, proxy: None, address: address.to_string() }
    }
}

/// Opens TCP connections under one requester's rules.
pub(crate) struct Dialer {
    requester: Arc<dyn Requester>,
    proxies: Proxies,
}

impl Dialer {
    /// Makes a dialer that goes through `proxies`.
    pub(super) fn new(requester: Arc<dyn Requester>, proxies: Proxies) -> Self {
        Self { requester, proxies }
    }

    /// Connects to the granted host and port, and logs the connection.
    pub(crate) async fn dial(&self, grant: &Grant, traffic: Traffic) -> Result<Dialled, Failure> {
        let Ok(dialled) = timeout(CONNECT_TIMEOUT, self.connect(grant, traffic)).await else {
            let seconds = CONNECT_TIMEOUT.as_secs();
            return Err(Failure::unreachable(format!("no answer in {seconds} seconds")));
        };
        let dialled = dialled?;
        let _ = dialled.stream.set_nodelay(true);
        self.requester.record(Event::Connected {
            host: grant.host.to_string(),
            port: grant.port,
            address: dialled.address.clone(),
        })?;
        Ok(dialled)
    }

    /// Connects to a port of the host's own loopback, which no proxy could reach. Also returns the
    /// address that answered. It is for the caller to log the connection.
    pub(crate) async fn dial_loopback(&self, port: u16) -> Result<(TcpStream, IpAddr), Failure> {
        let rules = self.requester.rules();
        rules.check_listed(&Host::Address(LOOPBACK[0]))?;
        for address in LOOPBACK {
            rules.check_deny_rules(&Host::Address(address), Some(port))?;
            reserved_port::check(address, port, &[])?;
        }
        connect_to_first(&LOOPBACK, port)
            .await
            .map_err(|_| Failure::unreachable("nothing on the host listens on that port"))
    }

    async fn connect(&self, grant: &Grant, traffic: Traffic) -> Result<Dialled, Failure> {
        if grant.host.is_loopback()
            && grant.is_named()
            && self.requester.is_local_server(&grant.host, grant.port)
        {
            let (stream, address) = self.dial_loopback(grant.port).await?;
            return Ok(Dialled::direct(stream, address));
        }

        let scheme = if traffic == Traffic::PlainHttp { "http" } else { "https" };
        let proxy = self.proxies.for_server(scheme, &grant.host, grant.port)?;
        let addresses = match resolve(&grant.host).await {
            Ok(addresses) => check_addresses(addresses, grant, &self.requester.rules())?,
            Err(_) if proxy.is_some() && grant.is_for_any_host() => {
                return Err(not_known_to_be_public(grant));
            }
            // Behind a proxy, the host often cannot resolve outside names at all.
            Err(_) if proxy.is_some() => CheckedAddresses::default(),
            Err(error) => {
                return Err(Failure::unreachable(format!("the host cannot resolve it: {error}")));
            }
        };

        // Outside a sandbox, a database client would ignore the proxy.
        let bypasses_proxy = traffic == Traffic::Other
            && addresses.allowed.iter().any(|address| !NetworkRules::is_public(*address));
        match proxy {
            Some(proxy) if grant.is_for_any_host() => {
                tunnel_to_address(&proxy, addresses, grant.port).await
            }
            Some(proxy) if !bypasses_proxy => {
                // The proxy picks among the name's addresses, so all of them must pass.
                if let Some(refusal) = addresses.first_refusal {
                    return Err(refusal.into());
                }
                connect_through(proxy, grant, traffic).await
            }
            _ => connect_directly(addresses, grant.port).await,
        }
    }
}

/// The addresses of a name, after the rules have judged each one.
#[derive(Default)]
struct CheckedAddresses {
    allowed: Vec<IpAddr>,
    first_refusal: Option<Refusal>,
}

impl CheckedAddresses {
    /// Returns the addresses that passed, or else why the first did not.
    fn into_allowed(self) -> Result<Vec<IpAddr>, Refusal> {
        match self.first_refusal {
            Some(refusal) if self.allowed.is_empty() => Err(refusal),
            _ => Ok(self.allowed),
        }
    }
}

async fn resolve(host: &Host) -> io::Result<Vec<IpAddr>> {
    match host {
        Host::Address(address) => Ok(vec![*address]),
        Host::Name(name) => {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(found.map(|address| address.ip()).collect())
        }
    }
}

fn check_addresses(
    addresses: Vec<IpAddr>,
    grant: &Grant,
    rules: &NetworkRules,
) -> Result<CheckedAddresses, Failure> {
    let interfaces = if_addrs::get_if_addrs().map_err(|error| {
        Failure::unreachable(format!("cannot list the host's own addresses: {error}"))
    })?;
    let own_addresses: Vec<_> = interfaces.iter().map(if_addrs::Interface::ip).collect();
    let mut checked = CheckedAddresses::default();
    for address in addresses {
        let verdict = reserved_port::check(address, grant.port, &own_addresses)
            .and_then(|()| rules.check_address(grant, address, &own_addresses));
        match verdict {
            Ok(()) => checked.allowed.push(address),
            Err(refusal) => {
                checked.first_refusal.get_or_insert(refusal);
            }
        }
    }
    Ok(checked)
}

async fn connect_through(
    proxy: Proxy,
    grant: &Grant,
    traffic: Traffic,
) -> Result<Dialled, Failure> {
    let mut stream = proxy.connect().await?;
    let address = format!("proxy {proxy}");
    if traffic == Traffic::PlainHttp {
        return Ok(Dialled { stream, proxy: Some(proxy), address });
    }
    proxy.open_tunnel(&mut stream, &grant.host, grant.port).await?;
    Ok(Dialled { stream, proxy: None, address })
}

/// Has a proxy connect to one of the very addresses that were checked. Given the name, it would look
/// that up again, and the name's owner could then answer with a private address.
async fn tunnel_to_address(
    proxy: &Proxy,
    addresses: CheckedAddresses,
    port: u16,
) -> Result<Dialled, Failure> {
    let mut allowed = addresses.into_allowed()?;
    // Many proxies have no route for IPv6.
    allowed.sort_by_key(IpAddr::is_ipv6);
    let mut last_failure = Failure::unreachable("it has no address");
    for address in allowed.into_iter().take(MAX_ADDRESSES) {
        let mut stream = proxy.connect().await?;
        match proxy.open_tunnel(&mut stream, &Host::Address(address), port).await {
            Ok(()) => {
                return Ok(Dialled { stream, proxy: None, address: format!("proxy {proxy}") });
            }
            Err(failure) => last_failure = failure,
        }
    }
    Err(last_failure)
}

fn not_known_to_be_public(grant: &Grant) -> Failure {
    let rule = Rule::exact(&grant.host, grant.port, None);
    Refusal::new("only the host's proxy could resolve it, so it is not known to be public")
        .with_list_entry("network.allow", &rule)
        .with_option(format!("--allow {rule}"))
        .into()
}

async fn connect_directly(addresses: CheckedAddresses, port: u16) -> Result<Dialled, Failure> {
    match connect_to_first(&addresses.into_allowed()?, port).await {
        Ok((stream, address)) => Ok(Dialled::direct(stream, address)),
        Err(error) => Err(Failure::unreachable(error.kind().to_string())),
    }
}

/// Connects to whichever address answers first, so that a dead IPv6 route does not hold up IPv4.
async fn connect_to_first(addresses: &[IpAddr], port: u16) -> io::Result<(TcpStream, IpAddr)> {
    let mut untried = addresses.iter().copied().take(MAX_ADDRESSES).peekable();
    let mut attempts = JoinSet::new();
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(async move {
                let stream = TcpStream::connect(SocketAddr::new(address, port)).await?;
                Ok((stream, address))
            });
        }
        let wait = if untried.peek().is_some() { ATTEMPT_DELAY } else { CONNECT_TIMEOUT };
        let Ok(finished) = timeout(wait, attempts.join_next()).await else { continue };
        match finished {
            Some(Ok(Ok(connected))) => return Ok(connected),
            Some(Ok(Err(error))) => last_error = error,
            Some(Err(_cancelled)) => {}
            None => return Err(last_error),
        }
    }
}
