//! Relays HTTP, and protocols such as WebSocket that begin as it, to a server in a sandbox.

use std::sync::Arc;

use http_body_util::Limited;
use hyper::{
    HeaderMap, Request, Response, StatusCode, Version,
    body::Incoming,
    client::conn::http1,
    header::{CONNECTION, HOST, HeaderValue, TRANSFER_ENCODING, UPGRADE},
    upgrade::OnUpgrade,
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::access::{KEY_HEADER, PORTS_TOKEN_HEADER, SANDBOX_TOKEN_HEADER};
use crate::{
    error::{ApiError, Result},
    http::{call::body_too_large, reply::Body},
    keys::{Keys, Scope},
    sandboxes::served::Served,
    service::{Permit, Service},
};

pub(super) async fn relay(
    service: &Service,
    served: Arc<Served>,
    port: u16,
    mut request: Request<Incoming>,
    permit: Permit,
) -> Result<Response<Body>> {
    remove_credentials(request.headers_mut(), &service.host.keys, served.id.as_str());
    let client_side = hyper::upgrade::on(&mut request);
    let limit = service.limits.body;
    let request = as_http1(request).map(|body| Limited::new(body, limit as usize));

    let no_answer = |error: hyper::Error| {
        let cause = std::error::Error::source(&error);
        if cause.is_some_and(|cause| cause.is::<http_body_util::LengthLimitError>()) {
            return body_too_large(limit);
        }
        bad_gateway(format!("the server on port {port} did not answer in HTTP: {error}"))
    };
    let stream = TokioIo::new(connect(served, port).await?);
    let (mut sender, connection) = http1::handshake(stream).await.map_err(no_answer)?;
    let permit = Arc::new(permit);
    let connections_permit = permit.clone();
    tokio::spawn(async move {
        let _ = connection.with_upgrades().await;
        drop(connections_permit);
    });
    let mut response = sender.send_request(request).await.map_err(no_answer)?;

    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        tokio::spawn(join(client_side, hyper::upgrade::on(&mut response), permit));
    } else {
        remove_connection_headers(response.headers_mut());
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Body::Relayed))
}

async fn connect(served: Arc<Served>, port: u16) -> Result<TcpStream> {
    let connect = move || {
        let session = served.session(true)?;
        // Clients look for "port is not open".
        let not_open = |error| bad_gateway(format!("the sandbox's port is not open: {error}"));
        session.sandbox.connect_port(port).map_err(not_open)
    };
    let connected = tokio::task::spawn_blocking(connect).await;
    let stream = connected.map_err(|error| bad_gateway(error.to_string()))??;
    stream.set_nonblocking(true)?;
    Ok(TcpStream::from_std(stream)?)
}

/// Keeps the key and the tokens from the sandbox. Its server may use headers of the same names for
/// credentials of its own, and those stay.
fn remove_credentials(headers: &mut HeaderMap, keys: &Keys, id: &str) {
    let is_ours = |value: &HeaderValue| {
        let text = value.to_str().unwrap_or_default();
        let text = text.strip_prefix("Bearer ").unwrap_or(text);
        keys.is_key(text) || keys.is_token(text, Scope::Sandbox, id)
    };
    for name in [KEY_HEADER, SANDBOX_TOKEN_HEADER, "authorization"] {
        if headers.get_all(name).iter().any(is_ours) {
            headers.remove(name);
        }
    }
    headers.remove(PORTS_TOKEN_HEADER);
}

/// Rewrites a request that may have come by HTTP/2.
fn as_http1(mut request: Request<Incoming>) -> Request<Incoming> {
    let uri = request.uri().clone();
    if let Some(host) = uri.authority().and_then(|host| host.as_str().parse().ok()) {
        request.headers_mut().insert(HOST, host);
    }
    *request.uri_mut() = uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
    *request.version_mut() = Version::HTTP_11;
    if !request.headers().contains_key(UPGRADE) {
        remove_connection_headers(request.headers_mut());
    }
    request
}

fn remove_connection_headers(headers: &mut HeaderMap) {
    for name in [CONNECTION.as_str(), TRANSFER_ENCODING.as_str(), "keep-alive"] {
        headers.remove(name);
    }
}

/// Passes bytes both ways, once both sides have left HTTP.
async fn join(client: OnUpgrade, server: OnUpgrade, _permit: Arc<Permit>) {
    if let (Ok(client), Ok(server)) = tokio::join!(client, server) {
        let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    }
}

fn bad_gateway(message: String) -> ApiError {
    ApiError::new(StatusCode::BAD_GATEWAY, message)
}
