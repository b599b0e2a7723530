//! One TCP connection from inside: decide, then look at what it carries, then dial.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use policy::{Grant, Host, Protocol, Refusal};
use rustix::net::sockopt;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use crate::{
    dial::{self, Purpose},
    http,
    opening::{self, Opening},
    relay,
    state::{Failure, State},
};

/// Browsers open connections well before they use them.
const OPENING_PATIENCE: Duration = Duration::from_secs(120);
/// How long a refused client has to show that it would understand an explanation.
const REFUSAL_PATIENCE: Duration = Duration::from_millis(250);

pub(crate) async fn serve(mut client: TcpStream, state: Arc<State>) {
    let Some(destination) = original_destination(&client) else { return };
    let (host, port) = (state.names().host_at(destination.ip()), destination.port());
    let mut seen = Vec::new();
    let failure = match state.rules.check_connection(&host, port) {
        Ok(grant) => match admit(&mut client, &mut seen, &grant, &state).await {
            Ok(Admitted::Http) => return http::serve(client, seen, grant, state).await,
            Ok(Admitted::Bytes(server)) => return relay::join(client, &seen, server).await,
            Ok(Admitted::Left) => return,
            Err(failure) => failure,
        },
        Err(refusal) => refusal.into(),
    };
    state.report(&host, port, &failure);
    match timeout(REFUSAL_PATIENCE, opening::read(&mut client, &mut seen)).await {
        Ok(Some(Opening::Http)) => http::explain(client, seen, &host, &failure).await,
        // A fatal `access_denied` alert.
        Ok(Some(Opening::Tls { .. })) if matches!(failure, Failure::Refused(_)) => {
            let _ = client.write_all(&[21, 3, 3, 0, 2, 2, 49]).await;
        }
        _ => relay::reset(client),
    }
}

/// Where the client meant to go, before it was redirected here.
fn original_destination(client: &TcpStream) -> Option<SocketAddr> {
    let listener = client.local_addr().ok()?;
    let destination = match listener {
        SocketAddr::V4(_) => sockopt::ip_original_dst(client).ok()?.into(),
        SocketAddr::V6(_) => sockopt::ipv6_original_dst(client).ok()?.into(),
    };
    Some(destination).filter(|destination: &SocketAddr| !destination.ip().is_loopback())
}

enum Admitted {
    /// Each request is checked, and dials for itself.
    Http,
    Bytes(TcpStream),
    Left,
}

async fn admit(
    client: &mut TcpStream,
    seen: &mut Vec<u8>,
    grant: &Grant,
    state: &State,
) -> Result<Admitted, Failure> {
    let (opening, server) = match grant.protocol {
        Protocol::Web => {
            (timeout(OPENING_PATIENCE, opening::read(client, seen)).await.ok().flatten(), None)
        }
        Protocol::Any => opening_of_any_protocol(client, seen, grant, state).await?,
    };
    match opening {
        None => return Ok(Admitted::Left),
        Some(Opening::Http) => return Ok(Admitted::Http),
        Some(Opening::Tls { server_name }) => match (server_name.map(Host::Name), &grant.host) {
            (Some(asked), host) if asked != *host => {
                return Err(Failure::forbidden(format!("its TLS handshake asks for {asked}")));
            }
            (None, Host::Name(_)) if grant.protocol == Protocol::Web => {
                return Err(needs_port_rule(grant, "its TLS handshake names no server"));
            }
            _ => {}
        },
        Some(Opening::Other | Opening::Malformed) if grant.protocol == Protocol::Web => {
            return Err(needs_port_rule(grant, "it speaks neither HTTP/1 nor TLS"));
        }
        Some(Opening::Other | Opening::Malformed) => {}
    }
    match server {
        Some(server) => Ok(Admitted::Bytes(server)),
        None => Ok(Admitted::Bytes(dial::connect(grant, Purpose::Web, state).await?.stream)),
    }
}

/// In ssh, SMTP or MySQL the server speaks first, so the client cannot be waited for. A rule with a
/// port allows any bytes; TLS and HTTP are still checked when they arrive in the ordinary way.
async fn opening_of_any_protocol(
    client: &mut TcpStream,
    seen: &mut Vec<u8>,
    grant: &Grant,
    state: &State,
) -> Result<(Option<Opening>, Option<TcpStream>), Failure> {
    const HEAD_START: Duration = Duration::from_millis(10);
    const REST_OF_OPENING: Duration = Duration::from_millis(200);

    let mut server = None;
    let mut opening = timeout(HEAD_START, opening::read(client, seen)).await;
    if opening.is_err() && seen.is_empty() {
        let dialled = server.insert(dial::connect(grant, Purpose::Other, state).await?.stream);
        let (mut from_client, mut from_server) = ([0], [0]);
        tokio::select! {
            _ = client.peek(&mut from_client) => {}
            _ = dialled.peek(&mut from_server) => return Ok((Some(Opening::Other), server)),
        }
    }
    if opening.is_err() {
        opening = timeout(REST_OF_OPENING, opening::read(client, seen)).await;
    }
    let opening = opening.ok().flatten().unwrap_or(Opening::Other);
    if server.is_none() && matches!(opening, Opening::Other | Opening::Malformed) {
        server = Some(dial::connect(grant, Purpose::Other, state).await?.stream);
    }
    Ok((Some(opening), server))
}

fn needs_port_rule(grant: &Grant, reason: &str) -> Failure {
    Refusal { reason: reason.into(), remedy: Some(format!("{}:{}", grant.host, grant.port)) }.into()
}
