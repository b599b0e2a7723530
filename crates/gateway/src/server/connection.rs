//! One TCP connection from the sandbox: sees what it speaks, then intercepts it, relays it or refuses it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use common::locked;
use policy::{Grant, Host, NetworkRules, Refusal, StreamKind, Verdict};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use super::{
    intercept,
    opening::{self, Opening},
    relay,
    state::Server,
    why::{self, WHY_ADDRESS},
};
use crate::{
    context::{approval, caller::Caller, host_services::ClientSocket},
    failure::Failure,
    upstream::dial::{Dialer, Traffic},
};

/// The wait for a web client's first bytes. Browsers open connections well before they use them.
const WEB_OPENING_TIMEOUT: Duration = Duration::from_secs(120);
/// The wait for any other client's first bytes. After it, the server is taken to speak first.
const OTHER_OPENING_TIMEOUT: Duration = Duration::from_millis(250);
/// On a port that is open to any protocol, the wait for the client before the server is dialled.
const DIAL_DELAY: Duration = Duration::from_millis(10);
/// The TLS record of a fatal `access_denied` alert.
const ACCESS_DENIED_ALERT: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// Serves a connection that was meant for `destination`, until it ends.
pub(super) async fn serve(
    stream: TcpStream,
    client_port: u16,
    destination: SocketAddr,
    server: Arc<Server>,
) {
    if destination == WHY_ADDRESS {
        return why::serve(stream, &server).await;
    }
    let host = locked(&server.names).host_for(destination.ip());
    let socket = ClientSocket::Tcp(client_port);
    let mut caller = Caller::new(server.context.clone(), host, destination.port(), socket);
    let mut client = Client { stream, first_bytes: Vec::new() };

    match choose_route(&mut client, &caller, server.upstream.dialer()).await {
        Ok(Route::Intercept { is_tls }) => {
            caller.is_tls = is_tls;
            intercept::serve(client.stream, client.first_bytes, caller, server).await;
        }
        Ok(Route::Relay(upstream)) => {
            relay::run(client.stream, &client.first_bytes, upstream).await
        }
        Ok(Route::Close) => {}
        Err(failure) => {
            caller.report(None, &failure);
            client.turn_away(&failure).await;
        }
    }
}

/// What is to be done with a connection.
enum Route {
    /// Read it as HTTP. Each request is judged and sent by itself, and a refused one is told why.
    Intercept { is_tls: bool },
    /// Copy its bytes, unread, to and from this connection to the real server.
    Relay(TcpStream),
    /// Close it, since the client has left or has said nothing.
    Close,
}

/// The client's end of a connection.
struct Client {
    stream: TcpStream,
    /// All that has been read from `stream` so far.
    first_bytes: Vec<u8>,
}

impl Client {
    /// Reads until it is clear what the client speaks. Returns `None` if it leaves first.
    async fn read_opening(&mut self) -> Option<Opening> {
        opening::read(&mut self.stream, &mut self.first_bytes).await
    }

    async fn turn_away(mut self, failure: &Failure) {
        let is_tls = matches!(opening::classify(&self.first_bytes), Some(Opening::Tls { .. }));
        if is_tls && failure.is_refusal() {
            let _ = self.stream.write_all(&ACCESS_DENIED_ALERT).await;
        } else {
            relay::reset(self.stream);
        }
    }
}

/// What the rules say about a host and port, before anything is known about the client.
struct PortRules {
    /// The verdict on bytes of any protocol.
    any_protocol: Verdict,
    /// Whether anything at all there might be reached.
    reachable: Result<(), Refusal>,
    /// Whether a rule, a git remote or a registry says that HTTP is spoken there.
    expects_http: bool,
    /// Whether TLS to there is passed on without being opened.
    is_tunnel: bool,
}

impl PortRules {
    fn look_up(Caller { context, host, port, .. }: &Caller) -> Self {
        let rules = &context.settings().rules;
        Self {
            any_protocol: rules.check_stream(host, *port, StreamKind::Other),
            reachable: context.check_host(host, Some(*port)),
            expects_http: context.has_remote_at(host, Some(*port))
                || context.registries.is_registry(host, *port)
                || rules.expects_http(host, *port),
            is_tunnel: rules.tunnels(host, *port),
        }
    }
}

async fn choose_route(
    client: &mut Client,
    caller: &Caller,
    dialer: &Dialer,
) -> Result<Route, Failure> {
    let Caller { host, port, .. } = caller;
    let port_rules = PortRules::look_up(caller);

    // First, see what the client speaks.
    let mut dialled_early = None;
    let opening = if let Verdict::Allow(grant, _) = &port_rules.any_protocol {
        read_opening_of_either_side(client, grant, dialer, &mut dialled_early).await?
    } else {
        let is_web = port_rules.expects_http || matches!(port, 80 | 443);
        let limit = if is_web { WEB_OPENING_TIMEOUT } else { OTHER_OPENING_TIMEOUT };
        match timeout(limit, client.read_opening()).await {
            Ok(Some(opening)) => opening,
            Err(_) if !is_web => Opening::Other,
            _ => {
                port_rules.reachable?;
                return Ok(Route::Close);
            }
        }
    };

    // HTTP is intercepted, and so is TLS unless the rules say otherwise.
    let traffic = match opening {
        Opening::Http => return Ok(Route::Intercept { is_tls: false }),
        Opening::Tls { server_name, offers_http } => {
            check_server_name(server_name.map(Host::Name), caller, &port_rules)?;
            if !is_tls_relayed(offers_http, *port, &port_rules) {
                return Ok(Route::Intercept { is_tls: true });
            }
            Traffic::Tls
        }
        Opening::Other | Opening::Malformed => Traffic::Other,
    };

    // Anything else needs a rule, or the user's approval, for bytes that are not looked at.
    let describe = || format!("TCP {host}:{port}");
    let kind = if traffic == Traffic::Tls { StreamKind::Tls } else { StreamKind::Other };
    let judge = |rules: &NetworkRules| rules.check_stream(host, *port, kind);
    let grant = approval::authorize(caller, describe, judge).await?;
    match dialled_early {
        Some(upstream) => Ok(Route::Relay(upstream)),
        None => Ok(Route::Relay(dialer.dial(&grant, traffic).await?.stream)),
    }
}

/// Finds out what is spoken on a port that is open to any protocol.
///
/// In ssh, SMTP or MySQL the server speaks first, so the client cannot be waited for. If the client is
/// silent, the server is dialled, and that connection is left in `dialled`. TLS and HTTP are still
/// recognised when they arrive in the ordinary way.
async fn read_opening_of_either_side(
    client: &mut Client,
    grant: &Grant,
    dialer: &Dialer,
    dialled: &mut Option<TcpStream>,
) -> Result<Opening, Failure> {
    if let Ok(opening) = timeout(DIAL_DELAY, client.read_opening()).await {
        return Ok(opening.unwrap_or(Opening::Other));
    }
    if client.first_bytes.is_empty() {
        let upstream = dialled.insert(dialer.dial(grant, Traffic::Other).await?.stream);
        let mut from_client = [0];
        let mut from_server = [0];
        tokio::select! {
            _ = client.stream.peek(&mut from_client) => {}
            _ = upstream.peek(&mut from_server) => return Ok(Opening::Other),
        }
    }
    match timeout(OTHER_OPENING_TIMEOUT, client.read_opening()).await {
        Ok(Some(opening)) => Ok(opening),
        _ => Ok(Opening::Other),
    }
}

/// One address may serve many sites, so a TLS handshake must ask for the host that the rules judge.
fn check_server_name(
    server_name: Option<Host>,
    caller: &Caller,
    port_rules: &PortRules,
) -> Result<(), Failure> {
    // In a tunnel, the handshake is the only sign of which site is meant.
    let is_name_required = port_rules.is_tunnel
        && matches!(caller.host, Host::Name(_))
        && !matches!(port_rules.any_protocol, Verdict::Allow(..));
    match server_name {
        Some(asked) if asked != caller.host => {
            port_rules.reachable.clone()?;
            Err(Failure::forbidden(format!("its TLS handshake asks for {asked}")))
        }
        None if is_name_required => Err(Failure::forbidden("its TLS handshake names no server")),
        _ => Ok(()),
    }
}

/// Says whether TLS is passed on as it is, and not opened.
fn is_tls_relayed(offers_http: bool, port: u16, port_rules: &PortRules) -> bool {
    if port_rules.is_tunnel {
        return true;
    }
    // On a port that is open to any protocol, TLS may hold a database's protocol as well as HTTP.
    let may_be_any_protocol = match port_rules.any_protocol {
        Verdict::Allow(..) => true,
        Verdict::Ask { .. } => port != 443,
        Verdict::Refuse(_) => false,
    };
    may_be_any_protocol && !offers_http && !port_rules.expects_http
}
